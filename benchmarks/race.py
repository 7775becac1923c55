"""pycron against the other schedulers, with its state and run log on as by default."""

import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.contenders import PEERS, SCHEDULERS, floor, pycron
from benchmarks.frame import above, percentile, report, sized, take_turns, unzip
from benchmarks.inputs import idle_jobs
from benchmarks.tools import (
    PYCRON,
    STAMP,
    cpu_seconds,
    proc_field,
    reaped_cpu_seconds,
    resident_megabytes,
    running,
    sleep_until,
    stamps,
    summed,
    until,
    workspace,
)

LOG_LINES = {
    "plain": "x" * 79,
    "accented": "✓ copied /srv/données/résumé-123.txt to the backup volume in 12 ms",
    "coloured": "\x1b[32mINFO\x1b[0m copied /srv/data/file-123.txt to the backup volume in 12 ms",
}


def every(seconds):
    return (f"*/{seconds}", "*", "*", "*", "*")


def slot_delays(folder, period, size, slots):
    """Waits for that many slots of `size` stamps each, and gives each one's delays in ms.

    It looks only late in a period, when the cores are free.
    """

    def whole_slots():
        delays = defaultdict(list)
        for stamp in stamps(folder):
            delays[stamp // period].append(stamp % period * 1000)
        whole = [each for each in delays.values() if len(each) == size]
        return len(whole) >= slots and whole[:slots]

    return until(whole_slots, pause=lambda: sleep_until(period * 0.45, period))


def lone():
    def measure(contender):
        with workspace() as folder, running(contender(folder, [(every(1), STAMP)]), folder):
            slots = slot_delays(folder, 1, 1, sized(6, 1))[sized(1, 0) :]
        return median(delay for (delay,) in slots)

    delays = take_turns(SCHEDULERS | {"floor": floor}, measure, 5)
    report("Start delay of a lone job each second, p50", delays, "ms", PEERS)
    report("The same above the floor", above("floor", delays), "ms", PEERS)


def burst():
    size, period, warm_up, slots = sized((500, 3, 1, 2), (5, 1, 0, 1))

    def measure(contender):
        jobs = [(every(period), STAMP)] * size
        with workspace() as folder, running(contender(folder, jobs), folder) as process:
            slot_delays(folder, period, size, 1)
            before = cpu_seconds(process.pid)
            delays = slot_delays(folder, period, size, warm_up + slots)[warm_up:]
            cpu = cpu_seconds(process.pid) - before
        return median(percentile(each, 0.99) for each in delays), cpu / size / slots * 1000

    delays, costs = unzip(take_turns(SCHEDULERS | {"floor": floor}, measure, 3))
    report(f"{size} jobs due at once, p99 delay", delays, "ms", PEERS)
    report("The same above the floor", above("floor", delays), "ms", PEERS)
    report("The scheduler's CPU for each run of that burst", costs, "ms", PEERS)


def load():
    def measure(jobs, contender):
        with workspace() as folder:
            command, before = contender(folder, jobs), reaped_cpu_seconds()
            with running(command, folder) as process:
                slot_delays(folder, 1, 1, sized(4, 1))  # which outlasts pycron's first sweep
                memory = resident_megabytes(process.pid)
        return reaped_cpu_seconds() - before, memory

    for count, rivals in sized({10: ["cronstable"], 10_000: PEERS}, {10: PEERS}).items():
        jobs = [(every(1), STAMP), *idle_jobs(count - 1)]
        cpu, memory = unzip(take_turns(SCHEDULERS, partial(measure, jobs), 3))
        report(f"CPU of every process, to load {count:,} jobs and run one", cpu, "s", PEERS)
        report(f"Memory with {count:,} jobs", memory, "MB", rivals)


def daemon(folder, jobs):
    pycron(folder, jobs)
    return [PYCRON, "start"]


def output():
    """pycron writes its output files. All but its daemon also pass each line on to their stdout."""
    megabytes, runs = sized((100, 2), (1, 1))

    def measure(line, contender):
        # A directory keeps a peer's slow run from overlapping its next.
        flood = f"{STAMP}; yes '{line}' | head -c {megabytes}000000; {STAMP}"
        command = f"mkdir busy || exit 0; {flood}; rmdir busy"
        with workspace() as folder, running(contender(folder, [(every(1), command)]), folder):
            until(lambda: len(stamps(folder)) >= 2 * runs, pause=lambda: sleep_until(0.9, 1))
            times = stamps(folder)
        return median(megabytes / (times[2 * n + 1] - times[2 * n]) for n in range(runs))

    contenders = {"pycron's daemon": daemon} | SCHEDULERS
    del contenders["APScheduler"]  # it leaves a job's output alone
    for kind, line in LOG_LINES.items():
        rates = take_turns(contenders, partial(measure, line), 3)
        report(f"Showing {megabytes} MB of {kind} output", rates, "MB/s", PEERS, best=max)


def idle():
    """All at once, as they only wait."""

    def wake_ups(pid):
        threads = Path(f"/proc/{pid}/task").glob("*/status")
        return sum(proc_field(thread, "voluntary_ctxt_switches") for thread in threads)

    with ExitStack() as stack:
        pids, seconds = {}, sized(20, 0.1)
        for name, contender in SCHEDULERS.items():
            folder = stack.enter_context(workspace())
            pids[name] = stack.enter_context(running(contender(folder, idle_jobs(10)), folder)).pid
        time.sleep(sized(6, 0.5))
        before = {name: summed(wake_ups, pid) for name, pid in pids.items()}
        time.sleep(seconds)
        counts = {name: summed(wake_ups, pid) - before[name] for name, pid in pids.items()}
    report("Idle", {name: [n * 60 / seconds] for name, n in counts.items()}, "wake-ups a minute")
