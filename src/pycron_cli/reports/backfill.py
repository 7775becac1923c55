"""Which slots a backfill is to run."""

from pycron_cli.model.job import Job
from pycron_cli.model.records import Finish, instant_of
from pycron_cli.model.state import JobState, Stretch
from pycron_cli.model.workflow import MOST_BACKFILLED, covers, with_slot
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.limits import TICK
from pycron_cli.store.history import History


def slots_between(job: Job, first: float, last: float) -> list[float]:
    if not job.rhythm:
        cause = f"{job.name} has no slots" if job.enabled else f"{job.name} is disabled"
        raise InvalidValueError(cause, "a backfill needs a schedule, or an upstream that has one")
    if (count := job.rhythm.count(first - TICK, last)) > MOST_BACKFILLED:
        cause = f"{job.name} has {count:,} slots in that span, and the limit is {MOST_BACKFILLED:,}"
        raise InvalidValueError(cause, "choose a shorter one")
    slots = job.rhythm.slots(first - TICK, last)
    return [slot for slot in slots if job.limits.next_allowed(slot, job.zone) == slot]


def without_success(
    job: Job, state: JobState, slots: list[float], history: History | None
) -> list[float]:
    """`history` is None where it cannot be had whole. Silence is never taken for "no success"."""
    slots = [slot for slot in slots if not covers(state.succeeded, slot)]
    if not slots or slots[0] > state.untracked_until:
        return slots
    oldest = next(history.oldest_first(), None) if history else None
    known_from = (
        min(instant_of(oldest.ts), state.untracked_until) if oldest else state.untracked_until
    )
    if history is None or slots[0] < known_from:
        when = job.slot_text(known_from // 1)
        cause = f"it is not known which slots of {job.name} succeeded before {when}"
        raise InvalidValueError(cause, "begin later, or run them all with --all")
    succeeded = {
        round(instant_of(record.scheduled), 3)
        for record in history.newest_first(job.name)
        if isinstance(record, Finish) and record.job == job.name and record.outcome == "success"
    }
    return [slot for slot in slots if round(slot, 3) not in succeeded]


def as_stretches(job: Job, slots: list[float]) -> tuple[Stretch, ...]:
    stretches: list[Stretch] = []
    assert job.rhythm
    for slot in slots:
        stretches[-1:] = with_slot(tuple(stretches[-1:]), slot, job.rhythm)
    return tuple(stretches)
