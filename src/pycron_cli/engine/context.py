"""What every job's decisions share: who is deciding, and where the results go."""

import math
from binascii import crc32
from collections.abc import Callable, Mapping

from pycron_cli.model.effects import Effect
from pycron_cli.model.job import Job
from pycron_cli.model.records import MissCause
from pycron_cli.model.state import JobState

# By rank, in seconds. The first choice has time to claim a burst before the others add to the load.
_STEP_IN = (0.0, 0.5, 0.65, 0.8)


class Context:
    """The node that decides, what it knows of the others, and what it has decided so far."""

    def __init__(self, node: str, seed: str, boot: str, new_id: Callable[[], str]) -> None:
        self.node = node
        self.seed = seed  # of jitter: the machine, or the cluster
        self.boot = boot
        self.new_id = new_id
        self.live_nodes: frozenset[str] = frozenset({node})
        self.left_at: dict[str, float] = {}  # when each node with a run was first seen to be gone
        self.lost_after = 0.0
        self.is_boot = True
        self.horizon = math.inf  # `run --once` lets nothing fall due after it
        self.changed: dict[str, tuple[Effect, ...]] = {}
        self.effects: list[Effect] = []  # those that depend on no change
        self.own_attempts: set[str] = set()  # by key: those found here, or claimed by this node
        self.checking: set[str] = set()  # the runs whose conditions this node is testing
        self.jobs: Mapping[str, Subject] = {}
        self.followers: dict[str, set[str]] = {}
        self.waiters: dict[str, set[str]] = {}  # by job, those further off that wait for it
        self.to_advance: set[str] = set()
        self._absence: tuple[float, float, MissCause] = (0.0, 0.0, "late")

    def find(self, name: str) -> tuple[Job, JobState] | None:
        subject = self.jobs.get(name)
        return (subject.job, subject.state) if subject else None

    def is_unsure(self, name: str) -> bool:
        """Whether the cluster has yet to agree to the job's state, so that none may act on it."""
        subject = self.jobs.get(name)
        return subject is not None and subject.shared and (subject.held or name in self.changed)

    def followers_of(self, name: str) -> "list[Subject]":
        found = filter(None, map(self.jobs.get, sorted(self.followers.get(name, ()))))
        return [each for each in found if each.job.enabled and name in each.job.upstreams]

    def wait_for(self, name: str, waiter: str) -> None:
        self.waiters.setdefault(name, set()).add(waiter)

    def wake_dependents(self, name: str) -> None:
        self.to_advance.update(self.followers.get(name, ()), self.waiters.pop(name, ()))

    def was_absent(self, start: float, end: float, cause: MissCause) -> None:
        self._absence = (start, end, cause)

    def miss_cause(self, due: float) -> MissCause:
        start, end, cause = self._absence
        return cause if start <= due <= end else "late"

    def deference(self, name: str, instant: float, period: float) -> float:
        """How long to leave a shared job to the nodes that rendezvous hashing ranks higher.

        Every node steps in within a second, and before the job's next slot.
        """
        nodes = self.live_nodes | {self.node}
        if len(nodes) == 1:
            return 0.0
        occasion = crc32(f"{name} {instant}".encode())
        ranking = sorted(nodes, key=lambda node: _scrambled(occasion << 32 | crc32(node.encode())))
        return _STEP_IN[min(ranking.index(self.node), len(_STEP_IN) - 1)] * min(period, 1.0)


def _scrambled(bits: int) -> int:
    """A CRC is linear, so by itself it would favour some nodes."""
    for _ in range(2):
        bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15 % 2**64
    return bits


class Subject:
    """One job with its state, and the way to say that the state has changed."""

    __slots__ = ("context", "held", "job", "shared", "state")

    def __init__(self, context: Context, job: Job, state: JobState) -> None:
        self.context = context
        self.job = job
        self.state = state
        self.shared = False  # with the cluster
        self.held = False  # no decisions: its state is in the cluster's hands

    def changed(self, *effects: Effect) -> None:
        changed, name = self.context.changed, self.job.name
        changed[name] = changed.get(name, ()) + effects
