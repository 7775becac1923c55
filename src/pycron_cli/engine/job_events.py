"""What each event about one job does to it, and keeping those that a cluster has yet to accept."""

from collections import defaultdict

from pycron_cli.engine.alerting import note_failure_told
from pycron_cli.engine.conditions import end_check
from pycron_cli.engine.entry import Entry
from pycron_cli.engine.lost_runs import BY_REQUEST
from pycron_cli.engine.pending import cancel
from pycron_cli.engine.repeats import begin_backfill, end_backfill, rerun, stand_in
from pycron_cli.model import events
from pycron_cli.model.effects import Release
from pycron_cli.model.events import JobEvent, Requested
from pycron_cli.model.slots import whole_milliseconds
from pycron_cli.model.state import Hold, Run


def apply(entry: Entry, event: JobEvent, now: float) -> str | None:  # noqa: C901 - a flat table
    """Returns the reason, if the job's state does not allow it."""
    match event:
        case events.FinishLogged(_, finish, ended, values):
            entry.changed(Release(finish.run, finish.attempt))
            entry.conclude(finish, ended, now, values)
        case events.CheckEnded(_, run_id, end):
            end_check(entry, run_id, end, now)
        case events.Rerun():
            return rerun(entry, event, now)
        case events.BackfillBegun(_, backfill):
            return begin_backfill(entry, backfill, now)
        case events.StartDue():
            entry.start_with_scheduler(now)
        case events.Triggered():
            return _trigger(entry, event, now)
        case events.Paused(_, until, by, reason):
            entry.set_pause(Hold(until, by, now, reason))
        case events.Muted(_, until, by, reason):
            entry.state.mute = Hold(until, by, now, reason)
        case events.Unmuted():
            entry.state.mute = None
        case events.FailureTold():
            note_failure_told(entry, now)
        case events.Resumed(reset=reset):
            entry.set_pause(None)
            if reset:
                entry.reset(now)
        case events.Cancelled():
            return _cancel(entry, event.run, now)
    return None


def _trigger(entry: Entry, event: events.Triggered, now: float) -> str | None:
    job, due = entry.job, whole_milliseconds(now if event.at is None else event.at)
    run = Run(event.run, "manual", due, due, "booked", env=event.env, on_slot=False)
    if event.at is not None:
        entry.add(run)
    elif blocker := entry.blocker(run):
        return f'run {blocker.id} of {job.name} is {blocker.phase}, and overlap is "{job.overlap}"'
    elif refusal := stand_in(entry, run):
        return refusal
    else:
        entry.admit(run, now)
    return None


def _cancel(entry: Entry, run_id: str | None, now: float) -> str | None:
    runs = [run for run in entry.state.runs if run_id in (None, run.id)]
    backlog = 0 if run_id else len(entry.state.backlog)
    pending = [each for each in entry.state.pending if run_id in (None, each.id)]
    if not (runs or backlog or pending or (entry.state.backfill and not run_id)):
        return f"{entry.job.name} {events.NOTHING_TO_CANCEL}"
    for run in runs:
        run.ending = None  # a request outranks `overlap = "replace"`, should the run's node be gone
        entry.cancel(run, BY_REQUEST, now)
    entry.drop_backlog(backlog, now, "backlog")
    for each in pending:
        cancel(entry, each, BY_REQUEST, now)
    if not run_id:
        end_backfill(entry, now, BY_REQUEST)
    return None


class Unconfirmed:
    """Events about shared jobs. Each is applied to every new state until one is accepted."""

    def __init__(self) -> None:
        self._applied: defaultdict[str, list[JobEvent | Requested]] = defaultdict(list)
        self._waiting: defaultdict[str, list[JobEvent | Requested]] = defaultdict(list)

    def __contains__(self, job: object) -> bool:
        return job in self._applied or job in self._waiting

    def add(self, job: str, event: JobEvent | Requested) -> None:
        self._waiting[job].append(event)

    def take_waiting(self, job: str) -> list[JobEvent | Requested]:
        return self._waiting.pop(job, [])

    def mark_applied(self, job: str, event: JobEvent | Requested) -> None:
        self._applied[job].append(event)

    def confirm(self, job: str) -> None:
        self._applied.pop(job, None)

    def rewind(self, job: str) -> None:
        """The state that they were applied to has been replaced."""
        if applied := self._applied.pop(job, None):
            self._waiting[job][:0] = applied

    def rename(self, old: str, new: str) -> None:
        for queues in (self._applied, self._waiting):
            if old in queues:
                queues[new] += queues.pop(old)

    def withdraw(self, job: str, request: Requested) -> None:
        for queues in (self._applied, self._waiting):
            if kept := [event for event in queues.pop(job, ()) if event is not request]:
                queues[job] = kept
