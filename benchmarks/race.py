"""pycron against the other schedulers, with its state and run log on as by default."""

import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.contenders import SCHEDULERS, apscheduler, floor, gated_floor, pycron
from benchmarks.tools import (
    STAMP,
    cpu_seconds,
    distinct_schedules,
    medians,
    own_processes,
    percentile,
    report,
    resident_megabytes,
    running,
    stamps,
    status_field,
    until,
    workspace,
)  # fmt: skip

LOG_LINES = {
    "plain": "x" * 79,
    "accented": "✓ copied /srv/données/résumé-123.txt to the backup volume in 12 ms",
    "coloured": "\x1b[32mINFO\x1b[0m copied /srv/data/file-123.txt to the backup volume in 12 ms",
}


def every(seconds):
    return (seconds, "*", "*", "*", "*")


def lone():
    """In short turns, so that a slow spell of the machine falls on all alike."""
    delays = {contender.__name__: [] for contender in [*SCHEDULERS, floor]}
    for contender in [*SCHEDULERS, floor] * 4:
        with workspace() as folder, running(contender(folder, [(every("*"), STAMP)]), folder):
            until(lambda folder=folder: len(stamps(folder)) >= 2)
            time.sleep(8)
            delays[contender.__name__] += [stamp % 1 * 1000 for stamp in stamps(folder)[2:]]
    report("Start delay of a lone job each second, p50", medians(delays), "ms", 2)


def minutely():
    """All at once, each on a second of its own."""
    with ExitStack() as stack:
        folders = {}
        for index, contender in enumerate([*SCHEDULERS, floor]):
            folders[contender.__name__] = folder = stack.enter_context(workspace())
            stack.enter_context(
                running(contender(folder, [(every(str(index * 10)), STAMP)]), folder)
            )
        time.sleep(9 * 60 + 5)
        delays = {
            name: percentile([s % 10 * 1000 for s in stamps(each)], 0.5)
            for name, each in folders.items()
        }
    report("Start delay of a lone job each minute, p50", delays, "ms", 2)


def burst(size=500, bursts=2):
    """In turns, like `lone`."""
    contenders = [*SCHEDULERS, floor, gated_floor]
    delays, costs = ({each.__name__: [] for each in contenders} for _ in range(2))
    for contender in contenders * 3:
        with (
            workspace() as folder,
            running(contender(folder, [(every("*/3"), STAMP)] * size), folder) as process,
        ):
            until(lambda folder=folder: len(stamps(folder)) >= size)
            time.sleep((1.3 - time.time()) % 3)
            before, cpu = len(stamps(folder)), cpu_seconds(process.pid)
            time.sleep(3 * bursts)
            cpu = cpu_seconds(process.pid) - cpu
            late = [stamp % 3 * 1000 for stamp in stamps(folder)[before:]]
        assert len(late) == size * bursts, (contender, len(late))
        tails = [percentile(late[n * size : (n + 1) * size], 0.99) for n in range(bursts)]
        delays[contender.__name__] += tails
        costs[contender.__name__].append(cpu / len(late) * 1000)
    report(f"{size} jobs due at once, p99 delay", medians(delays), "ms", 0)
    report("Scheduler CPU per run in that burst", medians(costs), "ms", 3)


def load():
    for count in (10, 10_000):
        cpu, memory = {}, {}
        jobs = [
            (every("*/10"), STAMP),
            *((fields, f"echo {n}") for n, fields in enumerate(distinct_schedules(count - 1))),
        ]
        for contender in SCHEDULERS:
            with workspace() as folder, running(contender(folder, jobs), folder) as process:
                until(lambda folder=folder: stamps(folder))
                cpu[contender.__name__] = cpu_seconds(process.pid)
                time.sleep(15)
                memory[contender.__name__] = resident_megabytes(process.pid)
        report(f"CPU to load {count:,} distinct schedules and run one job", cpu, "s", 2)
        report(f"Memory with {count:,} jobs", memory, "MB")


def quiet(folder, jobs):
    return [*pycron(folder, jobs), "--quiet"]


def drain():
    """pycron writes its output files. All but `quiet` also pass each line on to their stdout."""
    for kind, line in LOG_LINES.items():
        command = f"{STAMP}; yes '{line}' | head -c 100000000; {STAMP}"
        contenders = [quiet, *(each for each in SCHEDULERS if each is not apscheduler)]
        speeds = {each.__name__: drain_speed(each, command) for each in contenders}
        report(f"Draining 100 MB of {kind} output", speeds, "MB/s", 0)


def drain_speed(contender, command):
    with workspace() as folder, running(contender(folder, [(every("*/3"), command)]), folder):
        times = until(lambda: len(found := stamps(folder)) >= 10 and found)
    spans = zip(times[:10:2], times[1:10:2], strict=True)
    return percentile([100 / (ended - began) for began, ended in spans], 0.5)


def idle():
    def wake_ups(pid):
        tasks = (
            task for each in own_processes(pid) for task in Path(f"/proc/{each}/task").iterdir()
        )
        threads = (task.relative_to("/proc") for task in tasks)
        return sum(status_field(thread, "voluntary_ctxt_switches") for thread in threads)

    jobs = [(fields, "true") for fields in distinct_schedules(10)]
    with ExitStack() as stack:
        pids = {}
        for contender in SCHEDULERS:
            folder = stack.enter_context(workspace())
            pids[contender.__name__] = stack.enter_context(
                running(contender(folder, jobs), folder)
            ).pid
        time.sleep(10)
        before = {name: wake_ups(pid) for name, pid in pids.items()}
        time.sleep(60)
        report(
            "Idle",
            {name: wake_ups(pid) - before[name] for name, pid in pids.items()},
            "wake-ups a minute",
            0,
        )
