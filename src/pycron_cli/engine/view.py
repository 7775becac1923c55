"""The engine from outside, for `status`, metrics and whoever else only looks."""

import math
from collections.abc import Mapping

from pycron_cli.engine.cursor import FAR
from pycron_cli.engine.entry import Entry
from pycron_cli.model.job import Job
from pycron_cli.model.state import JobState


class EngineView:
    """Answers questions about the jobs, and changes nothing. Any thread may ask."""

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self._entries = entries

    def __contains__(self, name: object) -> bool:
        """Whether the jobfile has that job."""
        entry = self._entries.get(str(name))
        return entry is not None and not entry.removed

    def __len__(self) -> int:
        return sum(not entry.removed for entry in list(self._entries.values()))

    def names(self) -> list[str]:
        """In the jobfile's order."""
        entries = [entry for entry in list(self._entries.values()) if not entry.removed]
        return [entry.job.name for entry in sorted(entries, key=lambda entry: entry.order)]

    def find(self, name: str) -> tuple[Job, JobState] | None:
        """A removed job is still found while it is remembered."""
        entry = self._entries.get(name)
        return (entry.job, entry.state) if entry else None

    def job(self, name: str) -> Job | None:
        entry = self._entries.get(name)
        return entry.job if entry else None

    def is_shared(self, name: str) -> bool:
        entry = self._entries.get(name)
        return entry is not None and entry.shared

    def next_slot(self, name: str) -> float | None:
        entry = self._entries.get(name)
        return entry.slot if entry else None

    def waiting_for_clock(self, now: float) -> list[float]:
        """The cursors of this machine's jobs that lie far in the future."""
        entries = (each for each in list(self._entries.values()) if each.state.cursor > now + FAR)
        return [
            each.state.cursor
            for each in entries
            if each.key and each.job.timetable and not each.shared
        ]

    def owner_of(self, run_id: str) -> str | None:
        entries = self._entries.items()
        owners = (
            name
            for name, entry in entries
            if entry.state.find(run_id) or any(each.id == run_id for each in entry.state.pending)
        )
        return next(owners, None)

    def next_due(self) -> str | None:
        """When something next falls due, in its job's zone."""
        first = min(self._entries.values(), key=Entry.next_event, default=None)
        return first.job.zone.iso(due) if first and (due := first.next_event()) < math.inf else None
