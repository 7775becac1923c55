"""A timer with its service, as a job."""

import os
from collections import defaultdict

from pycron_cli.importers.drafts import Conversion, Draft
from pycron_cli.importers.names import plain_name
from pycron_cli.importers.systemd import syntax
from pycron_cli.importers.systemd.conditions import take_conditions
from pycron_cli.importers.systemd.losses import note_losses
from pycron_cli.importers.systemd.manager import Manager
from pycron_cli.importers.systemd.services import convert_service
from pycron_cli.importers.systemd.specifiers import split_name
from pycron_cli.importers.systemd.units import Setting, Unit, find_unit, missing_unit
from pycron_cli.jobfile.document import Document, Table
from pycron_cli.model.diagnostics import file_error
from pycron_cli.schedule.oncalendar import parse_calendar
from pycron_cli.schedule.spans import format_span

_RATES = {"OnUnitActiveSec": "every", "OnUnitInactiveSec": "fixed_delay"}
_MOST_FOLLOWERS = 20


def convert_timer(manager: Manager, name: str, path: str, link: str | None) -> Conversion:
    """`link` is what enables the timer, if anything does."""
    prefix, instance, _ = split_name(name)
    if instance == "":
        fix = f"name an instance of it, as {prefix}@NAME.timer in the same folder"
        raise file_error(path, "is a template, so %i has no value", fix)
    timer, document = Unit(manager, name, path), Document(path, "", dict)
    document.tables = {"notifiers": {}}
    stem = name.removesuffix(".timer")
    draft = Draft(plain_name(stem), {}, path, is_live=bool(link) or not manager.user)
    first, *others = _take_triggers(timer, draft)
    service = _service(timer, timer.take("Timer", "Unit", timer.expand) or f"{stem}.service")
    convert_service(service, draft, take_conditions(timer))
    if description := timer.take("Unit", "Description", timer.expand):
        draft.table.setdefault("description", description)
    followers = _take_handlers(service, draft, document.tables["notifiers"], [service.name])
    note_losses(timer, draft)
    if not draft.is_live:
        draft.hold("the timer is not enabled")
    twins = [
        Draft(f"{draft.name}-{number}", draft.table | trigger, path, draft.notes, draft.held_for)
        for number, trigger in enumerate(others, 2)
    ]
    draft.table |= first
    drafts = [draft, *twins, *followers]
    if any(each.held_for for each in followers) and not draft.held_for:
        for each in (draft, *twins):
            each.hold("a job that follows it is disabled")
    switch_off = None if draft.held_for else manager.switch_off(name, link)
    return Conversion("timer", document, drafts, switch_off)


def _service(wanted_by: Unit, name: str) -> Unit:
    if not name.endswith(".service"):
        raise file_error(wanted_by.path, f'starts "{name}", and only a service can become a job')
    path = find_unit(wanted_by.manager, name)
    if path == os.devnull:
        raise file_error(wanted_by.path, f'"{name}" is masked, so it never runs')
    if path is None:
        raise missing_unit(name, wanted_by.path)
    return Unit(wanted_by.manager, name, path)


def _take_triggers(timer: Unit, draft: Draft) -> list[Table]:
    """Usually one. A job has one zone, so calendars in several give a job for each."""
    calendars = timer.take_all("Timer", "OnCalendar")
    rates = timer.take_matching("Timer", "|".join(_RATES))
    starts = timer.take_matching("Timer", "On(Boot|Startup|Active)Sec")
    shared: Table = {}
    if jitter := timer.take("Timer", "RandomizedDelaySec", syntax.span):
        shared["jitter"] = format_span(jitter)
    if timer.take("Timer", "Persistent", syntax.is_true) and calendars:
        shared["catch_up"] = "last"
    if calendars:
        triggers = _by_zone(timer, calendars)
    elif rates:
        triggers = [_rate(rates.pop(0), draft)]
    elif starts:
        is_boot = starts[0].key == "OnBootSec"
        triggers = [{"schedule": "@reboot"} if is_boot else {"on_start": True}]
    else:
        raise file_error(timer.path, "has no OnCalendar= or other time under [Timer]", "add one")
    draft.notes += (f"not carried over, as a job has one trigger: {each}" for each in rates)
    if starts and (calendars or "every" in triggers[0]):
        triggers[0]["on_start"] = True
    delays = [each.read(syntax.span) for each in starts]
    if any(delays):
        draft.notes.append(f"{starts[0]}: the first run has no such delay")
    return [trigger | shared for trigger in triggers]


def _by_zone(timer: Unit, calendars: list[Setting]) -> list[Table]:
    groups: defaultdict[object, list[str]] = defaultdict(list)
    for setting in calendars:
        event = setting.read(lambda text: parse_calendar(timer.expand(text)))
        groups[event.zone].append(event.cron.text)
    return [{"calendar": texts if len(texts) > 1 else texts[0]} for texts in groups.values()]


def _rate(setting: Setting, draft: Draft) -> Table:
    if not (seconds := setting.read(syntax.span)):
        raise file_error(setting.path, f"{setting.key}: is no interval", "", setting.line)
    if _RATES[setting.key] == "every":
        draft.notes.append(f"{setting} counted from the last start, and every counts from 1970")
    return {_RATES[setting.key]: format_span(seconds)}


def _take_handlers(service: Unit, draft: Draft, notifiers: Table, seen: list[str]) -> list[Draft]:
    """`OnFailure=` units become notifiers. Returns the jobs that `OnSuccess=` gives."""
    manager, followers = service.manager, []
    for name in _take_names(service, "OnFailure"):
        start = manager.systemctl("start", "--no-block", "--", name)
        notifiers[plain_name(name)] = {"command": start}
        draft.table.setdefault("notify", []).append(plain_name(name))
        draft.table["notify_on"] = "failure"
        draft.notes.append(f"OnFailure={name} is still a unit, which a notifier starts")
    for name in _take_names(service, "OnSuccess"):
        is_usable = name.endswith(".service") and find_unit(manager, name) not in (None, os.devnull)
        if not is_usable or name in seen or len(seen) > _MOST_FOLLOWERS:
            draft.notes.append(f"not carried over: OnSuccess={name}")
            continue
        seen.append(name)
        unit, table = _service(service, name), {"after_success": draft.name}
        follower = Draft(plain_name(name.removesuffix(".service")), table, draft.origin)
        follower.is_live = draft.is_live
        convert_service(unit, follower, [])
        followers += [follower, *_take_handlers(unit, follower, notifiers, seen)]
    note_losses(service, draft)
    return followers


def _take_names(service: Unit, key: str) -> list[str]:
    settings = service.take_all("Unit", key)
    return [name for setting in settings for name in setting.read(service.expand).split()]
