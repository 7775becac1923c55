"""Slots that were noticed together: which start, which join the backlog, which are missed."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pycron_cli.model.job import Job
from pycron_cli.model.records import TriggerName
from pycron_cli.schedule.limits import TICK
from pycron_cli.schedule.timetable import Timetable

MAX_BACKLOG = 1000


class Stretch(NamedTuple):
    """Slots that follow one another."""

    first: float
    last: float
    size: int


class CatchUpPlan(NamedTuple):
    """What becomes of slots that were noticed together."""

    missed: Stretch | None = None
    backlog: tuple[float, ...] = ()
    start: TriggerName | None = None  # for the newest slot


def stretch(timetable: Timetable, first: float, until: float) -> Stretch | None:
    last = timetable.latest(first - TICK, until)
    return None if last is None else Stretch(first, last, timetable.count(first - TICK, last))


def stretches(timetable: Timetable | None, slots: Sequence[float]) -> Iterator[Stretch]:
    """The slots in unbroken stretches. One left from an earlier schedule stands alone."""
    start = 0
    for end, slot in enumerate(slots, 1):
        pair = list(islice(timetable.slots(slot - TICK), 2)) if timetable else None
        if end == len(slots) or pair != [slot, slots[end]]:
            yield Stretch(slots[start], slot, end - start)
            start = end


def plan_catch_up(
    job: Job,
    timetable: Timetable,
    first: float,
    newest: float,
    on_time: bool,
    behind: bool,
    now: float,
) -> CatchUpPlan:
    """`behind` says that earlier slots are still being caught up, so new ones must queue."""
    oldest_wanted = now - job.catch_up_within if job.catch_up_within is not None else first
    if job.catch_up == "all" and (behind or first < newest or not on_time):
        after = max(first, min(oldest_wanted, newest) if on_time else oldest_wanted) - TICK
        backlog = tuple(timetable.newest(after, newest, MAX_BACKLOG))
        return CatchUpPlan(
            stretch(timetable, first, backlog[0] - TICK if backlog else newest), backlog
        )
    if on_time or (job.catch_up == "last" and newest >= oldest_wanted):
        missed = None if first == newest else stretch(timetable, first, newest - TICK)
        return CatchUpPlan(missed, start="schedule" if on_time else "catch_up")
    return CatchUpPlan(stretch(timetable, first, newest))
