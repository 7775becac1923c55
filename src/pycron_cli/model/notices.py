"""What the scheduler says about itself: the bodies of the run log's `scheduler` records.

Each class is one value of `what`, and its fields stand beside that in the log.
"""

from msgspec import UNSET, Struct, UnsetType


class _Body(Struct, frozen=True, tag_field="what", omit_defaults=True):
    """The details of one kind of notice."""


class Trouble(_Body, frozen=True, kw_only=True):
    """Something went wrong. `error` quotes no command, variable or URL."""

    error: str


class Started(_Body, frozen=True, tag="started"):
    """A scheduler has loaded its jobfile."""

    pid: int
    version: str
    node: str
    jobs: int
    file: str
    state: str


class Stopping(_Body, frozen=True, tag="stopping"):
    """It starts nothing new, and waits for these jobs."""

    running: list[str]


class Stopped(_Body, frozen=True, tag="stopped"):
    """A scheduler's last record. Only `run --once` says what is due next."""

    restarting: bool = False
    next_due: str | UnsetType | None = UNSET


class Revived(Trouble, frozen=True, tag="revived"):
    """A daemon's scheduler died, this many times in a row, and its keeper started another."""

    deaths: int


class Schedules(_Body, frozen=True, tag="schedules"):
    """Each new or changed schedule, by job."""

    schedules: dict[str, str]


class Reloaded(_Body, frozen=True, tag="reloaded"):
    """The jobfile was loaded again."""

    added: list[str]
    changed: list[str]
    removed: list[str]
    renamed: dict[str, str] = {}
    pauses_lost: list[str] = []  # of removed jobs that may be among the added ones


class ReloadFailed(_Body, frozen=True, tag="reload_failed"):
    """The jobfile has errors, so the jobs stay as they were, or only its bad files are left out."""

    errors: list[str]
    partial: bool = False


class _Hold(_Body, frozen=True):
    """Lasts for so many seconds, or has no end."""

    jobs: list[str]
    seconds: float | None
    by: str | None = None
    reason: str | None = None


class Paused(_Hold, frozen=True, tag="paused"):
    """Someone paused these jobs."""


class Muted(_Hold, frozen=True, tag="muted"):
    """Someone silenced these jobs' alerts."""


class Unmuted(_Body, frozen=True, tag="unmuted"):
    """Someone wants these jobs' alerts again."""

    jobs: list[str]


class Stuck(_Body, frozen=True, tag="stuck"):
    """A run has gone on for far too long, or is the second in a row to be `replaced`."""

    job: str
    run: str
    seconds: float
    replaced: bool = False


class Slow(_Body, frozen=True, tag="slow"):
    """A run has gone on for longer than `warn_after`."""

    job: str
    run: str
    seconds: float


class Overdue(_Body, frozen=True, tag="overdue"):
    """A job has had no success for this long, which is past its `overdue_after`."""

    job: str
    seconds: float
    paused: bool = False


class Resumed(_Body, frozen=True, tag="resumed"):
    """Someone resumed these jobs."""

    jobs: list[str]


class ClockStep(_Body, frozen=True, tag="clock_step"):
    """The wall clock jumped: back, if `seconds` is negative."""

    seconds: float


class ClockBehind(Trouble, frozen=True, tag="clock_behind"):
    """The clock is this far before a settled slot, and this many jobs wait for it."""

    seconds: float
    waiting: int


class ZoneChanged(_Body, frozen=True, tag="zone_changed"):
    """The machine's zone, or the rules of a zone in use, have changed."""


class BootAwaited(_Body, frozen=True, tag="boot_awaited"):
    """A `@reboot` job was first seen long after the boot, and waits for the next."""

    job: str


class Adopted(_Body, frozen=True, tag="adopted"):
    """This many runs of an earlier scheduler are still going."""

    runs: int


class KeeperLost(Trouble, frozen=True, tag="keeper_lost"):
    """A keeper died or could not start, and another takes over its runs."""

    runs: int


class RetryDropped(_Body, frozen=True, tag="retry_dropped"):
    """A retry that a `finish` promised will not happen."""

    job: str
    run: str
    detail: str


class BackfillBegun(_Body, frozen=True, tag="backfill_begun"):
    """Someone has asked for this many slots, from the first to the last."""

    job: str
    first: str
    last: str
    count: int


class BackfillEnded(_Body, frozen=True, tag="backfill_ended"):
    """A backfill has reached its last slot, or else `detail` says what ended it."""

    job: str
    detail: str | None = None


class DiskTrouble(Trouble, frozen=True, tag="disk_trouble"):
    """The state folder cannot be written."""


class DiskRecovered(_Body, frozen=True, tag="disk_recovered"):
    """The state folder can be written again."""

    records_lost: int


class LogReopened(Trouble, frozen=True, tag="log_reopened"):
    """The run log was deleted or renamed, and has been begun again."""


class StateRestored(Trouble, frozen=True, tag="state_restored"):
    """Files in the state folder were deleted, and have been made again."""


class StateSetAside(Trouble, frozen=True, tag="state_set_aside"):
    """The state was corrupt, and has been moved to `file`."""

    file: str


class OutputDropped(_Body, frozen=True, tag="output_dropped"):
    """The foreground's reader did not take this many lines."""

    lines: int


class AlertDelayed(Trouble, frozen=True, tag="alert_delayed"):
    """This many alerts wait for a notifier that keeps failing."""

    notifier: str
    count: int


class AlertTest(_Body, frozen=True, tag="test"):
    """Someone tries a notifier. This is sent, and never logged."""


class AlertFailed(Trouble, frozen=True, tag="alert_failed"):
    """This many alerts were given up."""

    notifier: str
    count: int


class PingFailed(Trouble, frozen=True, tag="ping_failed"):
    """This many pings were given up."""

    job: str
    count: int


class MetricsFailed(Trouble, frozen=True, tag="metrics_failed"):
    """The metrics cannot be served where the jobfile now says."""


class SweepFailed(Trouble, frozen=True, tag="sweep_failed"):
    """Retention could not delete what it should."""


class InternalError(Trouble, frozen=True, tag="internal_error"):
    """A fault in pycron itself, which was contained to one part or job."""

    part: str
    job: str | None = None


class ClusterLost(Trouble, frozen=True, tag="cluster_lost"):
    """No endpoint of etcd will serve this node."""


class ClusterJoined(_Body, frozen=True, tag="cluster_joined"):
    """etcd serves this node again."""


class ClusterWentBack(Trouble, frozen=True, tag="cluster_went_back"):
    """etcd has lost changes to this many jobs, as after a restore from a backup."""

    jobs: int


class NodesChanged(_Body, frozen=True, tag="nodes_changed"):
    """These are now the live nodes."""

    nodes: list[str]


Body = (
    Started | Stopping | Stopped | Revived | Schedules | Reloaded | ReloadFailed | Paused | Resumed
    | ClockStep | Adopted | KeeperLost | RetryDropped | DiskTrouble | DiskRecovered | LogReopened
    | StateRestored | StateSetAside | OutputDropped | AlertFailed | PingFailed | MetricsFailed
    | SweepFailed | InternalError | ClusterLost | ClusterJoined | NodesChanged
    | ClockBehind | ZoneChanged | BootAwaited | ClusterWentBack
    | Muted | Unmuted | Stuck | Slow | Overdue | AlertDelayed | AlertTest
    | BackfillBegun | BackfillEnded
)  # fmt: skip

# These reach `[settings] notify`.
ALERTING = (
    ReloadFailed,
    DiskTrouble,
    StateSetAside,
    Revived,
    KeeperLost,
    InternalError,
    ClockBehind,
    ClusterWentBack,
)
