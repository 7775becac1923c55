"""A job's table and the defaults, made into a `Job`."""

import os
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time
from functools import cache, lru_cache
from typing import get_args

from pycron_cli.jobfile.document import Document, KeyPath, Table, fold
from pycron_cli.jobfile.keys import TRIGGERS, stands_for_command
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.job import Job
from pycron_cli.model.triggers import MANUAL, After, AfterKind, FixedDelay, Trigger
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.limits import NO_LIMITS, TICK, Limits
from pycron_cli.schedule.timetable import At, Calendar, Every
from pycron_cli.schedule.zone import DAY, UTC_ZONE, Zone, day_number, wall_of

_LONGEST_NAME = 200  # bytes: it names a folder


def is_valid_name(name: str) -> bool:
    plain = name.replace("_", "a").replace("-", "a")
    # Many scripts write vowels as combining marks, which are not `alnum`.
    return plain.isalnum() or (
        plain != "" and all(unicodedata.category(c)[0] in "LMN" for c in plain)
    )


def check_name(name: str) -> None:
    if not is_valid_name(name):
        raise InvalidValueError("not a valid name", "use letters, digits, _ and -")
    if len(name.encode()) > _LONGEST_NAME:
        raise InvalidValueError(f"the name is longer than {_LONGEST_NAME} bytes", "shorten it")


@lru_cache(maxsize=1024)
def resolve(folder: str, path: str) -> str:
    return os.path.join(folder, os.path.expanduser(path).removeprefix("./"))


def overlaid(defaults: Table, own: Table) -> Table:
    values = defaults | own
    for key in ("env", "secrets"):
        if key in own and key in defaults:
            values[key] = tuple(dict(defaults[key] + own[key]).items())
    return values


def read_job(
    document: Document,
    name: str,
    table: Table,
    defaults: Table,
    own: Table,
    folder: str,
    clustered: bool,
) -> Job:
    """Always gives a job, so that later checks can run; the diagnostics say if it is sound."""
    path = ("jobs", name)
    values = overlaid(defaults, own)
    written = set(map(fold, table))
    if "command" not in written and not any(map(stands_for_command, table.items())):
        document.missing(path, "has no command", 'add command = "…"')
    triggers = [key for key in TRIGGERS if key in written]
    if len(triggers) > 1:
        cause = f"a job has one trigger, and this has {' and '.join(triggers)}"
        document.error((*path, triggers[1]), cause, "keep one, or make two jobs")

    named_zone = values.pop("timezone", None)
    if "calendar" in values:
        named_zone = _calendar_zone(document, path, own, named_zone)
    try:
        zone = named_zone or machine_zone()
    except InvalidValueError as invalid:
        document.error(path, invalid.cause, f"{invalid.fix}, or set timezone under [defaults]")
        zone = UTC_ZONE
    limits = _limits(values, zone)
    if limits.first > limits.last:
        document.error((*path, "not_after"), "is before not_before", "swap them")
    values["on_boot"] = None in values.get("schedule", ())
    trigger = _trigger(values, zone, limits)
    _resolve_paths(values, folder)
    job = Job(name, values.pop("command", ""), zone=zone, trigger=trigger, limits=limits, **values)
    needs_zone = clustered and isinstance(trigger, Calendar | At) and not job.runs_on_every_node
    if needs_zone and not (named_zone or "timezone" in written):
        fix = "set timezone here or under [defaults]"
        document.missing(path, "a cluster job needs a timezone, as machines may differ", fix)
    return job


def _calendar_zone(
    document: Document, path: KeyPath, own: Table, usual: Zone | None
) -> Zone | None:
    """An expression may end with a zone, which is then the job's."""
    zones: list[Zone | None] = [event.zone for event in own["calendar"]]
    named = next(filter(None, zones), None)
    if named is None:
        return usual
    with suppress(InvalidValueError):  # the machine's zone is unclear
        names = {(zone or usual or machine_zone()).name for zone in zones}
        if names == {named.name} == {own.get("timezone", named).name}:
            return named
    fix = "name the same zone throughout, or make two jobs"
    document.error((*path, "calendar"), "a job has one time zone, and this has several", fix)
    return named


@cache
def _home() -> str:
    """Cron runs a job even if its user has no home, as under a container's arbitrary uid."""
    home = os.path.expanduser("~")
    return home if os.path.isabs(home) and os.access(f"{home}/.", os.X_OK) else "/"


def _resolve_paths(values: Table, folder: str) -> None:
    values["folder"] = folder
    if values.get("cwd") == "~":
        values["cwd"] = _home()
    values["cwd"] = resolve(folder, values["cwd"]) if "cwd" in values else folder
    if "/" in values.get("shell", ""):
        values["shell"] = resolve(folder, values["shell"])
    if "secrets" in values:
        values["secrets"] = tuple((name, resolve(folder, path)) for name, path in values["secrets"])
    if "env_file" in values:
        values["env_file"] = tuple(resolve(folder, path) for path in values["env_file"])


def _limits(values: Table, zone: Zone) -> Limits:
    first, last = values.pop("not_before", None), values.pop("not_after", None)
    days = values.pop("except_dates", NO_LIMITS)
    return (
        _shared_limits(first, last, days, zone) if first or last or days != NO_LIMITS else NO_LIMITS
    )


@lru_cache(maxsize=256)
def _shared_limits(first: date | None, last: date | None, days: Limits, zone: Zone) -> Limits:
    if last is None:
        end = NO_LIMITS.last
    elif isinstance(last, datetime):
        end = zone.instant(last)
    else:
        end = zone.first_instant((day_number(last) + 1) * DAY) - TICK
    start = _instant(first, zone) if first else NO_LIMITS.first
    return Limits(start, end, days.except_days, days.except_yearly)


def _trigger(values: Table, zone: Zone, limits: Limits) -> Trigger:
    found = {key: values.pop(key) for key in TRIGGERS if key in values}
    if crons := tuple(filter(None, found.get("schedule", ()))):
        return Calendar(zone, limits, crons)
    if "calendar" in found:
        return Calendar(zone, limits, tuple(event.cron for event in found["calendar"]))
    if "every" in found:
        return Every(zone, limits, round(found["every"] * 1000))
    if moments := found.get("at"):
        walls = sorted(
            wall_of(moment) for moment in map(_as_datetime, moments) if not moment.tzinfo
        )
        return At(zone, limits, tuple(sorted({_instant(m, zone) for m in moments})), tuple(walls))
    if "fixed_delay" in found:
        return FixedDelay(found["fixed_delay"])
    return next((After(kind, found[kind]) for kind in get_args(AfterKind) if kind in found), MANUAL)


def _as_datetime(moment: date) -> datetime:
    return moment if isinstance(moment, datetime) else datetime.combine(moment, time())


def _instant(moment: date, zone: Zone) -> float:
    return round(zone.instant(_as_datetime(moment)) * 1000) / 1000
