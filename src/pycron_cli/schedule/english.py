"""A timetable in plain English, worked out from what it matches rather than how it is spelt."""

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

from pycron_cli.schedule.cron import (
    EVERY_DAY,
    EVERY_WEEKDAY,
    EVERY_YEAR,
    FIRST_YEAR,
    LAST,
    Cron,
    Days,
    members,
)
from pycron_cli.schedule.grammar import DAY_NAMES, HOUR, MINUTE, MONTH_NAMES, SECOND, Field
from pycron_cli.schedule.timetable import Calendar, Timetable

_MOST_TIMES_LISTED = 6
_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}


def describe(timetable: Timetable) -> str:
    if isinstance(timetable, Calendar):
        return "; and ".join(map(describe_cron, timetable.crons))
    return timetable.text


def describe_cron(cron: Cron) -> str:
    time = _time(cron)
    parts = [
        time,
        _days(cron.days) or ("every day" if time[:3] == "at " and time[3].isdigit() else ""),
    ]
    months = list(members(cron.months))
    if len(months) < 12:
        parts.append("in " + _runs(months, lambda month: MONTH_NAMES[month - 1]))
    if cron.years != EVERY_YEAR:
        parts.append("in " + _runs([FIRST_YEAR + year for year in members(cron.years)]))
    return ", ".join(filter(None, parts))


def _time(cron: Cron) -> str:
    seconds, minutes, hours = (list(members(b)) for b in (cron.seconds, cron.minutes, cron.hours))
    if len(seconds) * len(minutes) * len(hours) <= _MOST_TIMES_LISTED:
        end = 5 if seconds == [0] else 8
        times = [f"{h:02}:{m:02}:{s:02}"[:end] for h in hours for m in minutes for s in seconds]
        return "at " + _listed(times)
    if seconds == [0] and minutes == [0] and _step(hours, HOUR):
        return _within(hours, HOUR)
    parts = [] if seconds == [0] else [_within(seconds, SECOND)]
    if len(minutes) < 60 or not parts:
        parts.append(_within(minutes, MINUTE, nested=bool(parts)))
    if len(hours) < 24:
        parts.append(_hours(hours, spanning=parts[-1].startswith("every")))
    elif not parts[-1].startswith(("every", "of every")):
        parts.append("of every hour" if len(minutes) < 60 else "of every minute")
    return " ".join(parts)


def _within(values: list[int], field: Field, nested: bool = False) -> str:
    step = _step(values, field)
    if step and nested:
        return f"of every {_ordinal(step)} {field.name}"
    if step:
        return f"every {field.name}" if step == 1 else f"every {step} {field.name}s"
    return f"{'of' if nested else 'at'} {field.name}{'s' * (len(values) > 1)} {_runs(values)}"


def _hours(hours: list[int], spanning: bool) -> str:
    if step := _step(hours, HOUR):
        return f"of every {_ordinal(step)} hour"
    if spanning:
        return _listed([f"from {run[0]:02}:00 to {run[-1]:02}:59" for run in _consecutive(hours)])
    return f"of hour{'s' * (len(hours) > 1)} {_runs(hours)}"


def _step(values: list[int], field: Field) -> int | None:
    """The interval, if the values are evenly spaced from 0 all the way round the field."""
    step = field.size // len(values)
    return step if len(values) > 1 and values == list(range(0, field.size, step)) else None


def _days(days: Days) -> str:
    any_date, any_weekday = days.of_month == EVERY_DAY, days.of_week == EVERY_WEEKDAY
    if (any_date or any_weekday) if days.either else (any_date and any_weekday):
        return ""
    if any_date or any_weekday:
        return "on " + (_weekdays(days) if any_date else _dates(days))
    if days.either:
        return f"on {_dates(days)}, and also on {_weekdays(days)}"
    return f"on {_dates(days)}, but only on {_weekdays(days)}"


def _dates(days: Days) -> str:
    parts = ["the " + _runs(list(members(days.of_month)), _ordinal)] if days.of_month else []
    parts += [f"the weekday nearest the {_ordinal(day)}" for day in days.weekdays_near]
    parts += ["the last weekday"] * days.last_weekday + ["the last day"] * days.last_day
    if (back := list(members(days.from_end))) == [1]:
        parts.append("the last day")
    elif back:
        parts.append(f"the {_runs(back, _ordinal)} day from the end")
    return _listed(parts) + " of the month"


def _weekdays(days: Days) -> str:
    from_monday = sorted(day or 7 for day in members(days.of_week))
    parts = [_runs(from_monday, lambda day: DAY_NAMES[day % 7], steps=False)] if from_monday else []
    parts += [f"the {_NTH[nth]} {DAY_NAMES[day]} of the month" for day, nth in days.nth_of_week]
    return _listed(parts)


def _runs(values: list[int], name: Callable[[int], str] = str, steps: bool = True) -> str:
    gaps = {later - earlier for earlier, later in pairwise(values)}
    if steps and len(values) > _MOST_TIMES_LISTED and len(gaps) == 1 and gaps != {1}:
        return f"{', '.join(map(name, values[:3]))} and so on to {name(values[-1])}"
    parts: list[str] = []
    for run in _consecutive(values):
        parts += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return _listed(parts)


def _consecutive(values: list[int]) -> list[list[int]]:
    groups = groupby(enumerate(values), lambda pair: pair[1] - pair[0])
    return [[value for _, value in group] for _, group in groups]


def _listed(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def _ordinal(number: int) -> str:
    suffix = "th" if 11 <= number <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"
