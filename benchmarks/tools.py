"""Starting and measuring processes, on Linux."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

PYCRON = str(Path(sys.executable).with_name("pycron"))
PROGRAMS = Path(__file__).with_name("programs")
STAMP = "date +%s.%N >> stamps"  # the job itself says when it started

_PR_SET_CHILD_SUBREAPER = 36


@contextmanager
def workspace():
    """A folder. What is started inside the block ends with it, daemons and orphans too."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    earlier = set(children(os.getpid()))
    with tempfile.TemporaryDirectory(prefix="pycron-bench-") as path:
        try:
            yield Path(path)
        finally:
            while strays := set(children(os.getpid())) - earlier:
                for pid in strays:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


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


def timed(command, folder, statuses=(0,), **options):
    """The wall time in seconds."""
    began = time.perf_counter()
    with running(command, folder, stderr=subprocess.PIPE, **options) as process:
        errors = process.communicate()[1]
    assert process.returncode in statuses, (command, process.returncode, errors[-500:])
    return time.perf_counter() - began


def pycron_ms(folder, words, **options):
    return timed([PYCRON, *words.split()], folder, **options) * 1000


def compiled(source, folder, *flags):
    """Builds one of the C files in programs/."""
    subprocess.run(
        ["gcc", "-O2", PROGRAMS / f"{source}.c", "-o", folder / source, *flags], check=True
    )
    return folder / source


def children(pid):
    found = []
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                found += map(int, (task / "children").read_text().split())
    return found


def own_processes(pid):
    """A scheduler and all its descendants but the jobs, which are known by their variables."""
    with suppress(OSError):
        if (variables := Path(f"/proc/{pid}/environ").read_bytes()) and (
            b"PYCRON_JOB=" not in variables
        ):
            return [pid, *(each for child in children(pid) for each in own_processes(child))]
    return []


def summed(measure, pid):
    """Over a scheduler's own processes, of which a helper may end meanwhile."""
    total = 0
    for each in own_processes(pid):
        with suppress(OSError):
            total += measure(each)
    return total


def cpu_seconds(pid):
    return summed(lambda each: time.clock_gettime(~each << 3 | 2), pid)


def reaped_cpu_seconds():
    """Of every process that has ended, so of all that a workspace held once it has closed."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def proc_field(path, name):
    return int(Path("/proc", path).read_text().partition(f"\n{name}:")[2].split()[0])


def resident_megabytes(pid):
    """The proportional set size, which counts once what the processes share."""
    return summed(lambda each: proc_field(f"{each}/smaps_rollup", "Pss"), pid) * 1.024 / 1000


def stamps(folder):
    path = folder / "stamps"
    return list(map(float, path.read_text().split())) if path.exists() else []


def until(condition, timeout=90, pause=lambda: time.sleep(0.05)):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "it took too long"
        pause()
    return value


def sleep_until(phase, period):
    time.sleep((phase - time.time()) % period)
