"""A scheduler that is kept busy."""

import subprocess
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.contenders import jobfile
from benchmarks.tools import (
    PYCRON,
    STAMP,
    distinct_schedules,
    own_processes,
    report,
    resident_megabytes,
    running,
    stamps,
    timed,
    until,
    workspace,
)


def interference():
    """The worst delay of a job due every 100 ms, among 10,000, while something else goes on."""

    def write(command, settings=""):
        others = jobfile((fields, command) for fields in distinct_schedules(10_000))
        flood = '[jobs.flood]\ncommand = "yes | head -c 1000000000"\n'
        probe = f'[jobs.probe]\nevery = "100ms"\ncommand = "{STAMP}"\n'
        (folder / "jobs.toml").write_text(
            f"[settings]\nwatch = false\n{settings}\n{probe}{flood}{others}"
        )

    def reload(command, settings=""):
        write(command, settings)
        timed([PYCRON, "reload"], folder)

    def sweep():
        reload("echo changed", 'max_disk = "50MB"')
        until(lambda: len(list(old_output.iterdir())) < 10_000)

    with workspace() as folder:
        write("true")
        with running([PYCRON, "run"], folder):
            until(lambda: len(stamps(folder)) > 50)
            old_output = folder / "state/output/j1"
            old_output.mkdir()
            for n in range(50_000):
                (old_output / f"{n:012x}.1.log").write_text("old")
            disturbances = {
                "nothing": lambda: time.sleep(5),
                "a reload that changes every job": lambda: [reload(f"echo {n}") for n in range(3)],
                "status": lambda: timed([PYCRON, "status"], folder, 10),
                "a job flooding 1 GB of two-byte lines": lambda: timed(
                    [PYCRON, "trigger", "flood", "--wait", "--raw"], folder
                ),
                "a sweep of 50,000 files": sweep,
            }
            worst = {}
            for name, disturb in disturbances.items():
                first = len(stamps(folder))
                disturb()
                time.sleep(0.3)
                seen = stamps(folder)[first:]
                # From the slot before, so that a slot that was missed outright shows too.
                worst[f"{name}:"] = max(b - a // 0.1 * 0.1 - 0.1 for a, b in pairwise(seen)) * 1000
    report("Worst delay of a due job during", worst, "ms")


def soak(runs=200_000):
    jobs = "".join(
        f'[jobs.j{n}]\nevery = "100ms"\ncommand = "echo some output; printf x >> count"\n'
        for n in range(50)
    )
    with workspace() as folder:
        (folder / "jobs.toml").write_text(f'[settings]\nmax_disk = "50MB"\n{jobs}')
        (folder / "count").touch()
        with running([PYCRON, "run"], folder) as process:
            pid, marks = process.pid, [runs // 10, runs // 2, runs]
            peaks = dict.fromkeys(("resident MB", "descriptors", "zombies", "state folder MB"), 0)
            while marks:
                time.sleep(0.47)
                usage = subprocess.run(["du", "-sk", folder / "state"], capture_output=True).stdout
                pids = own_processes(pid)
                sample = (
                    resident_megabytes(pid),
                    sum(len(list(Path(f"/proc/{each}/fd").iterdir())) for each in pids),
                    subprocess.run(
                        ["ps", "-o", "stat=", "--ppid", str(pids[-1])], capture_output=True
                    ).stdout.count(b"Z"),
                    int(usage.split()[0]) * 1.024 / 1000,
                )
                peaks = {
                    name: max(peak, value)
                    for (name, peak), value in zip(peaks.items(), sample, strict=True)
                }
                if (folder / "count").stat().st_size >= marks[0]:
                    report(
                        f"Soak of 50 jobs with max_disk = 50MB, up to run {marks.pop(0):,}",
                        peaks,
                        "peaks",
                    )
                    peaks = dict.fromkeys(peaks, 0)
