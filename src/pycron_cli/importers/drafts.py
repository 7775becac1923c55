"""What an import has found, on its way to becoming a jobfile."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pycron_cli.jobfile.document import Document, Table
from pycron_cli.jobfile.keys import JOB
from pycron_cli.schedule.oncalendar import CalendarEvent

Kind = Literal["crontab", "anacrontab", "scripts", "timer"]

# What systemd gives a service, and Debian's /etc/crontab its scripts.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass
class Draft:
    """One job, and what could not be carried over into it."""

    name: str
    table: Table
    origin: str  # the file that it came from
    notes: list[str] = field(default_factory=list)
    held_for: list[str] = field(default_factory=list)  # why it must not run as it is
    is_live: bool = True  # the original runs it

    def hold(self, reason: str) -> None:
        self.table["enabled"] = False
        self.held_for.append(reason)


@dataclass
class Conversion:
    """The jobs of one crontab, timer or folder of scripts."""

    kind: Kind
    document: Document  # with the notifiers and pools that the jobs name
    drafts: list[Draft]
    switch_off: str | None = None  # the shell command that stops the original
    was_live: bool = field(init=False)  # it ran anything, before its drafts were sorted out

    def __post_init__(self) -> None:
        self.was_live = any(draft.is_live for draft in self.drafts)

    @property
    def path(self) -> str:
        return self.document.path


class Skip(NamedTuple):
    """Something that was not imported."""

    what: str
    reason: str


def calendars_of(table: Table) -> list[CalendarEvent]:
    return list(JOB["calendar"].read(table["calendar"])) if "calendar" in table else []
