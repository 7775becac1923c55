"""Carrying on from whatever the last scheduler left."""

import math
import os
from functools import partial

from pycron_cli import __version__
from pycron_cli.model.records import Notice, instant_of
from pycron_cli.model.state import JobState
from pycron_cli.runtime.launch import Plan
from pycron_cli.runtime.loading import Loader
from pycron_cli.runtime.parcel import Parcel
from pycron_cli.runtime.scheduler import Scheduler
from pycron_cli.store.database import Saved


def recover(scheduler: Scheduler, loader: Loader, parcel: Parcel, saved: Saved, plan: Plan) -> None:
    engine, now = scheduler.engine, scheduler.now()
    engine.context.was_absent(-math.inf, now, "down")
    scheduler.note(
        "started",
        pid=os.getpid(),
        version=__version__,
        node=engine.context.node,
        jobs=parcel.job_count,
        file=scheduler.config.source.path,
        state=scheduler.folder.path,
    )
    if saved.set_aside:
        cause = "the state was corrupt, so earlier slots are not run, and pauses come from the log"
        scheduler.note("state_set_aside", file=saved.set_aside, error=cause)
    for attempt in saved.attempts.values():
        saved.jobs.setdefault(attempt.job, JobState())
    loader.load(parcel, saved)
    now = scheduler.now()
    if plan.once:
        engine.context.horizon = now

    if saved.set_aside:
        _restore_pauses(scheduler, now)
    _leave_cluster(scheduler, saved, now)
    _adopt(scheduler, saved, plan.lock is not None, now)
    for name, entry in engine.entries.items():
        if saved.set_aside and entry.job.on_boot and not entry.job.on_start:
            entry.state.boot = engine.context.boot  # it may well have run
        if entry.job.on_start or entry.job.on_boot:
            scheduler.tell(name, partial(engine.start_with_scheduler, name))


def _restore_pauses(scheduler: Scheduler, now: float) -> None:
    """A job that someone stopped on purpose must not start because a file was damaged."""
    from pycron_cli.store.reading import oldest_first  # no other start needs to hold the reader

    ends: dict[str, float | None] = {}
    for record in oldest_first(scheduler.folder, b'"jobs":['):
        match record:
            case Notice(what="paused", details={"jobs": names, "seconds": seconds}):
                end = None if seconds is None else instant_of(record.ts) + seconds
                ends |= dict.fromkeys(names, end)
            case Notice(what="resumed", details={"jobs": names}):
                ends |= dict.fromkeys(names, -math.inf)
    for name, end in ends.items():
        entry = scheduler.engine.entries.get(name)
        if entry and not entry.shared and (end is None or end > now):
            scheduler.engine.pause(name, end, now)


def _leave_cluster(scheduler: Scheduler, saved: Saved, now: float) -> None:
    """A job that was shared has missed nothing: other nodes ran its slots."""
    for name in saved.receipts:
        if (entry := scheduler.engine.entries.get(name)) and not entry.shared:
            entry.state.cursor = max(entry.state.cursor, now)
            entry.changed()
            scheduler.journal.save("receipt", name, None)


def _adopt(scheduler: Scheduler, saved: Saved, handed_over: bool, now: float) -> None:
    attempts = saved.attempts.values()
    scheduler.supervisor.adopt([each for each in attempts if not each.finish], handed_over)
    if running := scheduler.supervisor.running():
        scheduler.note("adopted", runs=len(running))
    for attempt in attempts:
        if attempt.finish:
            scheduler.conclude(attempt.finish, attempt, now)
    for name, entry in scheduler.engine.entries.items():
        for run in () if entry.shared else entry.state.runs_in("running"):
            if run.id not in saved.attempts:
                why = "the scheduler died as it was starting the run"
                scheduler.engine.give_up(name, run.id, why, now)
    # What ended while we were away must be settled before it can block a slot.
    scheduler.settle_exits(now)


def save_everything(scheduler: Scheduler) -> None:
    """Into a new database, after the old one was deleted."""
    scheduler.journal.database.recreate()
    for name, entry in scheduler.engine.entries.items():
        if not entry.shared:
            scheduler.journal.save("job", name, entry.state)
    if scheduler.sharing:
        scheduler.sharing.save_identity()
    scheduler.supervisor.save_all()
