"""The one door into the engine: `handle` takes events, and `decide` says what follows."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from pycron_cli.engine.agenda import Agenda
from pycron_cli.engine.context import Context
from pycron_cli.engine.cursor import FAR
from pycron_cli.engine.endings import migrate
from pycron_cli.engine.entry import Entry
from pycron_cli.engine.job_events import Unconfirmed, apply
from pycron_cli.engine.recovery import doubt_all_until, take_as_started
from pycron_cli.engine.roster import Roster
from pycron_cli.engine.view import EngineView
from pycron_cli.model import events, notices
from pycron_cli.model.effects import (
    Answer,
    Change,
    Conclude,
    Decision,
    Effect,
    End,
    Launch,
    Release,
)
from pycron_cli.model.events import Event, JobEvent, Requested
from pycron_cli.model.exits import CHECK, attempt_key
from pycron_cli.model.phrases import clock_behind_phrase
from pycron_cli.model.records import Start, notice
from pycron_cli.model.schedules import StoredSchedule
from pycron_cli.model.state import JobState


class Engine:
    """Decides what runs and when. It has no clock, file or socket, and does nothing itself."""

    def __init__(
        self,
        node: str,
        seed: str,
        boot: str,
        new_id: Callable[[], str],
        lead: float = 0.0,
        clustered: bool = False,
    ) -> None:
        """`seed` fixes the jitter, and `lead` is how long before a slot to ask for a `Prepare`."""
        self._context = Context(node, seed, boot, new_id)
        self._entries: dict[str, Entry] = {}
        self._context.jobs = self._entries
        self._agenda = Agenda(self._context, self._entries, lead)
        self._unconfirmed = Unconfirmed()
        self._roster = Roster(self._context, self._entries, self._agenda, clustered)
        self.view = EngineView(self._entries)

    def handle(self, event: Event, now: float) -> None:  # noqa: C901 - a flat table
        match event:
            case events.AttemptEnded():
                self._end_attempt(event, now)
            case events.StateRead():
                self._take_state(event, now)
            case events.Accepted(change):
                self._confirm(change)
            case events.NodesChanged(nodes):
                self._set_nodes(nodes)
            case events.Disconnected():
                self._hold_shared_jobs()
            case events.JobsRenamed(names, is_news):
                for old, new in names.items():
                    self._roster.rename(old, new, is_news, now)
                    self._unconfirmed.rename(old, new)
            case events.LimitsSet(max_parallel, pools, lost_after):
                self._context.lost_after = lost_after
                self._agenda.queue.max_parallel, self._agenda.queue.pools = max_parallel, pools
            case events.JobsLoaded():
                self._roster.load(event, now)
            case events.JobRemoved():
                self._roster.remove(event, now)
            case events.RemovedJobsExpired():
                self._roster.forget_removed(self._unconfirmed, now)
            case events.RunFound():
                self._recover(event, now)
            case events.SchedulerStarted():
                self._start(event, now)
            case events.SchedulerStopping():
                self._agenda.stopping = True
            case events.ClockStepped(seconds):
                self._step_clock(seconds, now)
            case events.WasAbsent(since, cause):
                self._context.was_absent(since, now, cause)
            case events.StateDeleted():
                self._roster.store_again()
            case events.Withdrawn(request):
                self._unconfirmed.withdraw(self._name_now(request.event.job), request)
            case _:
                self._submit(event, now)

    def decide(self, now: float) -> Decision:
        """Settle all that is due. Commit each change's state before acting on its effects."""
        self._agenda.settle(now)
        context, roster = self._context, self._roster
        changes = [self._change(name, effects) for name, effects in context.changed.items()]
        # One at a time, as a large load would leave the room for all of them in use for good.
        schedules = ((e.job.name, StoredSchedule.of(e.job, e.key)) for e in roster.rescheduled)
        decision = Decision(
            changes, context.effects, roster.wanted, schedules, roster.forgotten, roster.renamed
        )
        context.changed, context.effects = {}, []
        roster.wanted, roster.rescheduled, roster.forgotten, roster.renamed = [], [], [], {}
        return decision

    def next_wake(self) -> float:
        """When `decide` next has something to do, unless an event comes first."""
        return self._agenda.next_wake()

    def _change(self, name: str, effects: tuple[Effect, ...]) -> Change:
        entry = self._entries[name]
        entry.held = entry.shared
        launches = entry.job.pool and any(
            isinstance(each, Launch) and each.job.pool for each in effects
        )
        return Change(
            name, entry.state, effects, entry.shared, entry.job.pool if launches else None
        )

    def _name_now(self, name: str, run_id: str = "") -> str:
        entry = self._roster.find(name, run_id)
        return entry.job.name if entry else name

    # The scheduler and its clock.

    def _start(self, event: events.SchedulerStarted, now: float) -> None:
        context = self._context
        context.was_absent(-math.inf, now, "down")
        context.is_boot = event.is_boot
        context.horizon = now if event.once else math.inf
        for entry in self._roster.local_entries():
            if entry.job.name in event.once_shared:  # other nodes ran its slots
                entry.state.cursor = max(entry.state.cursor, now)
                entry.changed()
            for run in entry.state.runs_in("running"):
                if run.key not in context.own_attempts:
                    entry.give_up(run, event.lost, now)
            if event.unsaved_until:
                doubt_all_until(entry, event.unsaved_until, now)
            self._repeat_endings(entry)
        self._meet_clock(now)
        for name, entry in self._entries.items():
            in_doubt = event.state_was_corrupt or (event.unsaved_until and not event.is_boot)
            if in_doubt and entry.job.on_boot and not entry.job.on_start:
                entry.state.boot = context.boot  # it may well have run
            if entry.job.on_start or entry.job.on_boot:
                self._submit(events.StartDue(name), now)

    def _step_clock(self, seconds: float, now: float) -> None:
        self._context.effects.append(notice(now, notices.ClockStep(round(seconds, 3))))
        if seconds > 0:
            self._context.was_absent(now - seconds - 1, now, "asleep")
        for entry in self._roster.local_entries():
            entry.shift_spans(seconds)
        self._meet_clock(now)

    def _meet_clock(self, now: float) -> None:
        entries = self._roster.local_entries()
        seen = max((entry.state.cursor for entry in entries if entry.job.timetable), default=0)
        for entry in entries:
            entry.meet_clock(now)
            self._agenda.touch(entry)
        if seen - now > FAR:
            waiting = len(self.view.waiting_for_clock(now))
            words = clock_behind_phrase(seen - now, waiting)
            behind = notices.ClockBehind(round(seen - now, 3), waiting, error=words)
            self._context.effects.append(notice(now, behind))

    # Processes.

    def _recover(self, event: events.RunFound, now: float) -> None:
        name, run = self._name_now(event.job, event.run.id), event.run
        if run.attempt == CHECK:
            self._context.effects += End(run.id, "it is tested anew"), Release(run.id, CHECK)
            return
        if name not in self._entries:
            self._roster.remove(events.JobRemoved(name), now)
        entry = self._entries[name]
        if not entry.shared:
            take_as_started(entry, event, now)
            self._agenda.touch(entry)
        if event.certain if entry.shared else entry.is_running(run):
            self._context.own_attempts.add(run.key)
        else:
            self._context.effects.append(Release(run.id, run.attempt))

    def _end_attempt(self, event: events.AttemptEnded, now: float) -> None:
        """The record is this node's to write, whatever a cluster then makes of it."""
        entry = self._roster.find(event.job, event.run.id)
        if entry and event.run.attempt == CHECK and event.run.id in self._context.checking:
            self._submit(events.CheckEnded(entry.job.name, event.run.id, event.exit), now)
        if entry and entry.is_running(event.run):
            finish = entry.report(event.run, event.exit, now)
            if finish.job != event.job:  # its start and its output are under the former name
                finish = replace(finish, job=event.job)
            self._context.effects.append(finish)
            ended = min(event.exit.ended or now, now)
            if entry.shared:
                self._context.effects.append(Conclude(finish, ended, event.exit.values))
            else:
                self._submit(events.FinishLogged(event.job, finish, ended, event.exit.values), now)
        else:
            self._context.effects.append(Release(event.run.id, event.run.attempt))

    def _repeat_endings(self, entry: Entry) -> None:
        """A run may have been cancelled through another node, or an earlier scheduler."""
        for run in entry.state.runs:
            if run.ending and run.key in self._context.own_attempts:
                self._context.effects.append(End(run.id, run.ending))

    # One job's state.

    def _submit(self, submitted: JobEvent | Requested, now: float) -> None:
        event = submitted.event if isinstance(submitted, Requested) else submitted
        run_id = event.finish.run if isinstance(event, events.FinishLogged) else ""
        name = self._name_now(event.job, run_id)
        if isinstance(event, events.FailureTold) and name not in self._entries:
            return
        entry = self._entries[name]
        if entry.shared:
            self._unconfirmed.add(name, submitted)
            self._apply_unconfirmed(entry, now)
        else:
            self._apply(entry, submitted, now)

    def _apply_unconfirmed(self, entry: Entry, now: float) -> None:
        for submitted in () if entry.held else self._unconfirmed.take_waiting(entry.job.name):
            if self._apply(entry, submitted, now):
                self._unconfirmed.mark_applied(entry.job.name, submitted)

    def _apply(self, entry: Entry, submitted: JobEvent | Requested, now: float) -> bool:
        event = submitted.event if isinstance(submitted, Requested) else submitted
        self._agenda.touch(entry)
        # A run that has ended must not block a slot.
        is_an_end = isinstance(event, events.FinishLogged | events.CheckEnded)
        if not is_an_end and (entry.wake <= now or entry.aimed_from is None or entry.shared):
            self._agenda.advance(entry, now)  # what fell due before the event comes first
        refusal = apply(entry, event, now)
        answers = []
        if isinstance(submitted, Requested):
            run = entry.state.find(event.run) if isinstance(event, events.Triggered) else None
            answers.append(Answer(submitted.ticket, refusal, run.scheduled if run else None))
        if refusal:
            self._context.effects += answers
        else:
            entry.changed(*answers)
        return not refusal

    # The cluster.

    def _confirm(self, change: Change) -> None:
        self._unconfirmed.confirm(self._name_now(change.name))
        for effect in change.effects:
            if isinstance(effect, Start):
                self._context.own_attempts.add(attempt_key(effect.run, effect.attempt))
            elif isinstance(effect, Release):
                self._context.own_attempts.discard(attempt_key(effect.run_id, effect.attempt))

    def _take_state(self, event: events.StateRead, now: float) -> None:
        entry = self._roster.find(event.job)
        if not (entry and entry.shared):
            return
        name = entry.job.name
        self._context.changed.pop(name, None)  # decided on a state that is no longer etcd's
        # A job that etcd does not know has missed nothing, but a pause of it holds.
        remembered = JobState(cursor=max(now, entry.state.cursor), pause=entry.state.pause)
        entry.state = event.state or remembered
        migrate(entry.job, entry.state)
        entry.held = event.held
        entry.published |= entry.state.schedule_key == entry.key
        self._agenda.queue.update(entry)
        self._agenda.touch(entry)
        self._context.wake_dependents(name)
        self._context.to_advance.update(entry.job.upstreams)  # so that they trim their feeds
        self._repeat_endings(entry)
        if not event.held:
            if event.repaired:
                entry.changed()
            self._unconfirmed.rewind(name)
            self._apply_unconfirmed(entry, now)

    def _set_nodes(self, nodes: frozenset[str]) -> None:
        self._context.live_nodes = nodes
        for node in nodes:
            self._context.left_at.pop(node, None)
        for entry in self._entries.values():
            if entry.shared and entry.state.runs:
                self._agenda.touch(entry)

    def _hold_shared_jobs(self) -> None:
        self._context.left_at.clear()  # a node may come and go again while we cannot see it
        for name, entry in self._entries.items():
            if entry.shared:
                entry.held = True
                self._context.changed.pop(name, None)
                self._agenda.touch(entry)
