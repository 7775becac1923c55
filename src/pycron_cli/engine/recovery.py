"""Runs that an earlier scheduler may have started, though the state does not show it."""

from msgspec.structs import replace

from pycron_cli.engine.catch_up import stretch
from pycron_cli.engine.entry import Entry
from pycron_cli.engine.outcomes import start_record
from pycron_cli.engine.pending import drop
from pycron_cli.engine.repeats import end_backfill
from pycron_cli.model.events import RunFound
from pycron_cli.model.exits import Exit
from pycron_cli.model.state import JobState, Run
from pycron_cli.schedule.limits import TICK


def take_as_started(entry: Entry, found: RunFound, now: float) -> None:
    """A run that may have started is never started again."""
    state, run, known = entry.state, found.run, entry.state.find(found.run.id)
    is_news = _is_news(state, run, known)
    if not (is_news or (found.certain and not known)):
        return
    if run.trigger in ("schedule", "catch_up") and state.idle_since is None:
        _miss_slots(entry, run.scheduled - TICK, now)
        state.cursor = max(state.cursor, run.scheduled)
        state.backlog = tuple(slot for slot in state.backlog if slot != run.scheduled)
        entry.note_offset(entry.settled_timetable)
    if known:
        entry.remove(known, now)
    node = entry.context.node
    run = replace(run, phase="running", node=node, started=run.started or run.due)
    entry.add(run)
    if is_news and not found.start_is_logged:
        entry.changed(replace(start_record(entry.job, run, node, now), job=found.job))


def doubt_all_until(entry: Entry, until: float, now: float) -> None:
    """The state could not be saved up to then, so whatever was due may have run."""
    state = entry.state
    _miss_slots(entry, until, now)
    state.cursor = max(state.cursor, until, *(end for _, end in state.ahead))
    state.since, state.gaps, state.ahead = 0.0, (), ()  # the clock may have gone back meanwhile
    state.offset = None  # and so may the zone have changed
    entry.drop_backlog(len(state.backlog), now, "unsaved")
    for run in state.runs_in("booked", "waiting", "retrying"):
        if run.phase != "booked" or run.due <= until:
            run.phase = "running"
            entry.give_up(run, Exit(detail="the state could not be saved when it was due"), now)
    if state.idle_since is not None:
        state.idle_since = max(state.idle_since, until)
    for pending in state.pending:
        drop(entry, pending, now, "unsaved")
    end_backfill(entry, now, "the state could not be saved")
    state.marks_seen = tuple((name, max(mark, until)) for name, mark in state.marks_seen)
    entry.changed()


def _is_news(state: JobState, run: Run, known: Run | None) -> bool:
    if known:
        return (known.attempt, known.phase == "running") < (run.attempt, True)
    if run.trigger not in ("schedule", "catch_up"):
        return False
    if state.idle_since is not None:
        return run.scheduled > state.idle_since
    return run.scheduled > state.cursor or run.scheduled in state.backlog


def _miss_slots(entry: Entry, until: float, now: float) -> None:
    state, timetable = entry.state, entry.settled_timetable
    first = timetable.next_after(state.cursor) if timetable else None
    if timetable and first and (passed := stretch(timetable, first, until)):
        entry.skip_stretch("missed", passed, now, "unsaved")
        state.cursor = passed.last
        entry.note_offset(timetable)
