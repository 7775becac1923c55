"""Which jobs need attention, and giving it to them."""

import math

from pycron_cli.engine.alerting import next_deadline
from pycron_cli.engine.context import Context
from pycron_cli.engine.entry import Entry
from pycron_cli.engine.feeds import foresee_following
from pycron_cli.engine.queue import ReadyQueue
from pycron_cli.engine.timers import Timers
from pycron_cli.model.effects import Prepare
from pycron_cli.model.faults import describe_fault
from pycron_cli.model.notices import InternalError
from pycron_cli.model.records import notice
from pycron_cli.model.state import Run

_AFTER_FAULT = 60.0
_SHORT_RUN = 1.0


class Agenda:
    """Advances the jobs whose timer has expired or that an event has touched, and starts runs."""

    def __init__(self, context: Context, entries: dict[str, Entry], lead: float) -> None:
        self.stopping = False
        self.queue = ReadyQueue(context.node, entries)
        self._context = context
        self._entries = entries
        self._lead = lead
        self._timers = Timers(entries)
        self._touched: dict[str, Entry] = {}
        self._faults: dict[str, str] = {}

    def add(self, entry: Entry) -> None:
        for upstream in entry.job.upstreams:
            self._context.followers.setdefault(upstream, set()).add(entry.job.name)
        self._context.wake_dependents(entry.job.name)
        self.touch(entry)

    def forget(self, name: str) -> None:
        self._touched.pop(name, None)
        self.queue.forget(name)

    def touch(self, entry: Entry) -> None:
        """Have the job advanced at the next decision."""
        self._touched[entry.job.name] = entry

    def next_wake(self) -> float:
        if self.stopping:
            return math.inf
        return 0.0 if self._context.to_advance else self._timers.soonest()

    def settle(self, now: float) -> None:
        """Advance every job that needs it, and start each run that there is room for."""
        for entry in self._timers.expire(now):
            self.touch(entry)
        while touched := self._take_touched():
            for entry in touched:
                self.advance(entry, now)
        for entry, run in () if self.stopping else self.queue.admissions():
            try:
                entry.start(run, now)
                if entry.state.pending:  # the next may have been waiting only for this start
                    self._context.to_advance.add(entry.job.name)
                if self._lead and entry.job.has_followers:
                    self._prepare_followers(entry, run, now)
                self._set_timer(entry, now)
            except Exception as error:
                self._contain(entry, error, now)
            self.queue.update(entry)

    def advance(self, entry: Entry, now: float) -> None:
        try:
            if not (entry.held or self.stopping):
                entry.advance(now)
            self._set_timer(entry, now)
        except Exception as error:
            self._contain(entry, error, now)
        self.queue.update(entry)

    def _prepare_followers(self, upstream: Entry, run: Run, now: float) -> None:
        """Only beside a short run does a spawn count, and a gate must not wait for hours."""
        last = upstream.state.last
        if not last or (last.duration or 0) < _SHORT_RUN:
            for name in (each.job.name for each in self._context.followers_of(upstream.job.name)):
                follower = self._entries[name]
                if foreseen := foresee_following(follower, run, now):
                    self._context.effects.append(Prepare(follower.job, foreseen))

    def _take_touched(self) -> list[Entry]:
        woken, self._context.to_advance = self._context.to_advance, set()
        for entry in filter(None, map(self._entries.get, sorted(woken))):
            self.touch(entry)
        touched, self._touched = self._touched, {}
        return list(touched.values())

    def _contain(self, entry: Entry, error: Exception, now: float) -> None:
        """A fault of ours in one job must not stop the others. It is tried again later."""
        name, fault = entry.job.name, describe_fault(error)
        entry.aimed_from = None
        self._timers.set(entry, now + _AFTER_FAULT)
        if self._faults.get(name) != fault:
            self._faults[name] = fault
            self._context.effects.append(notice(now, InternalError("engine", name, error=fault)))

    def _set_timer(self, entry: Entry, now: float) -> None:
        wake = math.inf
        if not (entry.held or self.stopping):
            wake = entry.next_event()
            deadline = max(next_deadline(entry), entry.state.frozen_until or 0)
            wake = min(wake if wake <= self._context.horizon else math.inf, deadline)
        if entry.shared and wake < math.inf:
            deference = self._context.deference(entry.job.name, wake, entry.period())
            if deference:
                self._timers.set(entry, wake + deference)
                return
        unprepared = wake == entry.due < math.inf and not (entry.next_id or entry.state.pause)
        if self._lead and unprepared and not entry.job.has_conditions:
            if wake - self._lead > now:
                wake -= self._lead
            else:
                self._context.effects.append(Prepare(entry.job, entry.foresee()))
        self._timers.set(entry, wake)
