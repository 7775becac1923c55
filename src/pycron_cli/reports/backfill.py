"""Which slots a backfill is to run."""

import math

from pycron_cli.model.job import Job
from pycron_cli.model.records import Finish, instant_of
from pycron_cli.model.state import JobState, Stretch
from pycron_cli.model.workflow import MOST_BACKFILLED, covers, with_slot
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.limits import TICK
from pycron_cli.store.history import History, Query


def slots_between(job: Job, first: float, last: float) -> list[float]:
    if not job.rhythm:
        cause = f"{job.name} has no slots" if job.enabled else f"{job.name} is disabled"
        raise InvalidValueError(cause, "a backfill needs a schedule, or an upstream that has one")
    if (count := job.rhythm.count(first - TICK, last)) > MOST_BACKFILLED:
        cause = f"{job.name} has {count:,} slots in that span, and the limit is {MOST_BACKFILLED:,}"
        raise InvalidValueError(cause, "choose a shorter one")
    slots = job.rhythm.slots(first - TICK, last)
    return [slot for slot in slots if job.limits.next_allowed(slot, job.zone) == slot]


def without_success(job: Job, state: JobState, slots: list[float], history: History) -> list[float]:
    """Silence, of a node or of a log that retention has cut, is never taken for "no success"."""
    slots = [slot for slot in slots if not covers(state.succeeded, slot)]
    if not slots or slots[0] > state.untracked_until:
        return slots
    succeeded = {
        round(instant_of(result.scheduled), 3)
        for result in history.results(Query(frozenset([job.name])), newest_first=True)
        if isinstance(result, Finish) and result.outcome == "success"
    }
    oldest = next(history.oldest_first(), None)
    begins = instant_of(oldest.ts) if oldest and not history.unreached else math.inf
    if slots[0] < (known_from := min(begins, state.untracked_until)):
        when = job.slot_text(known_from // 1)
        cause = f"it is not known which slots of {job.name} succeeded before {when}"
        raise InvalidValueError(cause, "begin later, or run them all with --all")
    return [slot for slot in slots if round(slot, 3) not in succeeded]


def as_stretches(job: Job, slots: list[float]) -> tuple[Stretch, ...]:
    stretches: list[Stretch] = []
    assert job.rhythm
    for slot in slots:
        stretches[-1:] = with_slot(tuple(stretches[-1:]), slot, job.rhythm)
    return tuple(stretches)
