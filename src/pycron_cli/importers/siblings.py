"""How jobs of different sources bear on each other: one may start another, or do its work."""

import os
import re
from contextlib import suppress

from pycron_cli.importers.drafts import Conversion, Draft, calendars_of
from pycron_cli.importers.root import Root
from pycron_cli.importers.scripts import PERIODS, runners_of
from pycron_cli.jobfile.keys import JOB
from pycron_cli.schedule.cron import members
from pycron_cli.schedule.grammar import REBOOT

_SYSTEMD = r"-[de] +\"?/run/systemd/system/?\"?"
_ONLY_WITHOUT_SYSTEMD = re.compile(rf"! +(?:\[+ +|test +)?{_SYSTEMD}|{_SYSTEMD} *\]* *\|\|")
_EXITS_UNDER_SYSTEMD = re.compile(
    rf"^[^#!\n]*{_SYSTEMD}[ \]]*+(?:;|\s)*+(?:then|&&)(?:\s|#.*+)*+exit\b", re.MULTILINE
)
_STARTS_ANACRON = re.compile(r"(^|[;&|] *|then )\S*(invoke-rc\.d |service )?anacron( +-| start|$)")
_SCRIPT_HEAD = 65536


def hold_redundant(root: Root, conversions: list[Conversion]) -> None:
    kinds = {conversion.kind for conversion in conversions}
    has_timers = "timer" in kinds or os.path.isdir(root("/run/systemd/system"))
    _hold_stand_ins_for_anacron(conversions)
    for conversion in conversions:
        for draft in conversion.drafts:
            if "anacrontab" in kinds and _starts_anacron(draft):
                draft.hold("it starts anacron, whose jobs are imported themselves")
            elif has_timers and _yields_to_timer(conversion, draft):
                draft.hold("it does nothing under systemd, where a timer does its work")
                draft.is_live = False


def time_anacron_jobs(conversions: list[Conversion]) -> None:
    """With no START_HOURS_RANGE, anacron's day begins when cron or a timer first starts it."""
    drafts = [draft for each in conversions if each.kind == "anacrontab" for draft in each.drafts]
    starters = (d for each in conversions for d in each.drafts if d.is_live and _starts_anacron(d))
    begins = min((m for each in starters for m in _first_minutes(each)), default=0) if drafts else 0
    for table in (draft.table for draft in drafts):
        if "schedule" in table and "START_HOURS_RANGE" not in table.get("env", {}):
            minute, hour, days = table["schedule"].split(maxsplit=2)
            hours, minutes = divmod(begins + 60 * int(hour) + int(minute), 60)
            table["schedule"] = f"{minutes} {hours % 24} {days}"


def _first_minutes(draft: Draft) -> list[int]:
    """The minute of the day at which each of its expressions first matches."""
    crons = [
        *filter(None, JOB["schedule"].read(draft.table.get("schedule", REBOOT))),
        *(event.cron for event in calendars_of(draft.table)),
    ]
    return [next(members(cron.seconds_of_day())) // 60 for cron in crons]


def _hold_stand_ins_for_anacron(conversions: list[Conversion]) -> None:
    for period in PERIODS:
        runners = [each for each in runners_of(f"/etc/{period}", conversions) if each.draft.is_live]
        if any(runner.home.kind == "anacrontab" for runner in runners):
            for runner in (each for each in runners if each.yields_to_anacron):
                runner.draft.hold("it does nothing beside anacron, whose job does its work")


def _starts_anacron(draft: Draft) -> bool:
    command = draft.table["command"]
    text = command if isinstance(command, str) else " ".join(command)
    return "anacron" in text and bool(_STARTS_ANACRON.search(text[:2000]))


def _yields_to_timer(conversion: Conversion, draft: Draft) -> bool:
    if conversion.kind == "scripts":
        with suppress(OSError), open(draft.origin, errors="replace") as script:
            return bool(_EXITS_UNDER_SYSTEMD.search(script.read(_SCRIPT_HEAD)))
        return False
    command = draft.table["command"]
    return conversion.kind != "timer" and bool(_ONLY_WITHOUT_SYSTEMD.search(command))
