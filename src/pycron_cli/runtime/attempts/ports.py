"""What tracking attempts needs of keepers. A simulation supplies its own."""

from typing import Protocol

from pycron_cli.model.exits import Exit
from pycron_cli.processes.protocol import Kept, ToKeeper
from pycron_cli.system.reaper import Reaped


class Keepers(Protocol):
    """This scheduler's keeper, and those that earlier schedulers left running."""

    def own(self) -> str:
        """The id of the keeper that takes new work."""

    def send(self, keeper: str, message: ToKeeper) -> None: ...

    def retire(self, keeper: str) -> None:
        """Nothing more is needed from it than the results that it has yet to give."""

    def find_orphan(self, pid: int, since: float) -> Reaped | None:
        """The end of a job that became the scheduler's own child when its keeper died."""

    def end_if_gone(self, kept: Kept) -> Exit | None:
        """The little that is known of an attempt whose keeper and process have both gone."""

    def monotonic(self) -> float:
        """The clock on which keepers measure timeouts."""
