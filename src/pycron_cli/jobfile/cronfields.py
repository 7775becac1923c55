"""A crontab line's five fields, as a schedule that means in a jobfile what they meant to cron."""

import re
from random import Random
from typing import NamedTuple

from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.grammar import (
    DAY_OF_WEEK,
    FIELDS,
    MAX_LENGTH,
    Field,
    field_value,
    parse_cron,
)

_TERM = re.compile(
    r"(?:(?P<star>\*)|(?P<low>[0-9]*|[a-z]{3})~(?P<high>[0-9]*|[a-z]{3})"
    r"|(?P<first>[0-9a-z]+)(?:-(?P<last>[0-9a-z]+))?)(?:/(?P<step>[0-9]+))?(?P<rest>[^0-9a-z/].*)?",
)
_ONLY_IN_JOBFILES = re.compile(r"\?|lw?|[0-9]+w|[0-9]l|[0-9]+/[0-9]+")


class Translation(NamedTuple):
    """One of cron's time fields, in our own grammar."""

    schedule: str | None  # None when cron would never have run the line
    notes: list[str]  # where it had to be rewritten


def translate(fields: list[str], seed: str) -> Translation:
    """`seed` fixes cronie's random `~`, so that the same line always gets the same time."""
    if sum(map(len, fields)) + 4 > MAX_LENGTH:
        raise InvalidValueError(
            f"the schedule is longer than the limit of {MAX_LENGTH:,} characters"
        )
    notes: list[str] = []
    minute, hour, day, month, weekday = (
        _field(field, text.lower(), f"{seed} {field.name}", notes)
        for field, text in zip(FIELDS[1:6], fields, strict=True)
    )
    if not day.startswith("*") and not weekday.startswith("*") and (day or weekday):
        day, weekday = day or "*", weekday or "*"  # either could match, and only one ever does
    translated = [minute, hour, day, month, weekday]
    schedule = " ".join(translated)
    if all(translated):
        try:
            parse_cron(schedule)
        except InvalidValueError as invalid:
            return Translation(None, [*notes, invalid.cause])
        return Translation(schedule, notes)
    return Translation(None, notes)


def _field(field: Field, text: str, seed: str, notes: list[str]) -> str:
    terms = []
    for written in text.split(","):
        match = _TERM.fullmatch(written)
        if not match or _ONLY_IN_JOBFILES.fullmatch(written):
            extension = _ONLY_IN_JOBFILES.fullmatch(written)
            fix = (
                "only a TOML jobfile has that form" if extension else "write *, 5, 1-5, 1,3 or */2"
            )
            raise InvalidValueError(f'cron does not read "{written[:40]}" as a {field.name}', fix)
        term = _term(field, match, seed, notes)
        if term:
            terms.append(term)
        if match["rest"]:
            notes.append(f'cron stops reading the {field.name} "{text}" at "{match["rest"][0]}"')
            break
    return ",".join(terms)


def _term(field: Field, match: re.Match[str], seed: str, notes: list[str]) -> str | None:
    top = 7 if field is DAY_OF_WEEK else field.high
    step = int(match["step"] or 1)
    if step == 0:
        raise InvalidValueError(f"{field.name} has a step of 0", "use a step of 1 or more")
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
