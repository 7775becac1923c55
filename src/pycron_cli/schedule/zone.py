"""Time zones as arithmetic.

An *instant* is seconds since the Unix epoch. A *wall* time is what a zone's clocks show, counted
the same way. Aware datetimes are kept out of comparisons, as they ignore `fold`.
"""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pycron_cli.schedule.errors import InvalidValueError, closest

DAY = 86400
UNNAMED = "local time"  # a zone from a copied /etc/localtime, which does not say its name
END_OF_TIME = 253_370_764_800.0  # the start of 9999, safely inside what datetime can hold

_EPOCH = datetime(1970, 1, 1)
_BLOCK = 32 * DAY


def wall_of(moment: datetime) -> float:
    return (moment - _EPOCH).total_seconds()


def wall_datetime(wall: float) -> datetime:
    return _EPOCH + timedelta(seconds=wall)


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH.toordinal()


class Shift(NamedTuple):
    """A change of a zone's offset from UTC."""

    at: int
    before: int
    after: int

    @property
    def size(self) -> int:
        """Positive when the clocks go forward."""
        return self.after - self.before


class Zone:
    """A zone's offsets from UTC, and the instants at which they change."""

    def __init__(self, name: str, rules: tzinfo) -> None:
        self.name = name
        self.rules = rules
        self._blocks: dict[int, tuple[int, tuple[Shift, ...]]] = {}
        self._quiet_until: dict[int, int] = {}  # the blocks between the two have no shift

    def __repr__(self) -> str:
        return f"Zone({self.name!r})"

    def local(self, instant: float) -> datetime:
        return datetime.fromtimestamp(instant, self.rules)

    def iso(self, instant: float) -> str:
        return self.local(instant).isoformat("T", "milliseconds" if instant % 1 else "seconds")

    def offset(self, instant: float) -> int:
        offset, shifts = self._block(int(instant // _BLOCK))
        for shift in shifts:
            if shift.at <= instant:
                offset = shift.after
        return offset

    def day_at(self, instant: float) -> int:
        return int((instant + self.offset(instant)) // DAY)

    def shifts(self, after: float, until: float) -> Iterator[Shift]:
        while shift := self.next_shift(after, until):
            yield shift
            after = shift.at

    def next_shift(self, after: float, until: float) -> Shift | None:
        """The first in `(after, until]`."""
        index, last = int(after // _BLOCK), until // _BLOCK
        for shift in self._block(index)[1]:
            if shift.at > after:
                return shift if shift.at <= until else None
        later = self._quiet_until.get(index, index + 1)
        while later <= last:
            if shifts := self._block(later)[1]:
                return shifts[0] if shifts[0].at <= until else None
            later = self._quiet_until[index] = later + 1
        return None

    def first_instant(self, wall: float) -> float:
        """When the clocks first show `wall`; for a time that they skip, when the gap ends."""
        offset = self.offset(wall - 2 * DAY)
        for shift in self.shifts(wall - 2 * DAY, wall + 2 * DAY):
            if wall < shift.at + shift.before:
                break
            if wall < shift.at + shift.after:
                return float(shift.at)
            offset = shift.after
        return float(wall - offset)

    def instant(self, moment: datetime) -> float:
        """The instant of a date-time, which is in this zone unless it has an offset."""
        return moment.timestamp() if moment.tzinfo else self.first_instant(wall_of(moment))

    def _block(self, index: int) -> tuple[int, tuple[Shift, ...]]:
        """zoneinfo does not list its transitions, so probe each day once and remember them."""
        block = self._blocks.get(index)
        if block is None:
            days = range(index * _BLOCK - 1, (index + 1) * _BLOCK, DAY)
            offsets = [self._probe(day) for day in days]
            shifts = tuple(
                self._find_shift(day, day + DAY)
                for day, today, tomorrow in zip(days, offsets, offsets[1:], strict=False)
                if today != tomorrow
            )
            block = self._blocks[index] = (offsets[0], shifts)
        return block

    def _find_shift(self, early: int, late: int) -> Shift:
        before = self._probe(early)
        while late - early > 1:
            middle = (early + late) // 2
            early, late = (middle, late) if self._probe(middle) == before else (early, middle)
        return Shift(late, before, self._probe(late))

    def _probe(self, instant: int) -> int:
        return int((self.local(instant).utcoffset() or timedelta()).total_seconds())


UTC_ZONE = Zone("UTC", UTC)


@cache
def zone_named(name: str) -> Zone:
    """The IANA zone of that name, in any letter case."""
    if name.strip().upper() == "UTC":
        return UTC_ZONE
    try:
        return Zone(name, ZoneInfo(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        spelling = _spellings().get(name.strip().lower().replace(" ", "_"))
    if spelling is None or spelling == name:
        raise InvalidValueError("not a known time zone", _zone_hint(name[:100].strip().lower()))
    return zone_named(spelling)


@cache
def _spellings() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


@cache
def _zone_hint(wanted: str) -> str:
    names = _spellings()
    by_city = [name for name in sorted(names) if name.endswith("/" + wanted.replace(" ", "_"))]
    close = by_city[0] if by_city else closest(wanted, names, 0.8)
    if close:
        return f'did you mean "{names[close]}"?'
    return 'use an IANA name, such as "Europe/Berlin" or "UTC"'
