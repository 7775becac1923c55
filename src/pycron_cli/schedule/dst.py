"""What a change of the clocks does to a slot, in words."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pycron_cli.schedule.limits import TICK
from pycron_cli.schedule.spans import format_span
from pycron_cli.schedule.timetable import At, Calendar, Timetable
from pycron_cli.schedule.zone import DAY, Shift, wall_datetime


class Effect(NamedTuple):
    """What one change of the clocks does to a job's slots."""

    kind: Literal["moved", "skipped", "once", "twice"]
    at: float  # the shift, or for a repeated time its first pass
    wall: float  # the first scheduled wall time that it touches
    words: str


def effects(timetable: Timetable, after: float, until: float) -> Iterator[Effect]:
    """What the shifts in `(after, until]` do to the timetable."""
    for shift in timetable.zone.shifts(after, until):
        if timetable.limits.next_allowed(shift.at, timetable.zone) == shift.at:
            yield from _effects_of(timetable, shift)


def note_on(timetable: Timetable, slot: float) -> str:
    """What to say beside one slot; usually nothing."""
    for shift in timetable.zone.shifts(slot - 2 * DAY, slot + DAY):
        for effect in _effects_of(timetable, shift):
            if effect.kind == "moved" and slot == shift.at:
                return effect.words
            if effect.kind == "skipped" and slot == timetable.next_after(shift.at - TICK):
                return effect.words
            if shift.at + shift.size <= slot < shift.at - shift.size:
                time = _clock(slot + timetable.zone.offset(slot))
                return _repeat_words(time, effect.kind, "first" if slot < shift.at else "second")
    return ""


def _effects_of(timetable: Timetable, shift: Shift) -> Iterator[Effect]:
    start, end = sorted((shift.at + shift.before, shift.at + shift.after))
    for wall, fixed in _first_walls(timetable, start):
        if wall >= end:
            continue
        time = _clock(wall)
        if shift.size < 0:
            kind: Literal["once", "twice"] = "once" if fixed else "twice"
            yield Effect(kind, wall - shift.before, wall, _repeat_words(time, kind, ""))
        elif fixed:
            words = f"clocks skip {time}, so it runs at {_clock(end)}"
            yield Effect("moved", shift.at, wall, words)
        else:
            words = f"clocks skip {format_span(shift.size)} from {_clock(start)}, and its slots too"
            yield Effect("skipped", shift.at, wall, words)


def _first_walls(timetable: Timetable, start: int) -> list[tuple[float, bool]]:
    if isinstance(timetable, At):
        return [(wall, True) for wall in timetable.walls if wall >= start][:1]
    if isinstance(timetable, Calendar):
        walls = [(cron.next_wall(start), cron.fixed_time) for cron in timetable.crons]
        return [(wall, fixed) for wall, fixed in walls if wall is not None]
    return []


def _repeat_words(time: str, kind: str, which: str) -> str:
    if kind == "once" and which != "second":
        return f"{time} comes twice, and it runs only the first time"
    return f"{time} comes twice" + (
        f": this is the {which}" if which else ", and it runs both times"
    )


def _clock(wall: float) -> str:
    moment = wall_datetime(wall)
    return f"{moment:%H:%M:%S}" if moment.second else f"{moment:%H:%M}"
