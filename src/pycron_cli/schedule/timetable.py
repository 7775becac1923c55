"""The slots of a job: `schedule`, `calendar`, `every` or `at`, within its date limits.

Every range here is `(after, until]`.
"""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from pycron_cli.schedule.cron import EVERY_YEAR, Cron
from pycron_cli.schedule.limits import NO_LIMITS, TICK, Limits
from pycron_cli.schedule.spans import format_span
from pycron_cli.schedule.zone import DAY, END_OF_TIME, Zone

_FEW = 16


class Timetable(Struct, frozen=True, gc=False, tag=True):
    """Slots that depend on the time alone."""

    zone: Zone
    limits: Limits

    @property
    def text(self) -> str:
        """As a jobfile spells it."""
        raise NotImplementedError

    @property
    def fixed_time(self) -> bool:
        raise NotImplementedError

    @property
    def wall_times(self) -> object:
        """Its slots by the wall clock, if it has each at a fixed wall time. Else None."""
        return None

    @property
    def is_endless(self) -> bool:
        """Whether it is plain, without a search, that its slots never run out."""
        return False

    def identity(self) -> object:
        """Equal, and alike in `repr`, for two spellings of the same slots."""
        raise NotImplementedError

    def _next(self, after: float) -> float | None:
        raise NotImplementedError

    def _count(self, after: float, until: float) -> int:
        raise NotImplementedError

    def next_after(self, after: float) -> float | None:
        if self.limits is NO_LIMITS:
            return self._next(after)
        while (slot := self._next(after)) is not None:
            allowed = self.limits.next_allowed(slot, self.zone)
            if allowed is None or allowed == slot:
                return allowed
            after = allowed - TICK
        return None

    def slots(self, after: float, until: float = math.inf) -> Iterator[float]:
        while (slot := self.next_after(after)) is not None and slot <= until:
            yield slot
            after = slot

    def count(self, after: float, until: float) -> int:
        """How many slots there are, without visiting each of a long downtime's."""
        few = sum(1 for _ in islice(self.slots(after, until), _FEW))
        if few < _FEW:
            return few
        return sum(self._count(*window) for window in self.limits.windows(after, until, self.zone))

    def latest(self, after: float, until: float) -> float | None:
        found = self.next_after(after)
        if found is None or found > until:
            return None
        end = until
        while (following := self.next_after(found)) is not None and following <= until:
            middle = (following + end) / 2
            beyond = self.next_after(middle)
            found, end = (following, middle) if beyond is None or beyond > until else (beyond, end)
        return found

    def newest(self, after: float, until: float, most: int) -> list[float]:
        """The last `most` slots, oldest first."""
        last = self.latest(after, until)
        if last is None:
            return []
        reach = 1.0
        while last - reach > after and self.count(last - reach, last) < most:
            reach *= 2
        return list(deque(self.slots(max(after, last - reach), last), most))


class Every(Timetable, frozen=True):
    """A fixed rate, counted from the Unix epoch."""

    milliseconds: int

    @property
    def text(self) -> str:
        return f"every {format_span(self.milliseconds / 1000)}"

    @property
    def fixed_time(self) -> bool:
        return False

    def identity(self) -> object:
        return self.milliseconds

    def _next(self, after: float) -> float | None:
        slot = (self._index(after) + 1) * self.milliseconds / 1000
        return slot if slot <= END_OF_TIME else None

    def _count(self, after: float, until: float) -> int:
        return self._index(until) - self._index(after)

    def _index(self, instant: float) -> int:
        """Of the last slot up to `instant`. Rounds first, as a slot's float may fall short."""
        index = round(instant * 1000) // self.milliseconds
        return index if index * self.milliseconds / 1000 <= instant else index - 1


class At(Timetable, frozen=True):
    """A list of instants."""

    instants: tuple[float, ...]  # sorted
    walls: tuple[float, ...] = ()  # those given without an offset, which DST may have moved

    @property
    def text(self) -> str:
        first = f"at {self.zone.local(self.instants[0]):%Y-%m-%d %H:%M:%S}".removesuffix(":00")
        return first + (f" and {len(self.instants) - 1} more" if len(self.instants) > 1 else "")

    @property
    def fixed_time(self) -> bool:
        return True

    @property
    def wall_times(self) -> object:
        return self.walls if len(self.walls) >= len(self.instants) else None

    def identity(self) -> object:
        return self.instants

    def _next(self, after: float) -> float | None:
        index = bisect_right(self.instants, after)
        return self.instants[index] if index < len(self.instants) else None

    def _count(self, after: float, until: float) -> int:
        return bisect_right(self.instants, until) - bisect_right(self.instants, after)


class Calendar(Timetable, frozen=True):
    """The union of some cron or calendar expressions."""

    crons: tuple[Cron, ...]

    @property
    def text(self) -> str:
        return "; ".join(cron.text for cron in self.crons)

    @property
    def fixed_time(self) -> bool:
        return any(cron.fixed_time for cron in self.crons)

    @property
    def wall_times(self) -> object:
        return self.crons if all(cron.fixed_time for cron in self.crons) else None

    @property
    def is_endless(self) -> bool:
        return self.limits is NO_LIMITS and self.crons[0].years == EVERY_YEAR

    def identity(self) -> object:
        return self.zone.name, sorted(cron.identity() for cron in self.crons)

    def _next(self, after: float) -> float | None:
        best = None
        for cron in self.crons:
            slot = _next_slot(cron, self.zone, math.floor(after))
            if slot is not None and (best is None or slot < best):
                best = slot
        return best

    def _count(self, after: float, until: float) -> int:
        total = 0
        for shift in self.zone.shifts(after - DAY, until):
            # Only from a shift to the end of any repeat do slots and wall times differ.
            start = max(after, shift.at - 1)
            end = max(start, min(until, shift.at + max(-shift.size, 0)))
            total += self._count_steady(after, start) + sum(1 for _ in self.slots(start, end))
            after = end
        return total + self._count_steady(after, until)

    def _count_steady(self, after: float, until: float) -> int:
        offset = self.zone.offset(until)
        start, end = math.floor(after) + 1 + offset, math.floor(until) + 1 + offset
        total = 0
        for day in range(start // DAY, (end - 1) // DAY + 1):
            seconds = 0
            for cron in self.crons:
                if cron.next_day(day) == day:
                    seconds |= cron.seconds_of_day()
            seconds &= (1 << min(end - day * DAY, DAY)) - 1
            total += (seconds >> max(start - day * DAY, 0)).bit_count()
        return total


@lru_cache(maxsize=512)  # jobs share schedules, and a success asks again what its slot asked
def _next_slot(cron: Cron, zone: Zone, after: int) -> float | None:
    """Search the wall clock, and start again from each shift that comes before the match."""
    start = after + 1
    offset = zone.offset(after)
    while True:
        wall = cron.next_wall(start + offset)
        # With no match left, one may still come round again when the clocks go back.
        slot = start + DAY if wall is None else wall - offset
        shift = zone.next_shift(after, slot)
        if shift:
            if cron.fixed_time and wall is not None and wall < shift.at + shift.after:
                return float(shift.at)
            after = start = shift.at
            offset = shift.after
        elif wall is None:
            return None
        elif cron.fixed_time and (repeat_end := _end_of_repeat(zone, slot)):
            after, start = slot, repeat_end
        else:
            return float(slot)


def _end_of_repeat(zone: Zone, instant: int) -> int | None:
    shift = zone.next_shift(instant - DAY, instant)
    return shift.at - shift.size if shift and instant < shift.at - shift.size else None
