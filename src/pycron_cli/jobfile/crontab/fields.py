"""A crontab line's time fields, as a schedule that means in a jobfile what they meant to cron."""

import re
from random import Random
from typing import NamedTuple

from pycron_cli.schedule.cron import EVERY_DAY, EVERY_WEEKDAY
from pycron_cli.schedule.errors import InvalidValueError, NeverError
from pycron_cli.schedule.grammar import (
    DAY_OF_MONTH,
    DAY_OF_WEEK,
    FIELDS,
    MAX_LENGTH,
    Field,
    field_bits,
    field_value,
    parse_cron,
)

_TERM = re.compile(
    r"(?:(?P<star>\*)|(?P<low>[0-9]*|[a-z]{3})~(?P<high>[0-9]*|[a-z]{3})"
    r"|(?P<first>[0-9a-z]+)(?:-(?P<last>[0-9a-z]+))?)(?:/(?P<step>[0-9]+))?(?P<rest>[^0-9a-z/].*)?",
)
_FORMS = "write *, 5, 1-5, 1,3 or */2"
_ONLY_IN_JOBFILES = re.compile(r"\?|lw?|[0-9]+w|[0-9]l|[0-9]+/[0-9]+")


class Translation(NamedTuple):
    """A line's time fields, in our own grammar."""

    schedule: str | None  # None when cron would never have run the line
    notes: list[str]  # where it had to be rewritten


def from_cron(fields: list[str], seed: str) -> Translation:
    """`seed` fixes cronie's random `~`, so that the same line always gets the same time."""
    _check_length(fields)
    notes: list[str] = []
    minute, hour, day, month, weekday = (
        _field(field, text.lower(), f"{seed} {field.name}", notes)
        for field, text in zip(FIELDS[1:6], fields, strict=True)
    )
    if not day.startswith("*") and not weekday.startswith("*") and (day or weekday):
        day, weekday = day or "*", weekday or "*"  # either could match, and only one ever does
    translated = [minute, hour, day, month, weekday]
    return (
        _checked(translated, notes, InvalidValueError)
        if all(translated)
        else Translation(None, notes)
    )


def from_supercronic(fields: list[str]) -> Translation:
    """Its sixth field is the year, and a day field with a step restricts the day like any other."""
    _check_length(fields)
    fields = ["0", *fields] if len(fields) == 6 else list(fields)
    day, weekday = (2, 4) if len(fields) == 5 else (3, 5)
    if not {fields[day], fields[weekday]} & {"*", "?"}:
        fields[day] = fields[day].replace("*", "1-31")
        fields[weekday] = fields[weekday].replace("*", "0-6")
    return _checked(fields, [], NeverError)


def try_supercronic(fields: list[str]) -> Translation | None:
    try:
        return from_supercronic(fields) if fields[-1][0] in "*12" else None  # as a year starts
    except InvalidValueError:
        return None


def from_busybox(fields: list[str]) -> Translation:
    """Either day field may match, unless one of them leaves no day out."""
    _check_length(fields)
    minute, hour, day, month, weekday = map(_busybox_field, FIELDS[1:6], fields)
    day_bits, weekday_bits = field_bits(DAY_OF_MONTH, day), field_bits(DAY_OF_WEEK, weekday)
    if day_bits == EVERY_DAY:
        day = "*"
    elif weekday_bits == EVERY_WEEKDAY:
        weekday = "*"
    else:
        day, weekday = day.replace("*", "1-31"), weekday.replace("*", "0-6")
    return _checked([minute, hour, day, month, weekday], [], NeverError)


def _busybox_field(field: Field, text: str) -> str:
    return ",".join(_busybox_term(field, term) for term in text.lower().split(","))


def _busybox_term(field: Field, term: str) -> str:
    match = _TERM.fullmatch(term)
    if not match or match["rest"] or match["low"] is not None:
        cause = f'busybox does not read "{term[:40]}" in the {field.name} field'
        raise InvalidValueError(cause, _FORMS)
    if not match["step"]:
        return term
    step = _step(field, match)
    if match["star"]:  # it counts the days of a month from 0
        return (
            f"{step}-31/{step}"
            if field is DAY_OF_MONTH and step > 1
            else f"*/{min(step, field.size)}"
        )
    first, last = (field_value(field, match[end] or match["first"]) for end in ("first", "last"))
    if first < last and step <= field.size:
        return term
    lowest = 0 if field is DAY_OF_MONTH else field.low
    values = (
        range(first, last + 1)
        if first <= last
        else [*range(first, field.high + 1), *range(lowest, last + 1)]
    )
    return ",".join(str(value) for value in values[::step] if value >= field.low)


def _check_length(fields: list[str]) -> None:
    if len(" ".join(fields)) > MAX_LENGTH:
        cause = f"the schedule is longer than the limit of {MAX_LENGTH:,} characters"
        raise InvalidValueError(cause)


def _checked(
    fields: list[str], notes: list[str], tolerated: type[InvalidValueError]
) -> Translation:
    """An error that is `tolerated` only means that the line never ran."""
    schedule = " ".join(fields)
    try:
        parse_cron(schedule)
    except tolerated as invalid:
        return Translation(None, [*notes, invalid.cause])
    return Translation(schedule, notes)


def _step(field: Field, match: re.Match[str]) -> int:
    if not (step := int(match["step"] or 1)):
        raise InvalidValueError(f"{field.name} has a step of 0", "use a step of 1 or more")
    return step


def _field(field: Field, text: str, seed: str, notes: list[str]) -> str:
    terms = []
    for written in text.split(","):
        match = _TERM.fullmatch(written)
        if not match or _ONLY_IN_JOBFILES.fullmatch(written):
            extension = _ONLY_IN_JOBFILES.fullmatch(written)
            fix = "only a TOML jobfile has that form" if extension else _FORMS
            cause = f'cron does not read "{written[:40]}" in the {field.name} field'
            raise InvalidValueError(cause, fix)
        term = _term(field, match, seed, notes)
        if term:
            terms.append(term)
        if match["rest"]:
            notes.append(f'cron stops reading the {field.name} "{text}" at "{match["rest"][0]}"')
            break
    return ",".join(terms)


def _term(field: Field, match: re.Match[str], seed: str, notes: list[str]) -> str | None:
    top = 7 if field is DAY_OF_WEEK else field.high
    step = _step(field, match)
    if match["low"] is not None:
        return _random_term(field, match, step, Random(seed))
    first = field.low if match["star"] else field_value(field, match["first"])
    last = top if match["star"] else field_value(field, match["last"] or match["first"])
    term = match[0].removesuffix(match["rest"] or "")
    if first > last:
        notes.append(f'to cron the backward {field.name} range "{term}" matches nothing')
        return None
    if step > field.size:
        notes.append(f'to cron the {field.name} "{term}" matches only {first}')
        # The star stays, as it decides how the two day fields combine and what DST does.
        return f"*/{field.size}" if match["star"] else str(first)
    return term


def _random_term(field: Field, match: re.Match[str], step: int, random: Random) -> str:
    low = field_value(field, match["low"]) if match["low"] else field.low
    high = field_value(field, match["high"]) if match["high"] else field.high
    if low > high:
        raise InvalidValueError(
            f'{field.name} range "{match[0]}" runs backward', "put the lower value first"
        )
    if match["step"]:
        return f"{random.randint(low, min(low + step - 1, high))}-{high}/{min(step, field.size)}"
    return str(random.randint(low, high))
