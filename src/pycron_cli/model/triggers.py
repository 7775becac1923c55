"""What starts a job. A job has exactly one trigger."""

from msgspec import Struct

from pycron_cli.schedule.spans import format_span
from pycron_cli.schedule.timetable import At, Calendar, Every


class FixedDelay(Struct, frozen=True, gc=False, tag=True):
    """Runs when first seen, and then this long after each run ends."""

    seconds: float

    @property
    def text(self) -> str:
        return f"{format_span(self.seconds)} after each run"


class AfterSuccess(Struct, frozen=True, gc=False, tag=True):
    """Runs once each of these jobs has succeeded."""

    jobs: tuple[str, ...]

    @property
    def text(self) -> str:
        return f"after {', '.join(self.jobs)}"


class Manual(Struct, frozen=True, gc=False, tag=True):
    """Has no slots of its own. A request, `on_start` or `@reboot` may still start the job."""

    @property
    def text(self) -> str:
        return ""


Trigger = Calendar | Every | At | FixedDelay | AfterSuccess | Manual

MANUAL = Manual()
