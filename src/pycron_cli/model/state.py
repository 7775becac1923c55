"""What is remembered about a job. One host keeps it in SQLite, a cluster in etcd."""

from typing import Literal

from msgspec import Struct

from pycron_cli.model.exits import attempt_key
from pycron_cli.model.job import Variables
from pycron_cli.model.records import Check, Finish, Outcome, TriggerName

# booked ──> waiting ──> running ──> (gone)
#               ^           │
#               └─ retrying <┘          Every phase but `running` can also be cancelled outright.
Phase = Literal["booked", "waiting", "running", "retrying"]
Stretch = tuple[float, float]  # a first and a last slot, and all those between
Span = tuple[float, float]  # after the first instant, and up to the second


REQUESTED = ("rerun", "backfill")  # only these may run a slot again
# `other` is an end that is neither, such as a cancellation. An `unstarted` slot set nothing going.
EndStatus = Literal["success", "failure", "other", "unstarted"]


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
    last_success: float | None = None  # the slot of the job's last success before this one
    # In a workflow.
    inputs: Variables = ()  # what its upstreams passed on
    on_slot: bool = True  # it is for a slot of a schedule, and not merely for a moment
    repeats: bool = False  # its slot has ended once already
    # Until its conditions are met, it waits.
    check: Check | None = None
    checker: str | None = None  # the node that is testing it now
    check_at: float | None = None
    check_until: float | None = None

    @property
    def is_requested(self) -> bool:
        return self.trigger in REQUESTED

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


class Ending(Struct, frozen=True, omit_defaults=True, gc=False):
    """How one slot or several in a row ended for a job, until its followers have read that."""

    mark: float  # it rises with each ending
    slot: float
    status: EndStatus
    on_slot: bool = True
    repeats: bool = False
    request: TriggerName | None = None  # a rerun or backfill, which its followers carry on
    env: Variables = ()
    last: float | None = None
    count: int = 1


class Pending(Struct, omit_defaults=True, gc=False):
    """A slot that waits to become a run: for upstreams to end, or for the job's earlier runs."""

    id: str
    trigger: TriggerName
    slot: float
    on_slot: bool = True
    repeats: bool = False
    is_asked_for: bool = False  # of this very job, and not passed on by an upstream
    env: Variables = ()
    heard: dict[str, EndStatus] = {}  # by upstream
    awaits: str | None = None


class Token(Struct, frozen=True, omit_defaults=True, gc=False):
    """An upstream's success that belongs to no slot, until the follower uses it."""

    upstream: str
    slot: float
    env: Variables = ()


class Backfill(Struct, frozen=True, gc=False):
    """The slots that a backfill has yet to reach."""

    slots: tuple[Stretch, ...]
    parallel: int
    repeats_successes: bool


class Failed(Struct, frozen=True, gc=False):
    """The slot whose run failed last, until it succeeds."""

    slot: float
    at: float
    on_slot: bool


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
    # Which slots have succeeded.
    last_slot: float | None = None
    succeeded: tuple[Stretch, ...] = ()
    untracked_until: float = 0.0  # up to here, only the run log can say
    failed: Failed | None = None
    pending: tuple[Pending, ...] = ()
    backfill: Backfill | None = None
    # For its followers.
    feed: tuple[Ending, ...] = ()
    feed_name: str | None = None  # by which they keep their place, through any rename
    success_mark: float = 0.0  # of the latest ending
    values: tuple[tuple[float, Variables], ...] = ()  # by slot
    values_lost: Stretch | None = None
    # As a follower.
    marks_seen: tuple[tuple[str, float], ...] = ()
    tokens: tuple[Token, ...] = ()
    joined: tuple[float, ...] = ()  # the latest slots that it has taken up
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

    def secret_holders(self) -> set[tuple[str, float]]:
        """Each part that holds a request's variables."""
        if not (self.runs or self.pending or self.feed or self.tokens):
            return set()
        return {
            *(("run", run.scheduled) for run in self.runs if run.env),
            *(("pending", each.slot) for each in self.pending if each.env),
            *(("ending", each.mark) for each in self.feed if each.env),
            *(("token", each.slot) for each in self.tokens if each.env),
        }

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
    max_memory: int | None = None
    secret_files: tuple[str, ...] = ()
    values_file: str | None = None
    values: Variables = ()  # which that record does not hold
