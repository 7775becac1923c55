"""Three nodes and three etcd members, all on this machine."""

import signal
import time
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
    jobs = "".join(f'[jobs.j{n}]\nevery = "10s"\ncommand = "{STAMP}"\n' for n in range(1000))
    with three_nodes(jobs) as (folder, _, _):
        until(lambda: len(stamps(folder)) >= 1000)
        time.sleep((5 - time.time()) % 10)
        first = len(stamps(folder))
        time.sleep(50)
        late = [stamp % 10 * 1000 for stamp in stamps(folder)[first:]]
        assert len(late) == 5000
        lasts = [max(late[n : n + 1000]) for n in range(0, 5000, 1000)]
    report(
        "1,000 slots due together, until the last is claimed and running",
        {"median": percentile(lasts, 0.5), "worst": max(lasts)},
        "ms",
        0,
    )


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
