from pycron_cli.model.control import Status
from pycron_cli.model.records import instant_of
from pycron_cli.runtime.control.client import ask
from pycron_cli.store.folder import StateFolder
from tests.cluster.etcd import Proxy
from tests.support.harness import Pycron, Records, kill, until

WITNESS = 'command = "echo $PYCRON_JOB $PYCRON_SCHEDULED >> $SHARED/witness"'


def nodes_seen_by(node):
    (scheduler,) = ask(StateFolder(str(node.state)), Status(jobs=False))
    return scheduler.cluster.nodes


class Nodes(list, Records):
    """Schedulers that share a jobfile's text, each reaching etcd through a proxy of its own."""

    def __init__(self, folder, etcd, count=3):
        self.folder, self.etcd = folder, etcd
        self.proxies = [Proxy(etcd.ports) for _ in range(count)]
        self.processes = [None] * count
        self.lost_after = 60  # a short one would end the runs of a node that is only slow
        for index, proxy in enumerate(self.proxies):
            endpoints = {f"ETCD{n}": url for n, url in enumerate(proxy.urls)}
            self.append(
                Pycron(
                    folder / f"n{index}", PYCRON_NODE=f"n{index}", SHARED=str(folder), **endpoints
                )
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in (*self, *self.proxies):
            each.close()

    def jobfile(self, jobs):
        endpoints = [f"${{ETCD{n}}}" for n in range(len(self.etcd.ports))]
        cluster = f'etcd = {endpoints}\nname = "test"\nlost_after = {self.lost_after}'
        return f"{jobs}\n[cluster]\n{cluster}\n"

    def start(self, jobs):
        for index, node in enumerate(self):
            self.processes[index] = node.run(self.jobfile(jobs), "--quiet")
        for node in self:
            until(lambda node=node: len(nodes_seen_by(node)) == len(self))

    def kill(self, index):
        kill(self.processes[index])

    def revive(self, index):
        self.processes[index] = self[index].run(None, "--quiet")

    def records(self, event=None, **fields):
        found = [record for node in self for record in node.records(event, **fields)]
        return sorted(found, key=lambda record: instant_of(record["ts"]))

    def witnessed(self):
        path = self.folder / "witness"
        return path.read_text().splitlines() if path.exists() else []

    def index_of(self, record):
        return int(record["node"][1:])
