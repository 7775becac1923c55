"""Nodes and etcd members that are all on this machine."""

import signal
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median

from benchmarks.frame import percentile, report, sized, take_turns, unzip
from benchmarks.history import COMMANDS, LOGS
from benchmarks.inputs import idle_jobs, jobfile, logged, rare_job, write_history
from benchmarks.race import slot_delays
from benchmarks.tools import (
    PYCRON,
    STAMP,
    environment,
    pycron_ms,
    running,
    sleep_until,
    stamps,
    until,
    workspace,
)
from tests.cluster.etcd import Etcd

SIZES = {"no cluster": 0, "one node, one member": 1, "three nodes, three members": 3}


def node_environment(folder, name):
    return environment(folder / name) | {"PYCRON_NODE": name}


@contextmanager
def nodes(folder, size, jobs):
    """That many schedulers and members, named a, b and c. With 0, one scheduler and no cluster."""
    with Etcd(folder, size) as etcd, ExitStack() as stack:
        table = f"[cluster]\netcd = {etcd.urls}\n" if size else ""
        (folder / "jobs.toml").write_text(jobs + table)
        yield [
            stack.enter_context(
                running([PYCRON, "run"], folder, env=node_environment(folder, name))
            )
            for name in "abc"[: size or 1]
        ]


def stamping_jobs(count, period):
    return "".join(f'[jobs.j{n}]\nevery = "{period}s"\ncommand = "{STAMP}"\n' for n in range(count))


def claim():
    def measure(size):
        with workspace() as folder, nodes(folder, size, stamping_jobs(1, 1)):
            slots = slot_delays(folder, 1, 1, sized(6, 1))[sized(1, 0) :]
        return median(delay for (delay,) in slots)

    delays = take_turns({name: size for name, size in SIZES.items() if size != 1}, measure, 2)
    report("Start delay of a lone job, p50", delays, "ms", ["no cluster"])


def claim_burst():
    """The record's `delay` ends when the scheduler lets the job go, with its claim accepted."""
    count, period, warm_up, slots = sized((1000, 4, 1, 2), (5, 1, 0, 1))

    def measure(size):
        with workspace() as folder, nodes(folder, size, stamping_jobs(count, period)):
            started = slot_delays(folder, period, count, warm_up + slots)[warm_up:]
            claimed = until(lambda: _recorded_delays(folder, count)[warm_up:])
        return median(percentile(each, 0.99) for each in started), median(map(max, claimed))

    started, claimed = unzip(take_turns(SIZES, measure, 3))
    report(f"{count:,} jobs due together, p99 delay", started, "ms", ["no cluster"])
    report("The same, until the last is claimed and let go", claimed, "ms", ["no cluster"])


def _recorded_delays(folder, count):
    delays = defaultdict(list)
    for record in (record for node in "abc" for record in logged(folder / node, "finish")):
        delays[record["scheduled"]].append(record["delay"] * 1000)
    return [delays[slot] for slot in sorted(delays) if len(delays[slot]) == count]


def cluster_history():
    """Node b has the log, and node a is asked."""

    def measure(folder, words):
        return pycron_ms(folder, words, env=node_environment(folder, "a"))

    def is_joined(folder):
        command, env = [PYCRON, "status", "rare", "--json"], node_environment(folder, "a")
        answer = subprocess.run(command, cwd=folder, env=env, capture_output=True).stdout
        return b'"name":"b"' in answer

    for records, count in LOGS[::2]:
        head = '[settings]\nmax_disk = "10GB"\n[defaults]\ntimezone = "UTC"\n'
        with workspace() as folder:
            write_history(folder / "b", records, count)
            with nodes(folder, 2, head + jobfile(idle_jobs(count)) + rare_job()):
                until(partial(is_joined, folder))
                times = take_turns({each: each for each in COMMANDS}, partial(measure, folder), 5)
        report(f"From another node, {records:,} records of {count:,} jobs", times, "ms", ["next"])


def failover():
    """The slots outlast the lost node's lease."""
    slots = sized(12, 1)

    def measure(number):
        with workspace() as folder, nodes(folder, 3, stamping_jobs(1, 1)) as schedulers:
            slot_delays(folder, 1, 1, sized(2, 1))
            sleep_until(0.6, 1)
            schedulers[0].send_signal(number)
            first = int(time.time()) + 1
            until(lambda: stamps(folder)[-1] >= first + slots)
            later = [stamp for stamp in stamps(folder) if stamp >= first]
        return max(stamp - slot for slot, stamp in enumerate(later, first)) * 1000

    signals = sized(
        {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP}, {"killed": signal.SIGKILL}
    )
    report(
        f"Worst delay of the {slots} slots after a node is", take_turns(signals, measure, 1), "ms"
    )
