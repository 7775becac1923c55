"""A scheduler that is kept busy, or whose disk is slow."""

import time
from datetime import datetime
from itertools import pairwise

from benchmarks.frame import percentile, report, sized, take_turns, unzip
from benchmarks.inputs import distinct_schedules, jobfile, logged
from benchmarks.tools import (
    PYCRON,
    STAMP,
    compiled,
    environment,
    pycron_ms,
    running,
    stamps,
    until,
    workspace,
)

PROBE = f'[jobs.probe]\nevery = "100ms"\ncommand = "{STAMP}"\n'


def slow_disk():
    slots = sized(80, 3)

    def measure(is_slow):
        with workspace() as folder:
            (folder / "jobs.toml").write_text(PROBE)
            variables = environment(folder) | {"FLUSHES": str(folder / "flushes")}
            if is_slow:
                variables["LD_PRELOAD"] = str(compiled("slow_flush", folder, "-shared", "-fPIC"))
            with running([PYCRON, "run"], folder, env=variables):
                until(lambda: len(logged(folder, "finish")) > slots, pause=lambda: time.sleep(0.5))
            assert (folder / "flushes").exists() == is_slow
            due = [datetime.fromisoformat(each["scheduled"]) for each in logged(folder, "finish")]
            pairs = zip(stamps(folder), due, strict=False)
            delays = [(stamp - slot.timestamp()) * 1000 for stamp, slot in pairs]
        lost = round((due[-1] - due[0]).total_seconds() * 10) + 1 - len(due)
        return lost, percentile(delays, 0.5), max(delays)

    disks = {"this disk": False, "a flush of 30 ms": True}
    lost, usual, worst = unzip(take_turns(disks, measure, 2))
    report(
        "A job due every 100 ms, in all", {n: [sum(its)] for n, its in lost.items()}, "slots lost"
    )
    report("Its delay, p50", usual, "ms", ["this disk"])
    report("Its worst delay", worst, "ms", ["this disk"])


def interference():
    """The worst delay of a job due every 100 ms, among many, while something else goes on."""
    jobs, flood, files = sized((10_000, 1_000_000_000, 50_000), (10, 1000, 500))

    def write(command, settings=""):
        others = jobfile((fields, command) for fields in distinct_schedules(jobs))
        loud = f'[jobs.flood]\ncommand = "yes | head -c {flood}"\n'
        text = f"[settings]\nwatch = false\n{settings}\n{PROBE}{loud}{others}"
        (folder / "jobs.toml").write_text(text)

    def reload(settings=""):
        write(f"echo {time.time()}", settings)
        pycron_ms(folder, "reload")

    def measure(disturb):
        first = len(stamps(folder)) - 1
        disturb()
        ended = time.time()
        until(lambda: stamps(folder)[-1] > ended + 0.2)
        # From the slot before, so that a slot that was missed outright shows too.
        return max(b - a // 0.1 * 0.1 - 0.1 for a, b in pairwise(stamps(folder)[first:])) * 1000

    def sweep():
        reload(f'max_disk = "{sized(50, 1)}MB"')
        until(lambda: sum(1 for _ in old_output.glob("*")) < files / 2)

    disturbances = {
        "nothing else": lambda: time.sleep(sized(2, 0)),
        "a reload that changes every job": reload,
        "status": lambda: pycron_ms(folder, "status"),
        "a flood of two-byte lines": lambda: pycron_ms(folder, "trigger flood --wait --raw"),
    }
    with workspace() as folder:
        write("true")
        with running([PYCRON, "run"], folder):
            until(lambda: len(stamps(folder)) > sized(40, 1))
            worst = take_turns(disturbances, measure, 2)
            (old_output := folder / "state/output/j1").mkdir()
            for n in range(files):
                (old_output / f"{n:012x}.1.log").write_text("old")
            swept = take_turns({f"a sweep of {files:,} files": sweep}, measure, 1)
    report(f"Worst delay of a job among {jobs:,}, during", worst, "ms", ["nothing else"])
    report("And during", swept, "ms")
