"""Jobs whose work another part of the import does, and which must not run as well."""

import os
import re
from contextlib import suppress

from pycron_cli.importers.drafts import Conversion, Draft
from pycron_cli.importers.root import Root
from pycron_cli.importers.scripts import PERIODS, runners_of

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
