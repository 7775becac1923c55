"""Three nodes and three etcd members, all on this machine."""

import json
import signal
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager

from benchmarks.tools import (
    PYCRON,
    STAMP,
    environment,
    percentile,
    report,
    running,
    stamps,
    until,
    workspace,
)
from tests.cluster.etcd import Etcd


@contextmanager
def three_nodes(jobs):
    with workspace() as folder, Etcd(folder, 3) as etcd, ExitStack() as stack:
        (folder / "jobs.toml").write_text(f"{jobs}\n[cluster]\netcd = {etcd.urls}\n")
        envs = [environment(folder / name) | {"PYCRON_NODE": name} for name in "abc"]
        yield (
            folder,
            etcd,
            [stack.enter_context(running([PYCRON, "run"], folder, env=env)) for env in envs],
        )


def each_second(keys=""):
    return f'[jobs.a]\nevery = "1s"\ncommand = "{STAMP}"\n{keys}'


def claim():
    delays = {}
    for name, keys in (("claimed", ""), ("node scope", 'scope = "node"')):
        with three_nodes(each_second(keys)) as (folder, _, _):
            time.sleep(35)
            delays[name] = percentile([stamp % 1 * 1000 for stamp in stamps(folder)[5:]], 0.5)
    report("Start delay in a cluster, p50", delays, "ms", 2)


def claim_burst():
    """A run's `delay` ends as its claim is accepted. Jobs that work take the cores from etcd."""

    def last_delays(folder):
        logs = (log for node in "abc" for log in (folder / node / "state").glob("runs*.jsonl"))
        delays = defaultdict(list)
        for record in (json.loads(line) for log in logs for line in log.read_text().splitlines()):
            if record["event"] == "finish":
                delays[record["scheduled"]].append(record["delay"] * 1000)
        assert all(len(delays[slot]) == 1000 for slot in sorted(delays)[-7:])
        return [max(delays[slot]) for slot in sorted(delays)[-7:]]

    for label, command in (("true", "true"), ("date", STAMP)):
        jobs = "".join(f'[jobs.j{n}]\nevery = "5s"\ncommand = "{command}"\n' for n in range(1000))
        with three_nodes(jobs) as (folder, _, _):
            time.sleep(45 + (3 - time.time()) % 5)
            lasts = last_delays(folder)
        figures = {"median": percentile(lasts, 0.5), "worst": max(lasts)}
        report(f"1,000 jobs of `{label}` due together, until the last is claimed", figures, "ms", 0)


def failover():
    worst = {}
    for name, number in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)):
        with three_nodes(each_second()) as (folder, _, nodes):
            until(lambda folder=folder: len(stamps(folder)) >= 3)
            time.sleep((0.6 - time.time()) % 1)
            nodes[0].send_signal(number)
            lost = time.time()
            time.sleep(25)
            later = [stamp for stamp in stamps(folder) if stamp > lost]
            assert [int(stamp) for stamp in later] == [int(lost) + 1 + n for n in range(25)]
            worst[name] = max(stamp % 1 for stamp in later) * 1000
    report("Worst start delay of the 25 slots after a node is", worst, "ms", 0)
