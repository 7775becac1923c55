"""Which attempt a process was, and how it ended. For the keeper, it imports nothing of ours."""

from typing import Literal

from msgspec import Struct

EndedBy = Literal["timeout", "cancelled"]

STOPPED = "the scheduler was stopped"  # why a run was ended, though nobody cancelled it


CHECK = 0  # the number of an attempt that is only a condition of its run


def attempt_key(run_id: str, attempt: int) -> str:
    """Names an attempt in the state, to its keeper, and in the names of its output files."""
    return f"{run_id}.{attempt}"


class Exit(Struct, frozen=True, gc=False, omit_defaults=True):
    """How an attempt ended. With no code, signal or error, that could not be learned."""

    started: float | None = None
    duration: float | None = None
    code: int | None = None
    signal: str | None = None
    error: str | None = None  # why it could not start
    ended_by: EndedBy | None = None
    detail: str | None = None
    cpu: float | None = None
    output_bytes: int = 0
    truncated: bool = False
    ended: float | None = None  # by the wall clock: no scheduler may have been there to see it
    fault: str | None = None  # why it has failed, whatever its exit code
    values: tuple[tuple[str, str], ...] = ()  # for its followers
    peak_memory: int | None = None

    @property
    def has_status(self) -> bool:
        return self.code is not None or self.signal is not None
