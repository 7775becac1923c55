"""What the engine is told about a process, and what it asks for in return."""

from typing import Literal

from msgspec import Struct

from pycron_cli.model.job import AlertKind, Job
from pycron_cli.model.records import Finish, Record, Skip
from pycron_cli.model.state import JobState, Run


class Exit(Struct, frozen=True, gc=False):
    """How an attempt ended. With no code, signal or error, that could not be learned."""

    started: float | None = None
    duration: float | None = None
    code: int | None = None
    signal: str | None = None
    error: str | None = None
    ended_by: Literal["timeout", "cancelled"] | None = None
    detail: str | None = None
    cpu: float | None = None
    output_bytes: int = 0
    truncated: bool = False


class Prepare(Struct, frozen=True, gc=False):
    """A run is likely to start at `run.due`. Nothing is decided yet."""

    job: Job
    run: Run


class Launch(Struct, frozen=True, gc=False):
    job: Job
    run: Run


class End(Struct, frozen=True, gc=False):
    run_id: str
    why: str


class Alert(Struct, frozen=True, gc=False):
    job: Job
    kind: AlertKind
    record: Finish | Skip


Effect = Record | Launch | End | Alert


class Change(Struct, frozen=True, gc=False):
    """A job's new state, and effects that may happen only once that state is committed."""

    name: str
    state: JobState
    effects: tuple[Effect, ...]
    shared: bool  # the cluster must agree to it; the job is held until then
    pool: str | None  # the pool in which it takes a place


class Refused(Exception):  # noqa: N818
    """A request that the job's state does not allow. The text says why."""
