"""Warnings: what is valid in a jobfile, and still probably not what was meant."""

import math
import os
import pwd
import re
import shutil
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice

from pycron_cli.jobfile.document import fold
from pycron_cli.jobfile.load import Reading
from pycron_cli.model.config import Notifier
from pycron_cli.model.job import AlertKind, Job
from pycron_cli.model.text import with_variables
from pycron_cli.schedule.cron import EVERY_DAY, EVERY_WEEKDAY, Cron
from pycron_cli.schedule.dst import effects
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.grammar import DAY_OF_MONTH, FIELDS, split_fields
from pycron_cli.schedule.spans import format_span
from pycron_cli.schedule.timetable import At, Calendar, Every, Timetable
from pycron_cli.schedule.zone import DAY
from pycron_cli.system.accounts import CRON_PATH, inherits_env
from pycron_cli.system.env_files import LARGEST, parse_env_file
from pycron_cli.system.programs import find_sendmail

Advice = tuple[str, str, str]  # key, cause, fix

_FIRST_WORD = re.compile(r"\s*([\w./~+-]+)(?:[ \t]+[^(\s]|\s*$|\s*[;&|<>])")
_SHELL_WORDS = frozenset(
    """. alias break case cd command continue declare echo eval exec exit export false for function
    hash if kill let local printf pushd pwd read readonly return select set shift shopt source test
    time times trap true type typeset ulimit umask unset until wait while""".split()
)
_GAPS_SAMPLED = 200
_ASSIGN = "write NAME=value, or start the line with #"
_TRIGGER_KEYS = {At: "at", Every: "every", Calendar: "schedule"}


def advise(reading: Reading, now: float, most: float = math.inf, portable: bool = False) -> None:
    """Add warnings to the reading, for the jobs that have no errors, until there are `most`.

    `portable` leaves out those that depend on this machine.
    """
    config = reading.config
    errors = [found for found in reading.diagnostics if found.severity == "error"]
    if not reading.documents or any(document.damaged for document in reading.documents):
        return
    main = reading.documents[0]
    if not config.jobs and not errors:
        fix = "`pycron add` adds one" if config.source.is_toml else ""
        main.warning((), "there are no jobs", fix)
    for pattern in config.absent_includes if not errors else ():
        cause = f'the folder of "{pattern}" is not there, so it adds no jobs'
        main.warning(("settings", "include"), cause, "create or mount it")
    broken = {error.key.split(".")[1] for error in errors if error.key.startswith("jobs.")}
    own_path = os.environ.get("PATH", CRON_PATH)
    for job in config.jobs:
        if most > 0 and job.enabled and job.name not in broken:
            here = () if portable else _on_running(job, own_path)
            for advice in (*_on_timing(job, now), *here, *_on_env(job), *_on_alerts(job)):
                most -= 1
                _warn(reading, job.name, *advice)
    if not portable:
        _advise_on_notifiers(reading)


def _warn(reading: Reading, name: str, key: str, cause: str, fix: str) -> None:
    """At the line that gave the job this value."""
    home = reading.homes[name]
    own = set(map(fold, home.tables["jobs"].get(name, ())))
    key = "calendar" if key == "schedule" and "calendar" in own else key
    for document in (home, reading.documents[0]) if key not in own else ():
        if key in map(fold, document.tables.get("defaults", {})):
            return document.warning(("defaults", key), cause, fix)
    return home.warning(("jobs", name, key) if key else ("jobs", name), cause, fix)


def _advise_on_notifiers(reading: Reading) -> None:
    for home in reading.documents:
        for name in map(str.strip, home.tables.get("notifiers", ())):
            for key, cause, fix in _on_notifier(reading.config.notifiers.get(name)):
                home.warning(("notifiers", name, key), cause, fix)


def _on_timing(job: Job, now: float) -> Iterator[Advice]:
    timetable = job.timetable
    if timetable is None and job.when == "manual" and not job.has_followers:
        yield "", "has no trigger, so it runs only by `pycron trigger`", "add schedule or every"
    if timetable is None:
        return
    key = _TRIGGER_KEYS[type(timetable)]
    if not timetable.is_endless and timetable.next_after(now) is None:
        yield key, "has no slots left", "change its dates, or remove the job"
    if isinstance(timetable, Every) and timetable.milliseconds % (DAY * 1000) == 0:
        fix = 'for a local time of day, use a schedule such as "0 3 * * *"'
        yield key, "whole days fall at midnight UTC, counted from 1970", fix
    if isinstance(timetable, Calendar):
        for cron in timetable.crons:
            yield from _on_cron(cron)
    if job.retries and job.catch_up != "all" and _always_within(timetable, job.retry_delay, now):
        cause = f"no retry can happen, as the next slot comes within {format_span(job.retry_delay)}"
        yield "retries", cause, 'shorten retry_delay, or set catch_up = "all"'
    if timetable.fixed_time:
        yield from _on_dst(timetable, key, now)


def _always_within(timetable: Timetable, seconds: float, now: float) -> bool:
    """Whether each slot is that soon followed by another, as far as a year's sample shows."""
    after = now
    for step in range(_GAPS_SAMPLED):
        slots = list(islice(timetable.slots(after), 2))
        if len(slots) < 2 or max(slots[1] - slots[0], slots[0] - after) > seconds:
            return False
        # In a row at first, and then by an odd stride that visits every hour and weekday.
        after = slots[0] if step < _GAPS_SAMPLED // 2 else after + 3.7 * DAY
    return True


def _on_alerts(job: Job) -> Iterator[Advice]:
    limits: dict[AlertKind, str] = {"slow": "warn_after", "overdue": "overdue_after"}
    for kind, key in limits.items():
        if getattr(job, key) and job.notify and not job.wants(kind):
            yield key, f'alerts nobody, as notify_on lacks "{kind}"', "add it there"


@lru_cache(maxsize=1024)
def _env_file_problem(path: str) -> tuple[str, str] | None:
    """It names lines by their numbers alone, as they may hold secrets."""
    if not os.path.exists(path):
        return f"there is no file {path}", "create it before the job runs"
    try:
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            found = parse_env_file(file.read(LARGEST))
    except UnicodeDecodeError:
        return f"{path} is not UTF-8 text, so the job cannot start", "save it as UTF-8"
    except OSError:  # the scheduler may have rights that we lack
        return None
    if found.malformed:
        return f"{path}:{found.malformed[0]} is malformed, so the job cannot start", _ASSIGN
    return (
        (f"{path}:{found.ignored[0]} has no value, and is ignored", _ASSIGN)
        if found.ignored
        else None
    )


def _on_cron(cron: Cron) -> Iterator[Advice]:
    days = cron.days
    if days.either and days.of_month != EVERY_DAY and days.of_week != EVERY_WEEKDAY:
        fix = 'put * in one; for a day such as the first Monday, write "* * 1#1"'
        yield "schedule", "both day fields are set, so it runs when either one matches", fix
    if "*/" not in cron.text:
        return
    for field, text in zip(FIELDS, split_fields(cron.text), strict=True):
        step = int(text[2:]) if text.startswith("*/") and text[2:].isdecimal() else 1
        if step > 1 and field.unit and (field is DAY_OF_MONTH or field.size % step):
            cause = f"{text} starts again when the {field.name} field does, so its gaps are uneven"
            yield "schedule", cause, f'for even gaps, write every = "{step}{field.unit}"'


def _on_dst(timetable: Timetable, key: str, now: float) -> Iterator[Advice]:
    for effect in effects(timetable, now, now + 366 * DAY):
        if effect.kind == "moved":
            cause = f"on {timetable.zone.local(effect.at):%Y-%m-%d} {effect.words}"
            yield key, cause, 'if that matters, choose another time or timezone = "UTC"'
            return


def _on_running(job: Job, own_path: str) -> Iterator[Advice]:
    if job.user and (problem := _user_problem(job.user)):
        yield "user", *problem
    elif not _is_folder(job.cwd):
        yield "cwd", f"there is no folder {job.cwd}", "create it, or correct the path"
    else:
        yield from _on_programs(job, own_path)
    for path in job.env_file:
        if problem := _env_file_problem(path):
            yield "env_file", *problem
    if job.ping:
        yield from _on_variables("ping", job.ping)


def _on_env(job: Job) -> Iterator[Advice]:
    for name, value in job.env:
        if match := re.search(r"\$\{?[A-Za-z_]\w*\}?", value):
            cause = f"values are literal, so {match[0]} in {name} is not expanded"
            yield "env", cause, "write the value out, or set the variable in the command"


def _on_programs(job: Job, own_path: str) -> Iterator[Advice]:
    usual = own_path if inherits_env(job.inherit_env, job.user) else CRON_PATH
    path = dict(job.env).get("PATH", usual)
    if isinstance(job.command, str):
        match = _FIRST_WORD.match(job.command)
        programs = {"shell": job.shell}
        if match and match[1] not in _SHELL_WORDS:
            programs["command"] = os.path.expanduser(match[1])
    else:
        programs = {"command": job.command[0]}
    for key, program in programs.items():
        # An env_file may set PATH, and is read only when the job starts.
        knowable = "/" in program or not job.env_file
        if knowable and (problem := _program_problem(program, job.cwd, path)):
            yield key, *problem


@lru_cache(maxsize=1024)
def _program_problem(program: str, cwd: str, path: str) -> tuple[str, str] | None:
    located = os.path.join(cwd, program) if "/" in program else program
    if shutil.which(located, path=path):
        return None
    if "/" in program and os.path.isfile(located):
        return f"{program} is not executable", "run chmod +x on it"
    if " " in program:
        return f'there is no program "{program}"', "in a list, give each argument its own item"
    where = "" if "/" in program else " on the job's PATH"
    return f"there is no program {program}{where}", "install it, or give its full path"


_is_folder = lru_cache(maxsize=1024)(os.path.isdir)


@lru_cache(maxsize=64)
def _user_problem(user: str) -> tuple[str, str] | None:
    try:
        uid = pwd.getpwnam(user).pw_uid
    except KeyError:
        return f"there is no user {user}", "create the user, or correct the name"
    if os.geteuid() not in (0, uid):
        return f"only root can run a job as {user}", "run pycron as root, or as that user"
    return None


def _on_notifier(notifier: Notifier | None) -> Iterator[Advice]:
    if notifier is None:  # it has an error
        return
    if notifier.kind == "mail" and not notifier.smtp and not find_sendmail():
        yield "mail", "there is no sendmail program", "set smtp, or install one such as postfix"
    if notifier.kind == "apprise" and not find_spec("apprise"):
        yield "apprise", "apprise is not installed", "reinstall pycron with the notify extra"
    if notifier.smtp:
        yield from _on_variables("smtp", notifier.smtp)
    if notifier.kind in ("webhook", "apprise"):
        yield from _on_variables(notifier.kind, str(notifier.target))


def _on_variables(key: str, text: str) -> Iterator[Advice]:
    try:
        with_variables(text, os.environ)
    except InvalidValueError as invalid:
        yield key, invalid.cause, invalid.fix
