"""Readers for dates, date-times and `except_dates`."""

import re
from datetime import date, datetime
from typing import Any

from pycron_cli.jobfile.values import one_or_more, takes, wrong_kind
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.limits import Limits, month_and_day
from pycron_cli.schedule.zone import day_number

_YEARLY = re.compile(r"\s*[0-9]{1,2}-[0-9]{1,2}\s*")
_LEAP_YEAR = day_number(date(2000, 1, 1))
_MOST_DAYS = 10_000


def moment(value: Any) -> datetime | date:
    """A date or a date-time, in TOML's own form or as text."""
    example = "2027-03-01T09:00:00 or 2027-03-01"
    if isinstance(value, str):
        spelt = " ".join(value.upper().split())
        try:
            value = (date if len(spelt) <= 10 else datetime).fromisoformat(spelt)
        except ValueError:
            raise InvalidValueError(
                f'"{value[:40]}" is not an ISO 8601 date', f"write {example}"
            ) from None
    if not isinstance(value, date):
        raise wrong_kind(value, "a date or date-time", example)
    if not 1970 <= value.year <= 9000:
        raise InvalidValueError(f"the year {value.year} is out of range", "use 1970 to 9000")
    return value


def day(value: Any) -> date:
    found = moment(value)
    if isinstance(found, datetime):
        raise InvalidValueError("expected a date, without a time", f"write {found:%Y-%m-%d}")
    return found


@takes(one_or_more())
def excepted_dates(value: Any) -> Limits:
    days: set[int] = set()
    yearly: set[int] = set()
    for item in value if isinstance(value, list) else [value]:
        ends = item.split("..", 1) if isinstance(item, str) else [item]
        if all(isinstance(end, str) and _YEARLY.fullmatch(end) for end in ends):
            first, last = (_leap_day(ends[index]) for index in (0, -1))
            span = (last - first) % 366  # it may run over New Year
            yearly |= {month_and_day(_LEAP_YEAR + (first + n) % 366) for n in range(span + 1)}
            continue
        first, last = (day_number(day(ends[index])) for index in (0, -1))
        if last < first:
            raise InvalidValueError("a range ends before it begins", "put the earlier date first")
        if len(days) + last - first > _MOST_DAYS:
            fix = "use not_before and not_after for long spans"
            raise InvalidValueError(f"is past the limit of {_MOST_DAYS:,} days", fix)
        days.update(range(first, last + 1))
    if len(yearly) == 366:
        raise InvalidValueError("leaves no day of the year", "use enabled = false")
    return Limits(except_days=frozenset(days), except_yearly=frozenset(yearly))


def _leap_day(spelt: str) -> int:
    """How many days after New Year that is, in a leap year."""
    month, day_of_month = map(int, spelt.split("-"))
    try:
        return day_number(date(2000, month, day_of_month)) - _LEAP_YEAR
    except ValueError:
        raise InvalidValueError(f'"{spelt}" is no month and day', 'write "12-25"') from None
