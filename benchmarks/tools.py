"""Measuring processes, on Linux."""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

PYCRON = str(Path(sys.executable).with_name("pycron"))
PEERS = Path(__file__).with_name("peers")
STAMP = "date +%s.%N >> stamps"  # the job itself says when it started


@contextmanager
def workspace():
    with tempfile.TemporaryDirectory(prefix="pycron-bench-") as path:
        yield Path(path)


def environment(folder):
    return os.environ | {"TZ": "UTC", "PYCRON_STATE_DIR": str(folder / "state")}


@contextmanager
def running(command, folder, **options):
    null = subprocess.DEVNULL
    defaults = {"cwd": folder, "env": environment(folder), "stdout": null, "stderr": null}
    defaults["start_new_session"] = True  # as a daemon: Linux shares the CPU out by session
    with subprocess.Popen(command, **defaults | options) as process:
        try:
            yield process
        finally:
            process.kill()


def timed(command, folder, repeats=1, **options):
    """The median wall time."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        with running(command, folder, **options) as process:
            status = process.wait()
        times.append(time.perf_counter() - began)
        assert status in (0, 3), (command, status)
    return percentile(times, 0.5)


def peak_megabytes(command, folder):
    with running(command, folder) as process:
        peak = 0
        while process.poll() is None:
            with suppress(OSError, StopIteration):
                peak = status_field(process.pid, "VmHWM") / 1000
            time.sleep(0.01)
    return peak


def own_processes(pid):
    """A scheduler and its keeper, and not its jobs."""
    keepers = []
    for child in children(pid):
        with suppress(OSError):
            if b"pycron_cli.processes" in Path(f"/proc/{child}/cmdline").read_bytes():
                keepers.append(child)
    return [pid, *keepers]


def cpu_seconds(pid):
    return sum(time.clock_gettime(~each << 3 | 2) for each in own_processes(pid))


def status_field(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def children(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def resident_megabytes(pid):
    """The proportional set size, which counts once what the processes share."""
    rollups = (Path(f"/proc/{each}/smaps_rollup").read_text() for each in own_processes(pid))
    return sum(int(text.partition("\nPss:")[2].split()[0]) for text in rollups) / 1000


def stamps(folder, name="stamps"):
    path = folder / name
    return list(map(float, path.read_text().split())) if path.exists() else []


def until(condition, timeout=300):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def medians(samples):
    return {name: percentile(values, 0.5) for name, values in samples.items()}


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


def report(title, figures, unit, digits=1):
    listed = ", ".join(f"{name} {value:,.{digits}f}" for name, value in figures.items())
    print(f"{title} ({unit}): {listed}", flush=True)
