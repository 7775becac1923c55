"""systemd's calendar syntax, read into the same `Cron` that a cron expression gives."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from pycron_cli.schedule.cron import EVERY_DAY, EVERY_WEEKDAY, EVERY_YEAR, FIRST_YEAR, Cron, Days
from pycron_cli.schedule.errors import InvalidValueError, did_you_mean
from pycron_cli.schedule.grammar import (
    DAY_OF_MONTH,
    DAY_OF_WEEK,
    HOUR,
    MINUTE,
    MONTH,
    SECOND,
    YEAR,
    Field,
    check_length,
    field_value,
    if_it_comes,
)
from pycron_cli.schedule.zone import UTC_ZONE, Zone, zone_named

_SHORTHANDS = {
    "minutely": "*:*",
    "hourly": "*:00",
    "daily": "00:00",
    "weekly": "mon",
    "monthly": "*-01",
    "quarterly": "01,04,07,10-01",
    "semiannually": "01,07-01",
    "semi-annually": "01,07-01",
    "biannually": "01,07-01",
    "bi-annually": "01,07-01",
    "yearly": "01-01",
    "annually": "01-01",
}
_FROM_END = DAY_OF_MONTH._replace(name="day from the month's end", high=28)
_FORM = re.compile(
    r"(?:(?P<weekdays>[a-z][a-z,.-]*) )?"
    r"(?:(?:(?P<year>[^ :~-]+)-)?(?P<month>[^ :~-]+)(?P<mark>[~-])(?P<day>[^ :~-]+) )?"
    r"(?:(?P<hour>[^ :]+):(?P<minute>[^ :]+)(?::(?P<second>[^ :]+))? )?"
)
_TERM = re.compile(r"([0-9]{1,9})(?:\.\.([0-9]{1,9}))?(?:/([0-9]{1,9}))?")
_FRACTION = re.compile(r"(?<=[0-9])\.([0-9]+)")
_EXAMPLE = 'write weekdays, a date and a time, or some of them, as in "Mon..Fri *-*-* 09:00"'


class CalendarEvent(NamedTuple):
    """One calendar expression, and the zone that it ends with, if any."""

    cron: Cron
    zone: Zone | None


def parse_calendar(text: str) -> CalendarEvent:
    check_length(text)
    words = text.split()
    spelling = " ".join(words)
    zone = zone_named(words.pop()) if len(words) > 1 and words[-1][0].isalpha() else None
    rest = " ".join(words).lower()
    if re.fullmatch("@[0-9]{1,10}", rest):
        rest, zone = f"{datetime.fromtimestamp(int(rest[1:]), UTC):%F %T}", UTC_ZONE
    form = _FORM.fullmatch(_SHORTHANDS.get(rest, rest) + " ")
    if not form:
        is_cron = len(words) >= 5 or rest.startswith("@")
        fix = "a cron expression goes under schedule" if is_cron else _EXAMPLE
        raise InvalidValueError(f'"{spelling[:60]}" is not a calendar expression', fix)
    hour, minute, year = form["hour"] or "0", form["minute"] or "0", form["year"] or "*"
    cron = Cron(
        spelling,
        _field(SECOND, _whole_seconds(form["second"] or "0")),
        _field(MINUTE, minute),
        _field(HOUR, hour),
        _days(form["day"] or "*", form["mark"] == "~", form["weekdays"]),
        _field(MONTH, form["month"] or "*"),
        EVERY_YEAR if year == "*" else _field(YEAR, year) >> FIRST_YEAR,
        fixed_time="*" not in (hour, minute),
    )
    return CalendarEvent(if_it_comes(cron, '"*-*~01" is a month\'s last day'), zone)


def _whole_seconds(text: str) -> str:
    if any(map(int, _FRACTION.findall(text))):
        fix = 'use whole seconds, or a rate such as every = "500ms"'
        raise InvalidValueError("a calendar's slots cannot fall on a fraction of a second", fix)
    return _FRACTION.sub("", text)


def _days(day: str, from_end: bool, weekdays: str | None) -> Days:
    of_week = _weekdays(weekdays) if weekdays else EVERY_WEEKDAY
    if day == "*":
        return Days(EVERY_DAY, of_week, either=False)
    if from_end:
        return Days(0, of_week, either=False, from_end=_field(_FROM_END, day))
    return Days(_field(DAY_OF_MONTH, day), of_week, either=False)


def _weekdays(text: str) -> int:
    days: list[int] = []
    for term in text.removesuffix(",").split(","):
        ends = [_weekday(name) for name in re.split(r"\.\.|-", term, maxsplit=1)]
        if ends[0] > ends[-1]:
            fix = "a week runs from Mon to Sun: split the range in two"
            raise InvalidValueError(f'the range "{term}" runs backward', fix)
        days += range(ends[0], ends[-1] + 1)
    return _bits(day % 7 for day in days)


def _weekday(name: str) -> int:
    try:
        return field_value(DAY_OF_WEEK, name) or 7
    except InvalidValueError:
        fix = did_you_mean(name, [*DAY_OF_WEEK.names, *_SHORTHANDS], _EXAMPLE)
        raise InvalidValueError(f'"{name[:40]}" is not a day of the week', fix) from None


def _field(field: Field, text: str) -> int:
    if text == "*":
        return _bits(range(field.low, field.high + 1))
    return _bits(value for term in text.split(",") for value in _values(field, term))


def _values(field: Field, term: str) -> range:
    match = _TERM.fullmatch(term)
    if not match:
        fix = "write *, 5, 1..5, 1,3 or 0/15"
        raise InvalidValueError(f'{field.name} "{term[:40]}" is not a value, range or step', fix)
    first, step = _number(field, match[1]), int(match[3] or 1)
    if step == 0:
        raise InvalidValueError(f"{field.name} has a step of 0", "use a step of 1 or more")
    if match[2]:
        if first > (last := _number(field, match[2])):
            fix = "split it in two, or list the values"
            raise InvalidValueError(f'{field.name} range "{term}" runs backward', fix)
        return range(first, last + 1, step)
    if not match[3]:
        return range(first, first + 1)
    values = range(first, 0, -step) if field is _FROM_END else range(first, field.high + 1, step)
    if len(values) < 2:
        fix = f'for that interval, write every = "{step}{field.unit}"' if field.unit else ""
        raise InvalidValueError(f'{field.name} "{term}" never repeats within its field', fix)
    return values


def _number(field: Field, digits: str) -> int:
    value = int(digits)
    if field is YEAR and value < 100:
        value += 2000 if value < 70 else 1900
    return field_value(field, str(value))


def _bits(values: Iterable[int]) -> int:
    return sum(1 << value for value in set(values))
