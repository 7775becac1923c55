"""A parsed cron expression, and the search for the next wall time that it matches.

Fields are bit sets: bit 5 of `minutes` is set when the expression matches minute 5.
"""

from collections.abc import Iterator
from datetime import MAXYEAR, date
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import astuple

from pycron_cli.schedule.zone import DAY, day_number

FIRST_YEAR, LAST_YEAR = 1970, 2199
EVERY_YEAR = -1  # all bits set, without end
EVERY_DAY = (1 << 32) - 2
EVERY_WEEKDAY = (1 << 7) - 1
LAST = -1  # the `L` of `5L`, as an ordinal

_SUNDAY, _SATURDAY = 0, 6
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def _first_from(bits: int, start: int) -> int | None:
    rest = bits >> start
    return start + (rest & -rest).bit_length() - 1 if rest else None


class Days(Struct, frozen=True, gc=False, cache_hash=True, omit_defaults=True):
    """The two day fields together."""

    of_month: int
    of_week: int
    either: bool  # neither field starts with `*`, so a day need only match one
    last_day: bool = False
    last_weekday: bool = False
    weekdays_near: tuple[int, ...] = ()
    nth_of_week: tuple[tuple[int, int], ...] = ()  # (day of week, 1 to 5 or LAST)
    from_end: int = 0  # systemd's `~`: bit 1 is the month's last day

    def identity(self) -> tuple[object, ...]:
        """It is stored as a checksum, so `from_end`, which came later, counts only when set."""
        return astuple(self) if self.from_end else astuple(self)[:-1]


@lru_cache(maxsize=4096)
def matching_days(days: Days, first_weekday: int, length: int) -> int:
    """The days that match in a month of that shape."""
    by_date = days.of_month | days.last_day << length
    by_date |= sum(1 << length + 1 - back for back in members(days.from_end))
    for day in days.weekdays_near + (length,) * days.last_weekday:
        if day <= length:
            by_date |= 1 << _weekday_near(day, first_weekday, length)

    def dates_of(weekday: int) -> range:
        return range(1 + (weekday - first_weekday) % 7, length + 1, 7)

    by_week = sum(1 << day for weekday in members(days.of_week) for day in dates_of(weekday))
    for weekday, nth in days.nth_of_week:
        dates = dates_of(weekday)
        if nth <= len(dates):
            by_week |= 1 << dates[-1 if nth == LAST else nth - 1]
    whole_month = (2 << length) - 2
    return whole_month & (by_date | by_week if days.either else by_date & by_week)


def _weekday_near(day: int, first_weekday: int, length: int) -> int:
    weekday = (first_weekday + day - 1) % 7
    if weekday == _SATURDAY:
        return day - 1 if day > 1 else day + 2
    if weekday == _SUNDAY:
        return day + 1 if day < length else day - 2
    return day


@lru_cache(maxsize=4096)
def month_shape(year: int, month: int) -> tuple[int, int, int]:
    """The month's first day number, that day's day of week, and its length."""
    first = day_number(date(year, month, 1))
    following = day_number(date(year + month // 12, month % 12 + 1, 1))
    return first, (first + 4) % 7, following - first


class Cron(Struct, frozen=True, gc=False):
    """One cron or calendar expression."""

    text: str
    seconds: int
    minutes: int
    hours: int
    days: Days
    months: int
    years: int  # counted from FIRST_YEAR
    fixed_time: bool

    def identity(self) -> tuple[object, ...]:
        """Everything but the spelling."""
        times = (self.seconds, self.minutes, self.hours, self.fixed_time)
        return *times, self.days.identity(), self.months, self.years

    def next_wall(self, earliest: int) -> int | None:
        """The first matching wall time from `earliest` on."""
        today, second = divmod(max(earliest, 0), DAY)
        day = self.next_day(today)
        if day == today:
            time = self._next_time(second)
            if time is not None:
                return today * DAY + time
            day = self.next_day(today + 1)
        return None if day is None else day * DAY + (self._next_time(0) or 0)

    def next_day(self, earliest: int) -> int | None:
        start = date.fromordinal(earliest + _EPOCH_ORDINAL)
        year, month, day = start.year, start.month, start.day
        while year < MAXYEAR and (years := self.years >> max(year - FIRST_YEAR, 0)):
            found = _first_from(self.months, month)
            if found is None or not years & 1:
                year, month, day = year + 1, 1, 1
                continue
            first, weekday, length = month_shape(year, found)
            match = _first_from(
                matching_days(self.days, weekday, length), day if found == month else 1
            )
            if match is not None:
                return first + match - 1
            month, day = found + 1, 1
        return None

    def seconds_of_day(self) -> int:
        """A bit for each second of a matching day."""
        return _seconds_of_day(self.hours, self.minutes, self.seconds)

    def _next_time(self, earliest: int) -> int | None:
        hour, minute, second = earliest // 3600, earliest // 60 % 60, earliest % 60
        if self.hours >> hour & 1:
            found = _first_from(self.seconds, second) if self.minutes >> minute & 1 else None
            if found is not None:
                return earliest - second + found
            if (found := _first_from(self.minutes, minute + 1)) is not None:
                return hour * 3600 + found * 60 + _lowest(self.seconds)
        if (found := _first_from(self.hours, hour + 1)) is not None:
            return found * 3600 + _lowest(self.minutes) * 60 + _lowest(self.seconds)
        return None


def _lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


@lru_cache(maxsize=16)
def _seconds_of_day(hours: int, minutes: int, seconds: int) -> int:
    of_hour = sum(seconds << 60 * minute for minute in members(minutes))
    return sum(of_hour << 3600 * hour for hour in members(hours))
