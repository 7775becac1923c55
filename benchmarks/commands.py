"""How long the commands take, on small and large inputs."""

import random
import resource
import subprocess
import sys
import time
from functools import partial

from benchmarks.contenders import peer_program
from benchmarks.frame import report, sized, take_turns
from benchmarks.inputs import write_jobs
from benchmarks.tools import PROGRAMS, PYCRON, environment, pycron_ms, timed, workspace


def startup():
    names = ("next", "check", "status", "history", "--complete-jobs")
    commands = {"empty typer": [sys.executable, PROGRAMS / "empty_typer.py"]}
    commands |= {name: [PYCRON, name] for name in names}
    with workspace() as folder:
        write_jobs(folder, 10)
        pycron_ms(folder, "start")
        pycron_ms(folder, "trigger j1 --wait")
        times = take_turns(commands, lambda command: timed(command, folder) * 1000, 11)
    report("Commands with 10 jobs", times, "ms", ["empty typer"])


def slots():
    cron, zone, start, count = "*/5 9-17 * * 1-5", "Europe/Berlin", "2027-01-01", sized(100_000, 9)
    commands = {
        "pycron": [PYCRON, "next", "--json", "--cron", cron, "--tz", zone, "--from", start, "-n"],
        "croniter": [peer_program("python"), PROGRAMS / "with_croniter.py", cron, zone, start],
    }
    assert len({subprocess.check_output([*each, "1000"]) for each in commands.values()}) == 1
    with workspace() as folder:
        times = take_turns(commands, lambda command: timed([*command, str(count)], folder), 3)
    report(f"{count:,} slots of {cron} in {zone}", times, "s", ["croniter"])


def scale():
    """One turn each, as the commands change what the next one finds."""
    commands = [
        "check", "next", "simulate", "service show", "--complete-jobs",
        "start", "status", "status j1", "top", "trigger j1 --wait", "trigger j2 --in 1h",
        "cancel j2", "history", "history --stats", "logs j1", "why j1", "pause --all",
        "resume --all", "reload", "add new true --every 1h", "remove new", "restart", "stop",
        "run --once",
    ]  # fmt: skip
    for count in sized((10_000, 100_000), (10,)):
        with workspace() as folder:
            write_jobs(folder, count)
            times = take_turns({each: each for each in commands}, partial(pycron_ms, folder), 1)
        report(f"Commands with {count:,} jobs", times, "ms", ["next"])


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
        command = {"simulate": f"simulate --for {sized('30d', '1h')}"}
        times = take_turns(command, partial(pycron_ms, folder), 3)
    report("A month of 100 jobs, from every 5 minutes to weekly", times, "ms")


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
    for label, (name, text, limit) in list(inputs.items())[: sized(None, 1)]:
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
            times[label] = [time.perf_counter() - began]
            assert result.returncode == 2 and limit in result.stdout, (label, result.stderr[-500:])
    report("Refusing input past a limit, in 500 MB", times, "s")
