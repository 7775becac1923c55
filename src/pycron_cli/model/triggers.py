"""What starts a job. A job has exactly one trigger."""

from typing import Literal

from msgspec import Struct

from pycron_cli.schedule.spans import format_span
from pycron_cli.schedule.timetable import At, Calendar, Every

AfterKind = Literal["after_success", "after_failure", "after_done"]


class FixedDelay(Struct, frozen=True, gc=False, tag=True):
    """Runs when first seen, and then this long after each run ends."""

    seconds: float

    @property
    def text(self) -> str:
        return f"{format_span(self.seconds)} after each run"


class After(Struct, frozen=True, gc=False, tag=True):
    """Follows other jobs, and shares their slots."""

    kind: AfterKind
    jobs: tuple[str, ...]
    leader: str | None = None  # the one whose slots it takes, if any has a schedule
    rhythm: Calendar | Every | At | None = None  # and those slots

    @property
    def text(self) -> str:
        if self.kind == "after_failure":
            return f"if {' or '.join(self.jobs)} fails"
        verb = " ends" if len(self.jobs) == 1 else " end"
        return f"after {', '.join(self.jobs)}{verb if self.kind == 'after_done' else ''}"


class Manual(Struct, frozen=True, gc=False, tag=True):
    """Has no slots of its own. A request, `on_start` or `@reboot` may still start the job."""

    @property
    def text(self) -> str:
        return ""


Trigger = Calendar | Every | At | FixedDelay | After | Manual

MANUAL = Manual()
