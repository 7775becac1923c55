"""Reading a long run log."""

from contextlib import ExitStack

from benchmarks.frame import report, sized, take_turns
from benchmarks.inputs import rare_job, write_history, write_jobs
from benchmarks.tools import pycron_ms, timed, workspace
from pycron_cli.system.programs import own_program

# Records and jobs. The live file, which has no index, is left full, as that is the worst case.
LOGS = sized(((312_000, 50), (3_016_000, 50), (3_016_000, 10_000)), ((27_000, 5),))
COMMANDS = (
    "next", "history rare", "why rare", "logs rare", "status rare",
    "history --stats", "history --failed",
)  # fmt: skip


def history():
    with ExitStack() as stack:
        folders = {log: stack.enter_context(workspace()) for log in LOGS}
        for (records, jobs), folder in folders.items():
            write_jobs(folder, jobs, rare_job())
            write_history(folder, records, jobs)
        turns = {(log, words): (folders[log], words) for log in LOGS for words in COMMANDS}
        # `status` exits with 3, as no scheduler is running.
        times = take_turns(turns, lambda turn: pycron_ms(*turn, statuses=(0, 3)), 9)
    for log in LOGS:
        title = "With {:,} records of {:,} jobs".format(*log)
        report(title, {words: times[log, words] for words in COMMANDS}, "ms", ["next"])


def indexing():
    with workspace() as folder:
        records, jobs = LOGS[0]
        write_history(folder, records, jobs)
        for index in folder.glob("state/*.index"):
            index.unlink()
        seconds = timed(own_program("store.indexer", folder / "state"), folder)
        sizes = {
            name: [sum(path.stat().st_size for path in folder.glob(f"state/*.{suffix}")) / 1e6]
            for name, suffix in (("log", "jsonl"), ("index", "index"))
        }
    report(f"Indexing {records:,} records from nothing", {"indexer": [seconds]}, "s")
    report("Their size", sizes, "MB", ["log"])
