"""What the engine decides: new states, and things to be done once those are committed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from msgspec import Struct

from pycron_cli.model.alerts import Alert
from pycron_cli.model.job import Job, Variables
from pycron_cli.model.records import Finish, Record
from pycron_cli.model.schedules import StoredSchedule
from pycron_cli.model.state import JobState, Run


class Prepare(Struct, frozen=True, gc=False):
    """A run is likely to start at `run.due`, or soon after. Nothing is decided yet."""

    job: Job
    run: Run


class Launch(Struct, frozen=True, gc=False):
    """Start this attempt."""

    job: Job
    run: Run


class End(Struct, frozen=True, gc=False):
    """End this run's process, as a timeout would."""

    run_id: str
    why: str


class Release(Struct, frozen=True, gc=False):
    """The job's state holds this attempt's end, so nothing else need remember it."""

    run_id: str
    attempt: int


class Conclude(Struct, frozen=True, gc=False):
    """Send this back as `FinishLogged` once it is on the disk, as etcd will keep no copy of it."""

    finish: Finish
    ended: float
    values: Variables


class Answer(Struct, frozen=True, gc=False):
    """A request has been carried out, or else is refused for this reason."""

    ticket: int
    refusal: str | None = None
    slot: float | None = None  # of the run that it started, which may be over before this is read


Effect = Record | Prepare | Launch | End | Conclude | Release | Alert | Answer


class Change(Struct, frozen=True, gc=False):
    """A job's new state, and effects that may happen only once that state is committed."""

    name: str
    state: JobState
    effects: tuple[Effect, ...]
    shared: bool  # the cluster must agree to it; the job is held until then
    pool: str | None  # the pool in which it takes a place


class Decision(Struct, frozen=True, gc=False):
    """All that follows from the events since the last decision."""

    changes: Sequence[Change]
    effects: Sequence[Effect] = ()  # these depend on no change
    wanted: Sequence[str] = ()  # shared jobs whose state the engine has yet to be told
    schedules: Iterable[tuple[str, StoredSchedule]] = ()  # those to be stored anew, by job
    forgotten: Sequence[str] = ()  # removed jobs whose state can be deleted
    renamed: Mapping[str, str | None] = {}  # each former name's successor, or None to forget it

    def all_effects(self) -> Iterator[Effect]:
        """For whoever has no ledger, and so takes every change as accepted."""
        return chain(self.effects, *(change.effects for change in self.changes))
