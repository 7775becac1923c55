"""How long the commands take, on small and large inputs."""

import random
import resource
import subprocess
import sys
import time

from benchmarks.contenders import jobfile, peer_program
from benchmarks.tools import (
    PEERS,
    PYCRON,
    distinct_schedules,
    environment,
    peak_megabytes,
    percentile,
    report,
    running,
    timed,
    until,
    workspace,
)
from pycron_cli.model.records import Finish, Start, encode_lines, stamp
from pycron_cli.system.programs import own_program


def write_jobs(folder, count):
    jobs = [(fields, f"echo {n}") for n, fields in enumerate(distinct_schedules(count))]
    (folder / "jobs.toml").write_text(jobfile(jobs))
    (folder / "crontab").write_text(
        "".join(f"{' '.join(fields[1:])} * {command}\n" for fields, command in jobs)
    )


def pycron_time(folder, words, repeats=1):
    return timed([PYCRON, *words.split()], folder, repeats) * 1000


def startup():
    with workspace() as folder:
        write_jobs(folder, 10)
        with running([PYCRON, "run"], folder):
            until((folder / "state/runs.jsonl").exists)
            pycron_time(folder, "trigger j1 --wait")
            figures = {
                "empty typer": timed([sys.executable, PEERS / "empty_typer.py"], folder, 21) * 1000
            }
            commands = ("next", "check", "status", "history", "--complete-jobs")
            report(
                "Commands with 10 jobs",
                figures | {each: pycron_time(folder, each, 21) for each in commands},
                "ms",
                0,
            )
        for expression, zone in (("*/5 9-17 * * 1-5", "Europe/Berlin"), ("* * * * *", "UTC")):
            ours = [
                PYCRON,
                "next",
                "--cron",
                expression,
                "--tz",
                zone,
                "--from",
                "2027-01-01",
                "-n",
                "100000",
                "--json",
            ]
            theirs = [
                peer_program("python"),
                PEERS / "with_croniter.py",
                expression,
                zone,
                "2027-01-01",
                "100000",
            ]
            assert subprocess.check_output(ours) == subprocess.check_output(theirs)
            figures = {"pycron": timed(ours, folder, 3), "croniter": timed(theirs, folder, 3)}
            report(f"100,000 slots of {expression} in {zone}", figures, "s", 2)


def scale():
    commands = [
        "check", "next", "simulate", "import ./crontab", "service show", "--complete-jobs",
        "start", "status", "status j1", "top", "trigger j1 --wait", "trigger j2 --in 1h",
        "cancel j2", "history", "history --stats", "logs j1", "why j1", "pause --all",
        "resume --all", "reload", "add new true --every 1h", "remove new", "restart", "stop",
        "run --once",
    ]  # fmt: skip
    figures = {each: {} for each in commands}
    for count in (10, 10_000, 100_000):
        with workspace() as folder:
            write_jobs(folder, count)
            for each in commands:
                figures[each][f"{count:,} jobs:"] = pycron_time(folder, each) / 1000
    for each, times in figures.items():
        report(each, times, "s", 2)


def write_history(folder, records, jobs=50):
    """Busy jobs that seldom fail, in 8 MB files. The job `rare` ran only at the beginning."""
    rng, began = random.Random(0), time.time() - records
    (folder / "state").mkdir()
    for first in range(0, records, 26_000):
        batch = []
        for n in range(first, min(first + 26_000, records), 2):
            job, at = "rare" if n < 40 else f"j{rng.randrange(jobs)}", stamp(began + n)
            head = (
                1,
                at,
                job,
                f"{rng.getrandbits(48):012x}",
                1,
                "schedule",
                at[:19] + "+00:00",
                "web-1",
            )
            failed = rng.random() < 0.00001
            ending = ("failed" if failed else "success", int(failed), None, 0.01, 120, False, False)
            batch += [
                Start(*head),
                Finish(
                    *head, at, round(rng.random() / 500, 6), round(rng.expovariate(0.2), 6), *ending
                ),
            ]
        name = (
            "runs.jsonl"
            if first + 26_000 >= records
            else f"runs-20270101T000000.{first // 1000:06}Z.jsonl"
        )
        (folder / "state" / name).write_bytes(encode_lines(batch))


def cpu_time(folder, words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    pycron_time(folder, words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report_against_next(title, folder, commands, rounds):
    """Each round runs every command once, so that a noisy machine slows them alike."""
    times = [{each: cpu_time(folder, each) for each in ("next", *commands)} for _ in range(rounds)]
    medians = {each: percentile([row[each] for row in times], 0.5) for each in times[0]}
    ratios = {each: medians[each] / medians["next"] for each in commands}
    report(title, ratios, f"CPU, as a multiple of next's {medians['next'] * 1000:.0f} ms", 2)


def history(sizes=((312_000, 50), (3_016_000, 50), (3_016_000, 10_000))):
    """The sizes leave the live file full, which is the worst case, as it has no index."""
    for records, jobs in sizes:
        with workspace() as folder:
            write_jobs(folder, jobs)
            write_history(folder, records, jobs)
            title = f"{records:,} records of {jobs:,} jobs"
            commands = (
                "history j1", "history rare", "logs rare", "why rare", "history --stats",
                "history --failed", "history j1 --failed", f"history --until {records // 2}s",
            )  # fmt: skip
            report_against_next(f"{title}, with no index", folder, commands, 1)
            seconds = timed(own_program("store.indexer", folder / "state"), folder)
            report_against_next(f"{title}, indexed in {seconds:.1f} s", folder, commands, 5)
            megabytes = {
                kind: sum(path.stat().st_size for path in folder.glob(f"state/*.{kind}")) / 1e6
                for kind in ("jsonl", "index")
            }
            peak = peak_megabytes([PYCRON, "history", "--stats"], folder)
            report(title, megabytes | {"peak memory of history --stats": peak}, "MB")


def simulate():
    rng = random.Random(1)
    kinds = (
        ["*/5 * * * *"] * 5
        + ["*/15 * * * *"] * 10
        + ["{m} * * * *"] * 25
        + ["{m} {h} * * *"] * 45
        + ["{m} {h} * * 1"] * 15
    )
    with workspace() as folder:
        schedules = (kind.format(m=rng.randrange(60), h=rng.randrange(24)) for kind in kinds)
        jobs = (
            f'[jobs.j{n}]\nschedule = "{when}"\ncommand = "true"\n'
            for n, when in enumerate(schedules)
        )
        (folder / "jobs.toml").write_text(
            '[defaults]\ntimezone = "Europe/Berlin"\n' + "".join(jobs)
        )
        report(
            "A month of 100 jobs, from every 5 minutes to weekly",
            {"simulate": pycron_time(folder, "simulate --for 30d", 3) / 1000},
            "s",
        )


def limits():
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (500_000_000, 500_000_000))

    inputs = {
        "33 MB": ("jobs.toml", "#" * 33_000_000, "32 MB"),
        "900,000 jobs": (
            "jobs.toml",
            "".join(f'[jobs.j{n}]\ncommand = "x"\n' for n in range(900_000)),
            "200,000 jobs",
        ),
        "900,000 inline jobs": (
            "jobs.toml",
            "[jobs]\n" + "".join(f'j{n} = {{ command = "x" }}\n' for n in range(900_000)),
            "200,000 jobs",
        ),
        "2,000,000 crontab lines": ("crontab", "* * * * * x\n" * 2_000_000, "200,000 jobs"),
        "a 30 MB expression": (
            "jobs.toml",
            f'[jobs.a]\ncommand = "x"\nschedule = "{"1," * 15_000_000}"',
            "1,000 characters",
        ),
    }
    times = {}
    for label, (name, text, limit) in inputs.items():
        with workspace() as folder:
            (folder / name).write_text(text)
            began = time.perf_counter()
            result = subprocess.run(
                [PYCRON, "check", folder / name],
                capture_output=True,
                text=True,
                preexec_fn=cap,
                env=environment(folder),
            )
            times[f"{label}:"] = time.perf_counter() - began
            assert result.returncode == 2 and limit in result.stdout, (label, result.stderr[-500:])
    report("Refusing input past a limit, in 500 MB", times, "s", 2)
