"""What crosses the control socket: one JSON request, then JSON lines in reply.

A request names jobs. It never carries a command.
"""

from typing import Literal

from msgspec import Struct

from pycron_cli.model.alerts import Backlog
from pycron_cli.model.config import Source
from pycron_cli.model.diagnostics import Diagnostic
from pycron_cli.model.health import Concern, concerns
from pycron_cli.model.job import Job, Variables
from pycron_cli.model.slots import next_slot
from pycron_cli.model.state import Backfill as BackfillPlan
from pycron_cli.model.state import JobState, Phase

NOT_UNDERSTOOD = "the scheduler did not understand the request"


OTHER_NODES = "the other nodes"  # when even their names cannot be learned


class _Message(Struct, frozen=True, tag=True, omit_defaults=True, forbid_unknown_fields=True):
    """A line on the control socket, tagged with its class."""


class Status(_Message, frozen=True):
    """Asks for the scheduler, and for one job, all or none."""

    jobs: bool = True
    job: str | None = None
    among: tuple[str, ...] | None = None  # several, of which it leaves out those that it lacks


class Trigger(_Message, frozen=True):
    """Starts a run now, or books one."""

    job: str
    at: float | None = None
    env: Variables = ()


class Rerun(_Message, frozen=True):
    """Runs a slot again."""

    job: str
    slot: float
    env: Variables = ()


class Backfill(_Message, frozen=True):
    """Runs past slots. The jobs begin together, so that a follower of several waits for all."""

    plans: dict[str, BackfillPlan]


class Pause(_Message, frozen=True):
    """Pauses jobs."""

    jobs: tuple[str, ...] | None  # None means all
    seconds: float | None = None
    by: str | None = None
    reason: str | None = None


class Mute(Pause, frozen=True):
    """Silences jobs' alerts."""


class Unmute(_Message, frozen=True):
    """Ends a mute."""

    jobs: tuple[str, ...] | None


class TryNotifiers(_Message, frozen=True):
    """Sends a test alert to each."""

    names: tuple[str, ...]


class AskNodes(_Message, frozen=True):
    """Puts a question about their history to these nodes, or to all the others."""

    question: bytes
    nodes: tuple[str, ...] | None = None


class Resume(_Message, frozen=True):
    """Resumes jobs."""

    jobs: tuple[str, ...] | None
    reset: bool = False


class Cancel(_Message, frozen=True):
    """Ends or drops one run, or all the runs of a job."""

    run_or_job: str


class Reload(_Message, frozen=True):
    """Loads the jobfile again."""

    dry_run: bool = False


class Stop(_Message, frozen=True):
    """Stops the scheduler."""

    now: bool = False


class Restart(_Message, frozen=True):
    """Replaces the scheduler with the pycron that is now installed."""

    environment: dict[str, str] | None = None  # for a daemon, as if it were stopped and started
    python: str | None = None  # an upgrade may have moved it
    source: Source | None = None  # where the jobfile now is, if it has moved


Request = (
    Status
    | Trigger
    | Pause
    | Resume
    | Cancel
    | Reload
    | Stop
    | Restart
    | Mute
    | Unmute
    | TryNotifiers
    | Rerun
    | Backfill
    | AskNodes
)


class Node(Struct, frozen=True):
    """A live member of the cluster."""

    name: str
    digest: str  # of its jobfile
    skew: float  # of its clock from etcd's


class ClusterView(Struct, frozen=True):
    """The cluster, as this node sees it."""

    name: str
    nodes: tuple[Node, ...]
    trouble: str | None


class SchedulerView(_Message, frozen=True):
    """A running scheduler, for `status`."""

    pid: int
    version: str
    node: str
    since: float
    daemon: bool
    source: Source
    file_changed: bool
    jobs: int
    running: int
    stopping: bool
    troubles: tuple[str, ...]
    cluster: ClusterView | None
    undelivered: tuple[Backlog, ...] = ()


class JobView(_Message, frozen=True, gc=False):
    """One job, for `status` and metrics."""

    name: str
    when: str
    description: str
    enabled: bool
    next: float | None
    state: JobState
    concerns: tuple[Concern, ...] = ()
    tags: tuple[str, ...] = ()


def view_of(job: Job, state: JobState, now: float) -> JobView:
    if rhythm := job.expected_rhythm:
        slot = rhythm.next_after(max(now, state.cursor))
    else:
        slot = next_slot(job, state)
    return JobView(
        job.name,
        job.when,
        job.description,
        job.enabled,
        slot and max(slot, now),
        state,
        concerns(job, state, now),
        job.tags,
    )


class Affected(_Message, frozen=True):
    """A job or run that a request has changed."""

    job: str
    run: str | None = None
    phase: Phase | None = None
    slot: float | None = None


class Reloaded(_Message, frozen=True):
    """What a reload changed, or would."""

    added: list[str]
    changed: list[str]
    removed: list[str]
    settings_changed: bool
    renamed: dict[str, str] = {}
    pauses_lost: list[str] = []


class Tried(_Message, frozen=True):
    """What a notifier's receiver made of a test alert."""

    notifier: str
    delivered: bool
    answer: str


class NodeAnswer(_Message, frozen=True):
    """What one node answered, or None if it did not."""

    node: str
    answer: bytes | None


class Failure(_Message, frozen=True):
    """Ends the reply to a request that was not carried out."""

    kind: Literal["refused", "usage", "jobfile"]
    message: str
    diagnostics: list[Diagnostic] = []


class Done(_Message, frozen=True):
    """Ends every good reply, so that a cut-off one is not mistaken for it."""


Reply = SchedulerView | JobView | Affected | Reloaded | Tried | NodeAnswer | Failure | Done
