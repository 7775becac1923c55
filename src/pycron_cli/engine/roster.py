"""Jobs coming into the engine, changing, and leaving it."""

import math
from collections.abc import Container

from msgspec.structs import replace

from pycron_cli.engine.agenda import Agenda
from pycron_cli.engine.context import Context
from pycron_cli.engine.entry import Entry
from pycron_cli.model import events, notices
from pycron_cli.model.job import Job
from pycron_cli.model.records import notice
from pycron_cli.model.schedules import StoredSchedule, command_checksum
from pycron_cli.model.state import JobState
from pycron_cli.schedule.zone import UNNAMED, UTC_ZONE, zone_named

_REMEMBERED_FOR = 3 * 3600.0  # a removed job, in case it comes back as the clock goes back


class Roster:
    """Keeps an entry for each job, and notes what the ledger must fetch, store or delete."""

    def __init__(
        self, context: Context, entries: dict[str, Entry], agenda: Agenda, clustered: bool
    ) -> None:
        self.wanted: list[str] = []
        self.rescheduled: list[Entry] = []
        self.forgotten: list[str] = []
        self.renamed: dict[str, str | None] = {}
        self._successors: dict[str, str] = {}  # by former name
        self._context, self._entries, self._agenda = context, entries, agenda
        self._clustered = clustered

    def local_entries(self) -> list[Entry]:
        return [entry for entry in self._entries.values() if not entry.shared]

    def store_again(self) -> None:
        for entry in self._entries.values():
            self.rescheduled.append(entry)
            if not entry.shared:
                entry.changed()

    def load(self, event: events.JobsLoaded, now: float) -> None:
        schedules = {}
        for order, job in enumerate(event.jobs, event.position):
            known, state = self._entries.get(job.name), event.states.get(job.name)
            before = known.key if known else state.schedule_key if state else None
            entry = self._put(job, state, event.schedules.get(job.name), now)
            entry.order, entry.removed = order, False
            if entry.key != before:
                schedules[job.name] = job.when if job.enabled else "disabled"
        if schedules:
            self._context.effects.append(notice(now, notices.Schedules(schedules)))

    def _put(
        self, job: Job, state: JobState | None, stored: StoredSchedule | None, now: float
    ) -> Entry:
        if entry := self._entries.get(job.name):
            if job != entry.job or entry.removed:
                self._agenda.advance(entry, now)
                entry.redefine(job, now)
                self.rescheduled.append(entry)
        else:
            shared = self._clustered and not job.runs_on_every_node
            entry = Entry(self._context, job, state or JobState(), shared, now)
            self._entries[job.name] = entry
            self.wanted += [job.name] * shared
            self._compare_with_stored(entry, stored)
        self._agenda.add(entry)
        return entry

    def _compare_with_stored(self, entry: Entry, stored: StoredSchedule | None) -> None:
        job = entry.job
        if stored and stored.key != entry.key:
            timetable = stored.timetable(lambda n: job.zone if n == UNNAMED else zone_named(n))
            entry.earlier = (stored.key, timetable) if timetable else None
        if not stored or (stored.key, stored.command) != (entry.key, command_checksum(job)):
            self.rescheduled.append(entry)

    def find(self, name: str, run_id: str = "") -> Entry | None:
        """News of a run, or of a claim, may come under a name that its job no longer has."""
        entry = self._entries.get(name)
        if name in self._successors:
            successor = self.find(self._successors[name], run_id)
            if successor and (not entry or successor.state.find(run_id)):
                return successor
        return entry

    def rename(self, old: str, new: str, is_news: bool, now: float) -> None:
        if self._successors.pop(new, None):
            self.renamed[new] = None
        self._successors[old] = new
        if not is_news:
            return
        self.renamed[old] = new
        if entry := self._entries.get(old):
            self._move(entry, new, now)
        entry = self._entries[new]
        self.rescheduled.append(entry)
        if not entry.shared:
            entry.changed()

    def _move(self, entry: Entry, name: str, now: float) -> None:
        old, state, context = entry.job.name, entry.state, self._context
        if namesake := self._entries.get(name):  # a removed job that is still remembered
            if not (entry.shared or namesake.shared):
                state.runs += namesake.state.runs
                state.cursor = max(state.cursor, namesake.state.cursor)
            namesake.state = JobState()
            self._agenda.queue.update(namesake)
        self._agenda.forget(old)
        self._entries[name] = self._entries.pop(old)
        self.wanted = [name if each == old else each for each in self.wanted]
        if old in context.changed:
            context.changed[name] = context.changed.pop(old) + context.changed.get(name, ())
        entry.redefine(replace(entry.job, name=name), now)
        entry.wake = math.inf
        self._agenda.add(entry)
        context.effects.append(notice(now, notices.Schedules({name: entry.job.when})))

    def remove(self, event: events.JobRemoved, now: float) -> None:
        """The entry stays, switched off: it may have a run going, or come back."""
        if known := self._entries.get(event.job):
            job = replace(known.job, enabled=False, retries=0, overdue_after=None)
        else:
            job = Job(event.job, "", "/", UTC_ZONE, enabled=False)
            job = replace(job, scope="cluster" if event.shared else "node")
        self._put(job, event.state, event.schedule, now).removed = True

    def forget_removed(self, undecided: Container[str], now: float) -> None:
        """Drop removed jobs whose slots no clock step could bring round again."""
        for name, entry in list(self._entries.items()):
            state = entry.state
            if entry.removed and state.cursor < now - _REMEMBERED_FOR:
                is_busy = name in self._context.changed or name in undecided
                if not (state.runs or state.backlog or state.pending or is_busy):
                    del self._entries[name]
                    self._agenda.forget(name)
                    self.forgotten.append(name)
        for old, new in list(self._successors.items()):
            successor = self.find(new)
            if not (successor and (successor.held or successor.state.runs)):
                del self._successors[old]
                self.renamed[old] = None
