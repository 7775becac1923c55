"""Random graphs of jobs in both hostile worlds, with reruns, backfills and conditions."""

from pycron_cli.model import events
from pycron_cli.model.state import Backfill
from tests.simulation import one_machine, three_nodes
from tests.simulation.alerts import NOTIFY
from tests.simulation.joins import period_of
from tests.support.jobfiles import config_of

KINDS = ["after_success"] * 5 + ["after_done", "after_failure"]
OPTIONS = [
    *[""] * 4, "retries = 1\nretry_delay = 1", 'pool = "p"', 'overlap = "queue"',
    'catch_up = "last"', 'only_if = "x"', 'wait_for = "x"\nwait_timeout = 2\nwait_every = 1',
]  # fmt: skip


def random_graph(rng, periods):
    """Each job's kind of trigger, with its period or upstreams; and the jobfile's tables."""
    graph = {f"w{n}": ("every", rng.choice(periods)) for n in range(rng.randint(1, 3))}
    for _ in range(rng.randint(2, 4)):
        upstreams = rng.sample(list(graph), rng.randint(1, min(len(graph), 3)))
        graph[f"w{len(graph)}"] = (rng.choice(KINDS), upstreams)
    tables = (
        f'[jobs.{name}]\ncommand = "{name}"\n{kind} = {what}\n{rng.choice(OPTIONS)}\n'
        for name, (kind, what) in graph.items()
    )
    return graph, "[pools]\np = 1\n" + "".join(tables)


def random_request(world):
    rng, graph, now = world.rng, world.history.graph, world.now
    name = rng.choice(list(graph))
    period = period_of(graph, name)
    slot = now - now % period - period * rng.randint(1, 3)
    return rng.choice([
        events.Triggered(name, next(world.ids)),
        events.Rerun(name, next(world.ids), slot),
        events.BackfillBegun(name, Backfill(((slot - 3 * period, slot),), 1, rng.random() < 0.3)),
        events.Paused(name, now + 2 * period),
        events.Cancelled(name),
    ])  # fmt: skip


def roots_of(world):
    return [name for name, (kind, _) in world.history.graph.items() if kind == "every"]


class OneMachine(one_machine.World):
    writes_values = True

    def __init__(self, seed):
        super().__init__(seed)
        self.clock_goes_back = self.state_may_fail = False
        self.machine.exit_code = lambda: int(self.rng.random() < 0.15)

    def edit_jobfile(self):
        if not self.history.graph:
            self.history.graph, tables = random_graph(self.rng, [4 * 3600, 6 * 3600, 12 * 3600])
            self.text = NOTIFY + tables
        return config_of(self.text)

    def duration(self):
        return self.rng.choice([1, 60, 600, 5 * 3600]) * self.rng.random()

    def steer(self):
        self.machine.handle(random_request(self))
        self.machine.turn()

    def come_to_rest(self):
        self.history.graph_until = self.now - 13 * 3600
        for name in roots_of(self):
            self.machine.handle(events.Paused(name, self.now + 86400))
        self.machine.turn()
        self.run_for(86400 - 1)
        while any(self.machine.engine.view.find(name)[1].runs for name in self.history.graph):
            self.run_for(3600)


class ThreeNodes(three_nodes.World):
    writes_values = True

    def __init__(self, seed):
        super().__init__(seed)
        self.history.graph, tables = random_graph(self.rng, [4, 6, 12])
        self.config = config_of(f"{NOTIFY}{three_nodes.CLUSTER}{tables}")
        for node in self.nodes:
            node.config, node.machine.exit_code = self.config, lambda: int(self.rng.random() < 0.15)

    def duration(self):
        return self.rng.choice([0.3, 0.3, 0.3, 5]) * self.rng.random()

    def steer(self, node, _):
        request = random_request(self)
        node.later(0, lambda: node.machine.handle(request))

    def rename(self, node, length):
        self.steer(node, length)

    def come_to_rest(self):
        self.history.graph_until, first = self.now - 13, self.nodes[0]
        for name in roots_of(self):
            first.later(0, lambda name=name: first.machine.handle(events.Paused(name)))
        self.run_for(30)
        for _ in range(30):
            states = [first.machine.engine.view.find(name)[1] for name in self.history.graph]
            self.run_for(5 * any(each.runs for each in states))
