"""Cron text to `Cron`, or to an `InvalidValueError` that names the field and the cause."""

import re
from functools import lru_cache
from typing import NamedTuple

from pycron_cli.schedule.cron import (
    EVERY_YEAR,
    FIRST_YEAR,
    LAST,
    LAST_YEAR,
    Cron,
    Days,
    matching_days,
    members,
)
from pycron_cli.schedule.errors import InvalidValueError, NeverError, did_you_mean

MAX_LENGTH = 1000
REBOOT = "@reboot"
MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
DAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")


class Field(NamedTuple):
    """One field of a cron expression, and the values that it takes."""

    name: str
    low: int
    high: int
    column: int  # in croniter's order
    unit: str = ""  # of `every`, where one exists
    names: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self.high - self.low + 1


SECOND = Field("second", 0, 59, 5, "s")
MINUTE = Field("minute", 0, 59, 0, "m")
HOUR = Field("hour", 0, 23, 1, "h")
DAY_OF_MONTH = Field("day of month", 1, 31, 2, "d")
MONTH = Field("month", 1, 12, 3, names=MONTH_NAMES)
DAY_OF_WEEK = Field("day of week", 0, 6, 4, names=DAY_NAMES)
YEAR = Field("year", FIRST_YEAR, LAST_YEAR, 6)
FIELDS = (SECOND, MINUTE, HOUR, DAY_OF_MONTH, MONTH, DAY_OF_WEEK, YEAR)

_TERM = re.compile(r"(?:\*|(?P<first>[0-9a-z]+)(?:-(?P<last>[0-9a-z]+))?)(?:/(?P<step>[0-9]+))?")
_NEAR = re.compile(r"([0-9]+)w")
_NTH = re.compile(r"([0-9a-z]+)#([0-9]+)|([0-7]|(?:sun|mon|tue|wed|thu|fri|sat)(?:[a-z]*day)?)l")


def check_length(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise InvalidValueError(
            f"longer than the limit of {MAX_LENGTH:,} characters", "use a list of schedules"
        )


def split_fields(text: str) -> list[str]:
    """The expression as seven lower-case fields, seconds first."""
    check_length(text)
    text = text.strip().lower()
    if text.startswith("@"):
        if text not in MACROS:
            raise InvalidValueError(f'"{text}" is not a schedule', _macro_hint(text))
        text = MACROS[text]
    fields = text.split()
    if not 5 <= len(fields) <= 7:
        fix = 'write minute, hour, day of month, month and day of week, as in "30 2 * * *"'
        raise InvalidValueError(
            f"a cron expression has 5 to 7 fields, and this has {len(fields)}", fix
        )
    return ["0", *fields, "*"] if len(fields) == 5 else [*fields, "*"][:7]


def _macro_hint(text: str) -> str:
    if text.startswith("@every "):
        return f'write every = "{text.split(maxsplit=1)[1]}"'
    if text == REBOOT:
        return "it runs once per boot, so it has no times"
    return did_you_mean(text, [*MACROS, REBOOT], f"use one of {', '.join(MACROS)}, {REBOOT}")


def parse_cron(text: str) -> Cron:
    second, minute, hour, day, month, weekday, year = split_fields(text)
    cron = Cron(
        " ".join(text.split()),
        field_bits(SECOND, second),
        field_bits(MINUTE, minute),
        field_bits(HOUR, hour),
        _days(day, weekday),
        field_bits(MONTH, month),
        _years(year),
        fixed_time=minute[0] != "*" and hour[0] != "*",
    )
    return if_it_comes(cron, '"L" is a month\'s last day')


def if_it_comes(cron: Cron, hint: str) -> Cron:
    if not _ever_comes(cron.days, cron.months) or (
        cron.years != EVERY_YEAR and cron.next_day(0) is None
    ):
        raise NeverError("that date never comes", f"check the day and month; {hint}")
    return cron


@lru_cache(maxsize=4096)
def _ever_comes(days: Days, months: int) -> bool:
    lengths = {2: (28, 29), 4: (30,), 6: (30,), 9: (30,), 11: (30,)}
    return any(
        matching_days(days, first_weekday, length)
        for month in members(months)
        for length in lengths.get(month, (31,))
        for first_weekday in range(7)
    )


@lru_cache(maxsize=256)
def _years(text: str) -> int:
    return EVERY_YEAR if text == "*" else field_bits(YEAR, text) >> FIRST_YEAR


@lru_cache(maxsize=4096)
def _days(of_month: str, of_week: str) -> Days:
    of_month, of_week = ("*" if text == "?" else text for text in (of_month, of_week))
    dates, weekdays = of_month.split(","), of_week.split(",")
    near = {term: match for term in dates if (match := _NEAR.fullmatch(term))}
    nth = {term: match for term in weekdays if (match := _NTH.fullmatch(term))}
    return Days(
        _union(DAY_OF_MONTH, [term for term in dates if term not in ("l", "lw", *near)]),
        _union(DAY_OF_WEEK, [term for term in weekdays if term not in nth]),
        either=not of_month.startswith("*") and not of_week.startswith("*"),
        last_day="l" in dates,
        last_weekday="lw" in dates,
        weekdays_near=tuple(
            sorted({field_value(DAY_OF_MONTH, match[1]) for match in near.values()})
        ),
        nth_of_week=tuple(sorted({_nth_of_week(match) for match in nth.values()})),
    )


def _nth_of_week(match: re.Match[str]) -> tuple[int, int]:
    nth = LAST if match[3] else int(match[2])
    if nth != LAST and not 1 <= nth <= 5:
        raise InvalidValueError(
            f'day of week "{match[0]}" counts outside 1-5', "5#3 is the third Friday"
        )
    return field_value(DAY_OF_WEEK, match[1] or match[3]) % 7, nth


@lru_cache(maxsize=8192)
def field_bits(field: Field, text: str) -> int:
    """The values that a field's plain terms (numbers, names, ranges and steps) match."""
    return _union(field, text.split(","))


def _union(field: Field, terms: list[str]) -> int:
    return sum(1 << value for value in {value for term in terms for value in _expand(field, term)})


def _expand(field: Field, term: str) -> list[int] | range:
    first, last, step = _bounds(field, term)
    if first == last:
        return [first % 7 if field is DAY_OF_WEEK else first]
    # croniter's years end in 2099, and a bare `*` is not worth its import.
    if field is YEAR or term == "*":
        return range(first, last + 1, step)
    from croniter import croniter

    columns = ["*"] * 6
    columns[field.column] = f"{first}-{last}/{step}"
    values = croniter.expand(" ".join(columns))[0][field.column]
    return range(field.low, field.high + 1) if values == ["*"] else [int(value) for value in values]


def _bounds(field: Field, term: str) -> tuple[int, int, int]:
    match = _TERM.fullmatch(term)
    if not match:
        what = f'"{term}" is not a value, range or step' if term else "has an empty list item"
        raise InvalidValueError(f"{field.name} {what}", "write *, 5, 1-5, 1,3 or */2")
    step = _step(field, match["step"])
    if not match["first"]:
        return field.low, field.high, step
    first = field_value(field, match["first"])
    if not match["last"]:
        first = first % 7 if field is DAY_OF_WEEK else first
        return first, field.high if match["step"] else first, step
    last = field_value(field, match["last"])
    if field is DAY_OF_WEEK and first != last:  # Sunday is 0 at the start of a range, 7 at its end
        first, last = first % 7, last or (7 if first < 7 else 0)
    if first > last and (match["step"] or field is YEAR):
        fix = (
            "put the earlier year first" if field is YEAR else "split it in two, or list the values"
        )
        raise InvalidValueError(f'{field.name} range "{term}" runs backward', fix)
    return first, last, step


def _step(field: Field, digits: str | None) -> int:
    step = int(digits or 1)
    if step == 0:
        raise InvalidValueError(f"{field.name} has a step of 0", "use a step of 1 or more")
    if step > field.size:
        fix = f'for that interval, write every = "{step}{field.unit}"' if field.unit else ""
        cause = f"step {step} is wider than the {field.name} field, which has {field.size} values"
        raise InvalidValueError(cause, fix or "list the values instead")
    return step


def field_value(field: Field, text: str) -> int:
    high = 7 if field is DAY_OF_WEEK else field.high
    if text.isdigit():
        if not field.low <= int(text) <= high:
            raise InvalidValueError(
                f"{field.name} {text} is out of range", f"use {field.low}-{high}"
            )
        return int(text)
    for number, name in enumerate(field.names, field.low):
        if text in (name.lower(), name[:3].lower()):
            return number
    fix = did_you_mean(text, field.names, f"use {field.low}-{high}")
    raise InvalidValueError(
        f'{field.name} "{text}" is not a number{" or a name" if field.names else ""}', fix
    )
