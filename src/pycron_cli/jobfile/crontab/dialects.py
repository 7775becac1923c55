"""How the kinds of cron differ, and which of them a line was written for."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from pycron_cli.jobfile.crontab import lines
from pycron_cli.jobfile.crontab.lines import Entry, Line
from pycron_cli.model.config import Dialect
from pycron_cli.schedule.errors import InvalidValueError

_CRON_SETS = {"SHELL": "shell", "HOME": "cwd", "CRON_TZ": "timezone", "RANDOM_DELAY": "jitter"}
# Cron would take these for the start of a command, and fail each time that it ran it.
_FIELD_AS_COMMAND = re.compile(
    r"(?:@\w+|(?:\S++\s++){4}\S++)\s++(?:[0-9?]|sun|mon|tue|wed|thu|fri|sat)", re.IGNORECASE
)
_ONLY_SUPERCRONIC = re.compile(r"(?:\S++\s++){4}\w++#[1-5]\s")


class Rules(NamedTuple):
    """What one kind of cron makes of a crontab."""

    program: str
    read_line: Callable[[Line], Entry]
    sets: Mapping[str, str] = _CRON_SETS  # the jobfile key that each of its own variables sets
    inherits_env: bool = False
    overlap: str = "allow"
    variables: Collection[str] | None = None  # the only ones that it reads


# In the order in which they are tried on a line that another has refused.
RULES: dict[Dialect, Rules] = {
    "debian": Rules("cron", lines.debian),
    "cronie": Rules("cronie", lines.cronie),
    "supercronic": Rules(
        "supercronic", lines.supercronic, {"SHELL": "shell", "CRON_TZ": "timezone"}, True, "skip"
    ),
    "anacron": Rules(
        "anacron", lines.anacron, {"SHELL": "shell", "RANDOM_DELAY": "jitter"}, overlap="skip"
    ),
    "busybox": Rules(
        "busybox", lines.busybox, {"SHELL": "shell"}, True, "skip", ("MAILTO", "PATH", "SHELL")
    ),
}


def dialect_of(path: str, chosen: Dialect | None) -> Dialect:
    """An anacrontab is known by its name, so it can be read along with crontabs of any dialect."""
    return "anacron" if "anacrontab" in os.path.basename(path).lower() else chosen or "debian"


def read_line(line: Line, dialect: Dialect) -> Entry:
    """Its errors name the dialect in which the line would be right."""
    try:
        entry = RULES[dialect].read_line(line)
    except InvalidValueError as invalid:
        if other := _accepting(line, [each for each in RULES if each != dialect]):
            raise InvalidValueError(invalid.cause, _advice(other)) from None
        raise
    if dialect not in ("supercronic", "anacron") and not line.system:
        if _FIELD_AS_COMMAND.match(line.text) and (other := _reading_more(line, entry)):
            raise InvalidValueError("its command would start with a time field", _advice(other))
        if entry.doubts and _ONLY_SUPERCRONIC.match(line.text):
            entry.doubts[:] = [
                (cause, f"{fix}; {_advice('supercronic')}") for cause, fix in entry.doubts
            ]
    return entry


def _accepting(line: Line, dialects: list[Dialect]) -> Dialect | None:
    for dialect in dialects:
        with suppress(InvalidValueError):
            RULES[dialect].read_line(line)
            return dialect
    return None


def _reading_more(line: Line, entry: Entry) -> Dialect | None:
    """A dialect to which the command's first word is still part of the schedule."""
    dialects: tuple[Dialect, ...] = ("supercronic", "anacron")
    for dialect in dialects:
        with suppress(InvalidValueError):
            command = RULES[dialect].read_line(line).table["command"]
            if command.split()[:1] != entry.table["command"].split()[:1]:
                return dialect
    return None


def _advice(dialect: Dialect) -> str:
    whose = "Debian's cron" if dialect == "debian" else dialect
    return f"it is written for {whose}: use --dialect {dialect}"
