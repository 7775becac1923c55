"""Everything that the engine can be told. Each event is handled with the time at which it came."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from pycron_cli.model.effects import Change
from pycron_cli.model.exits import Exit
from pycron_cli.model.job import Job, Variables
from pycron_cli.model.records import Finish, MissCause
from pycron_cli.model.schedules import StoredSchedule
from pycron_cli.model.state import Backfill, JobState, Run

NOTHING_TO_CANCEL = "has no run that is running, waiting or booked"

# The jobfile.


class LimitsSet(Struct, frozen=True):
    """How many runs may go at once: on this node, and in each pool."""

    max_parallel: int
    pools: Mapping[str, int]
    lost_after: float = 0.0  # how long the runs of a node that has gone keep their places


class JobsLoaded(Struct, frozen=True):
    """Adds or redefines jobs. `states` is what an earlier scheduler left for them."""

    jobs: Sequence[Job]
    position: int = 0  # of the first, in the jobfile
    states: Mapping[str, JobState] = {}
    schedules: Mapping[str, StoredSchedule] = {}


class JobsRenamed(Struct, frozen=True):
    """Each job goes on under its new name, with its runs. `is_news` unless that is stored."""

    names: Mapping[str, str]
    is_news: bool = True


class JobRemoved(Struct, frozen=True):
    """The jobfile no longer has this job. At a start, only its state is left."""

    job: str
    state: JobState | None = None
    shared: bool = False
    schedule: StoredSchedule | None = None


class RemovedJobsExpired(Struct, frozen=True):
    """It is time to forget the removed jobs that can matter no more."""


# The scheduler and its clock.


class SchedulerStarted(Struct, frozen=True):
    """The jobs are loaded, and every run that was found has been reported."""

    once: bool = False  # nothing falls due after now
    lost: Exit = Exit(detail="its process was lost")  # of each run that was not found
    state_was_corrupt: bool = False
    once_shared: Collection[str] = ()  # jobs whose slots a cluster has been settling
    unsaved_until: float = 0.0  # jobs may have started up to then, though the state failed
    is_boot: bool = True  # the machine or container has only just come up


class SchedulerStopping(Struct, frozen=True):
    """Nothing new is to start."""


class ClockStepped(Struct, frozen=True):
    """The wall clock jumped, or the machine woke from a suspend."""

    seconds: float


class WasAbsent(Struct, frozen=True):
    """Slots that fell due from then until now were missed for this cause."""

    since: float
    cause: MissCause


class StateDeleted(Struct, frozen=True):
    """Every job's state has to be stored again."""


# Processes.


class RunFound(Struct, frozen=True):
    """An earlier scheduler left a process for this run. Unless `certain`, it may be no news."""

    job: str
    run: Run
    certain: bool
    start_is_logged: bool = False


class AttemptEnded(Struct, frozen=True, gc=False):
    """A job's process has ended, or could not start."""

    job: str
    run: Run
    exit: Exit


# One job's state. In a cluster, each is handled again until a change that holds it is accepted.


class _JobEvent(Struct, frozen=True, gc=False):
    """Something that changes one job's state."""

    job: str


class FinishLogged(_JobEvent, frozen=True):
    """An attempt's end has its record, and the job's state has yet to follow."""

    finish: Finish
    ended: float
    values: Variables = ()


class CheckEnded(_JobEvent, frozen=True):
    """A run's `only_if` or `wait_for` has been tried."""

    run: str
    exit: Exit


class Rerun(_JobEvent, frozen=True):
    """Someone wants that slot run again."""

    run: str
    slot: float
    env: Variables = ()


class BackfillBegun(_JobEvent, frozen=True):
    """Someone wants these slots run."""

    backfill: Backfill


class StartDue(_JobEvent, frozen=True):
    """The occasion for `on_start` or `@reboot`."""


class Triggered(_JobEvent, frozen=True):
    """Someone wants a run now, or at that time."""

    run: str
    at: float | None = None
    env: Variables = ()


class Paused(_JobEvent, frozen=True):
    """Someone pauses the job."""

    until: float | None = None
    by: str | None = None
    reason: str | None = None


class Muted(_JobEvent, frozen=True):
    """Someone silences the job's alerts."""

    until: float | None = None
    by: str | None = None
    reason: str | None = None


class Unmuted(_JobEvent, frozen=True):
    """Someone wants the job's alerts again."""


class FailureTold(_JobEvent, frozen=True):
    """An alert of the job's failure has only now been delivered."""


class Resumed(_JobEvent, frozen=True):
    """Someone resumes the job. `reset` also brings a cursor back from the future."""

    reset: bool = False


class Cancelled(_JobEvent, frozen=True):
    """Someone cancels one run, or all the runs and the backlog."""

    run: str | None = None


JobEvent = (
    FinishLogged
    | StartDue
    | Triggered
    | Paused
    | Resumed
    | Cancelled
    | Muted
    | Unmuted
    | FailureTold
    | CheckEnded
    | Rerun
    | BackfillBegun
)


class Requested(Struct, frozen=True):
    """An event whose sender waits for the `Answer` with this ticket."""

    ticket: int
    event: JobEvent


class Withdrawn(Struct, frozen=True):
    """The sender has stopped waiting, so the request is not to be tried again."""

    request: Requested


# The cluster.


class Accepted(Struct, frozen=True, gc=False):
    """etcd has committed this node's change. A `StateRead` follows."""

    change: Change


class StateRead(Struct, frozen=True, gc=False):
    """A shared job's state as etcd has it, which is None for a job that etcd does not know."""

    job: str
    state: JobState | None
    held: bool = False  # a claim of ours is still undecided
    repaired: bool = False  # etcd went back, and this is what it should have


class NodesChanged(Struct, frozen=True):
    """These are now the live nodes."""

    nodes: frozenset[str]


class Disconnected(Struct, frozen=True):
    """No shared job can be decided until its state has been read again."""


ClusterEvent = Accepted | StateRead | NodesChanged | Disconnected
Event = (
    LimitsSet | JobsLoaded | JobsRenamed | JobRemoved | RemovedJobsExpired
    | SchedulerStarted | SchedulerStopping | ClockStepped | WasAbsent | StateDeleted
    | RunFound | AttemptEnded | JobEvent | Requested | Withdrawn | ClusterEvent
)  # fmt: skip
