"""What to say of the settings that no key of a job has taken."""

import re
from textwrap import shorten

from pycron_cli.importers.drafts import Draft
from pycron_cli.importers.systemd.syntax import is_false
from pycron_cli.importers.systemd.units import Setting, Unit
from pycron_cli.model.text import some_of

_NO_EFFECT = re.compile(
    r"(Description|Documentation|DefaultDependencies|AccuracySec|RemainAfterElapse|Syslog\w+|X-.*"
    r"|\w+Accounting|IgnoreSIGPIPE|StartLimit\w+|RestartSec|Log\w+|ExecReload)=.*"
    r"|Standard(Output|Error)=(journal|syslog|kmsg|inherit|null).*|StandardInput=null"
    r"|Type=(oneshot|simple|exec|idle)|Restart=no"
)
# Any other setting of a service may confine it. This way round, a new one is safe too.
_HARMLESS = re.compile(
    r"Type|Restart\w*|Standard(Output|Error)|Kill\w+|\w*KillSignal|SendSIG\w+|Timeout\w+|OOM\w+"
    r"|(CPU|IO)(Scheduling\w+|Weight|Shares)|TimerSlackNSec|NotifyAccess|WatchdogSec|Nice"
    r"|RemainAfterExit|PIDFile|GuessMainPID|SuccessExitStatus|Slice|Memory(Low|Min|High)"
    r"|PassEnvironment|Limit(NOFILE|MEMLOCK|STACK)"
)
_CONDITIONS = ("Requisite", "BindsTo")
_BELONGS_IN_TIMER = re.compile(
    r"Persistent|OnCalendar|On\w+Sec|RandomizedDelaySec|AccuracySec|Unit"
)
_MOST_NAMED, _LONGEST = 30, 80


def note_losses(unit: Unit, draft: Draft) -> None:
    lost, confining, ignored = [], [], list(unit.ignored)
    for section, setting in unit.left_over():
        if section != "Timer" and _BELONGS_IN_TIMER.fullmatch(setting.key):
            ignored.append(f"{setting} under [{section}]")
        elif section == "Install" or section.startswith("X-") or _is_idle(setting):
            continue
        elif _confines(section, setting):
            confining.append(f"{setting.key}=")
        else:
            lost.append(shorten(str(setting), _LONGEST, placeholder=" …"))
    if confining:
        draft.hold(f"it would run without {_listed(confining)}")
    if lost:
        draft.notes.append(f"not carried over: {_listed(lost)}")
    if ignored:
        draft.notes.append(f"systemd ignores, and so does pycron: {_listed(ignored)}")


def _is_idle(setting: Setting) -> bool:
    is_switch = re.match("Private|Protect|Restrict|NoNew|Lock|MemoryDeny|Dynamic|Wake", setting.key)
    return bool(_NO_EFFECT.fullmatch(str(setting)) or (is_switch and is_false(setting.value)))


def _confines(section: str, setting: Setting) -> bool:
    if section == "Service":
        return not _HARMLESS.fullmatch(setting.key)
    return setting.key in _CONDITIONS


def _listed(names: list[str]) -> str:
    return some_of(list(dict.fromkeys(names)), _MOST_NAMED)
