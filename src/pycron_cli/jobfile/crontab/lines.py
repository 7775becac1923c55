"""One job's line, as each kind of cron reads it."""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from pycron_cli.jobfile.crontab import fields as translate
from pycron_cli.jobfile.document import Table
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.grammar import REBOOT, split_fields

Doubt = tuple[str, str]  # the cause and the fix of a warning

_BLANKS = re.compile(r"[ \t]+")
_COMMAND = re.compile(r"(?:[^\\%]++|\\.?)*+")
_OPTION = re.compile(r"-n[ \t]+")
_ANACRON = re.compile(r"(@\w+|[0-9]{1,4})\s+([0-9]{1,4})\s+((?=\S*[^\W\d])[^\s/]+)\s+([^\s*].*)")
_ANACRON_DAYS = {
    "1": "* * *", "@daily": "* * *", "7": "* * 0", "@weekly": "* * 0", "@monthly": "1 * *",
    "@yearly": "1 1 *", "@annually": "1 1 *",
}  # fmt: skip


class Line(NamedTuple):
    """A line to be read, and what it may depend on."""

    text: str
    system: bool  # it has a user column
    env: Mapping[str, str]


class Entry(NamedTuple):
    """What a job's line says."""

    identity: str  # the line, however it is spaced
    table: Table
    doubts: list[Doubt]
    user: str | None = None
    name: str | None = None


def debian(line: Line) -> Entry:
    return _vixie(line, takes_options=False)


def cronie(line: Line) -> Entry:
    """A leading `-` only kept the job out of syslog."""
    return _vixie(line._replace(text=line.text.removeprefix("-")), takes_options=True)


def busybox(line: Line) -> Entry:
    fields, user, command = _split(line)
    found = _macro(fields[0]) if len(fields) == 1 else translate.from_busybox(fields)
    return _entry(_identity(fields, user, command), found, fields, command.rstrip(), user)


def supercronic(line: Line) -> Entry:
    """As it does, this takes the most fields that make a schedule."""
    if line.system:
        raise InvalidValueError("supercronic has no user column", "leave out --system")
    if line.text.lower().startswith(REBOOT):
        raise InvalidValueError(f"supercronic has no {REBOOT}")
    for count in (7, 6):
        *fields, command = _BLANKS.split(line.text.rstrip(), maxsplit=count)
        if len(fields) == count and (found := translate.try_supercronic(fields)):
            return _entry(_identity(fields, None, command), found, fields, command)
    fields, _, command = _split(line)
    found = _macro(fields[0]) if len(fields) == 1 else translate.from_supercronic(fields)
    return _entry(_identity(fields, None, command), found, fields, command.rstrip())


def anacron(line: Line) -> Entry:
    """Anacron keeps no time of day, so a job gets the earliest at which it could have run."""
    match = _ANACRON.fullmatch(line.text.rstrip())
    if not match:
        fix = "write the period in days, the delay in minutes, a name and the command"
        raise InvalidValueError("it is neither a job nor an assignment", fix)
    period, delay, name, command = match.groups()
    start = 60 * int(line.env.get("START_HOURS_RANGE", "0").partition("-")[0]) + int(delay)
    if days := _ANACRON_DAYS.get(period.lower().lstrip("0")):
        timing = {"schedule": f"{start % 60} {start // 60 % 24} {days}"}
    elif period.isdigit() and int(period):
        timing = {"every": f"{int(period)}d"}
    else:
        fix = "write a number of days from 1, @daily, @weekly, @monthly or @yearly"
        raise InvalidValueError(f'"{period[:40]}" is not a period', fix)
    table = timing | {"command": command, "catch_up": "last"}
    return Entry(name, table, [], name=re.sub(r"[^\w-]+", "-", name)[:100])


def _vixie(line: Line, takes_options: bool) -> Entry:
    fields, user, rest = _split(line)
    identity = _identity(fields, user, rest)
    if (option := _OPTION.match(rest)) and not takes_options:
        raise InvalidValueError("its command starts with -n")
    command, stdin = _cut_at_percent(rest[option.end() :] if option else rest)
    found = _macro(fields[0]) if len(fields) == 1 else translate.from_cron(fields, identity)
    entry = _entry(identity, found, fields, command, user)
    if option:
        entry.table["notify_on"] = "failure"
    if stdin:
        entry.table["stdin"] = stdin
        if command.endswith("+") or _is_cut_short(command):
            cause = "cron ends the command at the first %, and feeds the rest to it as input"
            fix = r"write \% for a percent sign, or add --dialect busybox or supercronic"
            entry.doubts.append((cause, fix))
    return entry


def _split(line: Line) -> tuple[list[str], str | None, str]:
    count = 1 if line.text.startswith("@") else 5
    parts = _BLANKS.split(line.text, maxsplit=count + line.system)
    if line.text[:1] not in "0123456789*@~":
        fix = (
            "write NAME=value, without export" if parts[0] == "export" else "start a comment with #"
        )
        raise InvalidValueError("it is neither a job nor an assignment", fix)
    if len(parts) < count + line.system:
        fix = "write minute, hour, day, month, day of week and the command"
        raise InvalidValueError("it has too few fields", fix)
    user = parts[count] if line.system else None
    rest = "".join(parts[count + line.system :])
    if user is not None and not (rest.strip() and re.fullmatch(r"\w[\w.@-]*\$?", user)):
        fix = "add one, such as root"
        raise InvalidValueError("a system crontab has a user before the command", fix)
    if rest.startswith("*"):
        fix = "for seconds, use a TOML jobfile"
        raise InvalidValueError("it has more than five time fields", fix)
    return parts[:count], user, rest


def _identity(fields: list[str], user: str | None, rest: str) -> str:
    return " ".join([*fields, user or "", *rest.split()])


def _macro(word: str) -> translate.Translation:
    if word.lower() != REBOOT:
        split_fields(word)
    return translate.Translation(word.lower(), [])


def _entry(
    identity: str,
    found: translate.Translation,
    fields: list[str],
    command: str,
    user: str | None = None,
) -> Entry:
    table: Table
    if found.schedule:
        table, outcome = {"schedule": found.schedule}, f'it is read as "{found.schedule}"'
    else:
        table = {"description": f"cron never ran this: {' '.join(fields)}", "enabled": False}
        outcome = "the job never ran, and is disabled"
    doubts = [(note, outcome) for note in found.notes]
    return Entry(identity, table | {"command": command}, doubts, user)


def _cut_at_percent(text: str) -> tuple[str, str]:
    """The command, and its input."""
    match = _COMMAND.match(text)
    end = match.end() if match else 0
    command, stdin = re.sub(r"\\([\\%])", r"\1", text[:end]), text[end + 1 :]
    if not command.rstrip(" \t").endswith("\\"):  # else the first blank is an argument
        command = command.rstrip(" \t")
    stdin = re.sub(r"\\?%", lambda found: "\n" if found[0] == "%" else "%", stdin)
    return command, stdin if stdin.endswith("\n") or not stdin else stdin + "\n"


def _is_cut_short(command: str) -> bool:
    try:
        shlex.split(command[:2000])
    except ValueError:
        return True
    return command.count("(") > command.count(")") or command.count("`") % 2 == 1
