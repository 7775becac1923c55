"""The one interface through which decisions are committed: to SQLite, or to etcd."""

from typing import Literal, Protocol

from msgspec import Struct

from pycron_cli.model.effects import Decision, Effect
from pycron_cli.model.events import Event

FactKind = Literal[
    "job", "schedule", "rename", "attempt", "receipt", "seen", "letter", "backlog", "meta"
]


class Facts(Protocol):
    """This host's own store. What is saved is written by the commit that ends the turn."""

    commits: int
    flushed: int  # how many of them would outlast a power cut

    @property
    def waited_out(self) -> float:
        """The commits that nothing need wait for: those flushed, or all while the disk fails."""

    def save(self, kind: FactKind, name: str, value: Struct | bytes | None) -> None: ...


class Settled(Struct):
    """What a ledger has learned since it was last asked."""

    events: list[Event] = []  # for the engine
    effects: list[Effect] = []  # of the changes that were accepted


class Ledger(Protocol):
    """Where jobs' states are kept. It may accept a change at once, later, or not at all."""

    def propose(self, decision: Decision, now: float) -> None: ...
    def collect(self, now: float) -> Settled: ...
