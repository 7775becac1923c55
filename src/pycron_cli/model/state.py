"""What is remembered about a job. One host keeps it in SQLite, a cluster in etcd."""

from typing import Literal

from msgspec import Struct

from pycron_cli.model.exits import attempt_key
from pycron_cli.model.job import Variables
from pycron_cli.model.records import Finish, Outcome, TriggerName

# booked ──> waiting ──> running ──> (gone)
#               ^           │
#               └─ retrying <┘          Every phase but `running` can also be cancelled outright.
Phase = Literal["booked", "waiting", "running", "retrying"]
Span = tuple[float, float]  # after the first instant, and up to the second


class Run(Struct, omit_defaults=True, gc=False):
    """One slot or request, from when it is known until its last attempt ends."""

    id: str
    trigger: TriggerName
    scheduled: float
    due: float  # when this attempt may start: the slot plus jitter, or the end of a retry delay
    phase: Phase
    attempt: int = 1
    env: Variables = ()
    node: str | None = None  # where it runs, or the only node that may start it
    pool: str | None = None  # the place that it holds while running
    started: float | None = None
    waited_for: str | None = None
    blocked: int = 0  # slots that it has held up
    told: tuple[str, ...] = ()  # `stuck` and `slow` alert once for each attempt
    ending: str | None = None  # why it has been told to end
    failure: Finish | None = None  # of the attempt before, to alert with if this one is dropped

    @property
    def key(self) -> str:
        return attempt_key(self.id, self.attempt)


class Result(Struct, frozen=True, gc=False):
    """How a job's latest attempt ended."""

    run: str
    outcome: Outcome
    ended: float
    duration: float | None
    exit_code: int | None
    node: str


class Hold(Struct, frozen=True, omit_defaults=True, gc=False):
    """A pause or a mute. It lasts until someone lifts it, or until that time."""

    until: float | None = None
    by: str | None = None
    at: float | None = None
    reason: str | None = None

    def is_on(self, now: float) -> bool:
        return self.until is None or now < self.until


class Missed(Struct, frozen=True, gc=False):
    """The slots that a job has lately missed."""

    count: int
    slot: str  # the last of them
    at: float  # when that was recorded


class Health(Struct, frozen=True, omit_defaults=True, gc=False):
    """What has gone wrong since the last success, and which alerts have told of it."""

    failures: int = 0
    failure_told_at: float | None = None
    missed_told: bool = False
    stuck_told: bool = False
    overdue_told: bool = False
    since: float | None = None
    replaced: int = 0  # runs in a row
    # These outlast a success.
    recent: int = 0  # a bit for each of the latest results, set where the job was failing
    is_flapping: bool = False
    slow_told_at: float | None = None


HEALTHY = Health()


class JobState(Struct, omit_defaults=True, gc=False):
    """All that the engine remembers about one job."""

    schedule_key: int = 0
    cursor: float = 0.0  # every slot up to here is settled
    runs: tuple[Run, ...] = ()
    backlog: tuple[float, ...] = ()  # slots that `catch_up = "all"` has yet to run
    pause: Hold | None = None
    mute: Hold | None = None
    last: Result | None = None
    last_success: float | None = None
    longest: tuple[float, int] | None = None  # a recent success's duration, and those since
    watched_since: float | None = None  # for `overdue_after`, until the first success
    missed: Missed | None = None
    health: Health = HEALTHY
    idle_since: float | None = None  # for `fixed_delay`
    boot: str | None = None  # the boot that `@reboot` has run in
    # For `after_success`: a mark that rises with each success, and the marks already acted on.
    success_mark: float = 0.0
    marks_seen: tuple[tuple[str, float], ...] = ()
    # For a job at fixed wall times: its zone's offset at the cursor, by the rules that set it.
    offset: int | None = None
    # For a clock that goes back: no slot ran before `since`, or in the latest `gaps`.
    since: float = 0.0
    gaps: tuple[Span, ...] = ()
    ahead: tuple[Span, ...] = ()  # past the cursor, and settled while the clock was wrong
    catch_up_at: float | None = None  # jitter holds missed slots back until then
    # In a cluster.
    lost: tuple[str, ...] = ()  # the keys of attempts whose real result may yet come
    frozen_until: float | None = None  # after etcd went back, while nodes say what they know

    def runs_in(self, *phases: Phase) -> list[Run]:
        return [run for run in self.runs if run.phase in phases]

    def find(self, run_id: str) -> Run | None:
        for run in self.runs:
            if run.id == run_id:
                return run
        return None


class Attempt(Struct, omit_defaults=True, gc=False):
    """A job's process on this host. It is on the disk before the command may start."""

    job: str
    run: Run
    pid: int
    born: float  # a process with this pid that started later is a stranger
    boot: str
    pipe: str | None
    started: float
    started_monotonic: float
    timeout: float | None
    kill_after: float
    max_output: int
    fenced: bool = False
    keeper: str | None = None  # the id of its parent
    prepared: bool = False  # spawned ahead of a slot that has not been committed
    finish: Finish | None = None  # logged here, and not yet known to the cluster
