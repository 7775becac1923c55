"""Jobfiles and run logs of any size."""

import json
import os
import random
import shutil
import tempfile
import time
from functools import cache
from pathlib import Path

from benchmarks.tools import timed
from pycron_cli.model.records import Finish, Start, encode_lines, stamp
from pycron_cli.system.programs import own_program

_BEGAN = (time.time() // 86400 - 40) * 86400  # of the logs, which have a record a second
_PER_SEGMENT = 26_000  # records, which make the 8 MB at which the log rotates
_logs = tempfile.TemporaryDirectory(prefix="pycron-bench-")


def distinct_schedules(count):
    """Five fields, seconds first, in a month half a year away so that none falls due."""
    rng, month = random.Random(count), (time.gmtime().tm_mon + 5) % 12 + 1
    found = set()
    while len(found) < count:
        minute = rng.choice(
            [
                str(rng.randrange(60)),
                f"{rng.randrange(30)},{rng.randrange(30, 60)}",
                f"*/{rng.choice([5, 15, 20])}",
            ]
        )
        hour = rng.choice([str(rng.randrange(24)), f"{rng.randrange(12)}-{rng.randrange(12, 24)}"])
        found.add(("0", minute, hour, str(rng.randint(1, 28)), str(month)))
    return sorted(found)


def idle_jobs(count):
    return [(fields, f"echo {n}") for n, fields in enumerate(distinct_schedules(count))]


def jobfile(jobs):
    return "".join(
        f'[jobs.j{n}]\nschedule = "{" ".join(fields)} *"\ncommand = {json.dumps(command)}\n'
        for n, (fields, command) in enumerate(jobs)
    )


def write_jobs(folder, count, more=""):
    """The jobs j0, j1 and so on, which never fall due."""
    (folder / "jobs.toml").write_text(jobfile(idle_jobs(count)) + more)


def rare_job():
    """It has one slot a year, and the last was when the logs began."""
    day = time.gmtime(_BEGAN)
    return f'[jobs.rare]\nschedule = "0 0 {day.tm_mday} {day.tm_mon} *"\ncommand = "echo rare"\n'


def write_history(folder, records, jobs):
    """An indexed run log. Each size is built once, and the files that never change are linked."""
    source = _history(records, jobs)
    shutil.copytree(source, folder / "state", copy_function=os.link)
    (folder / "state/runs.jsonl").unlink()
    shutil.copy(source / "runs.jsonl", folder / "state")


@cache
def _history(records, jobs):
    """Busy jobs that seldom fail. The job `rare` ran only at the beginning."""
    state, rng = Path(_logs.name, f"{records}-{jobs}"), random.Random(0)
    (state / "output/rare").mkdir(parents=True)
    (state / f"output/rare/{0:012x}.1.log").write_text("rare\n")
    for first in range(0, records, _PER_SEGMENT):
        numbers = range(first, min(first + _PER_SEGMENT, records), 2)
        lines = encode_lines([record for n in numbers for record in _run(n, jobs, rng)])
        rotated = f"runs-20270101T000000.{first // 1000:06}Z.jsonl"
        (state / ("runs.jsonl" if numbers.stop == records else rotated)).write_bytes(lines)
    timed(own_program("store.indexer", state), state)
    return state


def _run(number, jobs, rng):
    job, run = (f"j{rng.randrange(jobs)}", rng.getrandbits(48)) if number else ("rare", 0)
    at, failed = stamp(_BEGAN + number), rng.random() < 0.00001
    head = (1, at, job, f"{run:012x}", 1, "schedule", at[:19] + "+00:00", "b")
    times = (at, round(rng.random() / 500, 6), round(rng.expovariate(0.2), 6))
    ending = ("failed" if failed else "success", int(failed), None, 0.01, 5, False, False)
    return Start(*head), Finish(*head, *times, *ending)


def logged(folder, event):
    """The records of one kind that a scheduler has written, less any line that is unfinished."""
    logs = sorted(folder.glob("state/runs*.jsonl"))
    lines = (line for log in logs for line in log.read_text().split("\n")[:-1])
    return [json.loads(line) for line in lines if line.startswith(f'{{"event":"{event}"')]


def write_crontab(root, count):
    lines = (f"{' '.join(fields[1:])} * root {command}\n" for fields, command in idle_jobs(count))
    (root / "etc").mkdir(parents=True)
    (root / "etc/crontab").write_text("CRON_TZ=UTC\n" + "".join(lines))


def write_timers(root, count):
    (enabled := root / "etc/systemd/system/timers.target.wants").mkdir(parents=True)
    for n in range(count):
        timer = f"[Timer]\nOnCalendar=Mon..Fri {n % 24}:{n % 60}\nPersistent=true\n"
        (enabled.parent / f"t{n}.timer").write_text(timer)
        (enabled.parent / f"t{n}.service").write_text(f"[Service]\nExecStart=/bin/echo {n}\n")
        (enabled / f"t{n}.timer").symlink_to(f"../t{n}.timer")
