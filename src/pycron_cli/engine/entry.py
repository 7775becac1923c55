"""One job through time: everything that falls due for it, and when the next thing will."""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from pycron_cli.engine.catch_up import MAX_BACKLOG, Stretch, plan_catch_up, stretch, stretches
from pycron_cli.engine.context import Context
from pycron_cli.engine.outcomes import start_record
from pycron_cli.engine.runs import Runs
from pycron_cli.model.exits import Exit
from pycron_cli.model.job import Job
from pycron_cli.model.records import MissCause, SkipReason, TriggerName
from pycron_cli.model.slots import due_time, next_slot, whole_milliseconds
from pycron_cli.model.state import JobState, Pause, Run
from pycron_cli.model.triggers import FixedDelay
from pycron_cli.schedule.limits import TICK
from pycron_cli.schedule.timetable import Timetable

# How far the clock may go back without a slot repeating.
SMALL_STEP = 60.0
LARGE_STEP = 3 * 3600.0


class Entry(Runs):
    """A job in the engine: its runs, and the slots that it has yet to settle.

    `advance` looks only at the state and the time, so it may be called at any moment.
    """

    __slots__ = (
        "aimed_from", "due", "held", "key", "loaded", "next_id", "order", "places", "published",
        "removed", "shared", "slot", "wake",
    )  # fmt: skip

    def __init__(
        self, context: Context, job: Job, state: JobState, shared: bool, now: float
    ) -> None:
        super().__init__(context, job, state)
        self.shared = shared
        self.held = shared  # no decisions: its state is in the cluster's hands
        self.removed = False
        self.order = 0
        self.key = job.schedule_key
        self.loaded = now
        self.published = False
        self.slot: float | None = None
        self.due = self.wake = math.inf
        self.aimed_from: float | None = None  # the cursor that `slot` follows
        self.next_id: str | None = None  # given out ahead, so that the run can be prepared
        self.places: tuple[tuple[str | None, bool], ...] = ()  # as the queue last counted them

    def redefine(self, job: Job, now: float) -> None:
        key = job.schedule_key
        if key != self.key:
            timetable, slot = self.job.timetable, self.slot
            if not self.held and timetable and slot and (passed := stretch(timetable, slot, now)):
                self._skip_stretch("missed", passed, now, "rescheduled")
                self.state.cursor = passed.last
            self.key, self.loaded, self.published = key, now, False
        self.job, self.aimed_from, self.next_id = job, None, None

    def advance(self, now: float, entries: Mapping[str, "Entry"]) -> None:
        if self.state.schedule_key != self.key or not self.key:
            self._align(now, entries)
        if self.shared:
            self._settle_lost_runs(now)
        clock = min(now, self.context.horizon)
        pause = self.state.pause
        if pause and pause.until is not None and pause.until <= clock:
            self._settle_slots(pause.until, now)
            self.set_pause(None)
        self._settle_slots(clock, now)
        if self.job.upstreams and self.job.enabled:
            self._follow_successes(now, entries)
        if self.state.runs:
            self._promote(clock, now)
        if self.state.backlog:
            self._catch_up(now)
        self._aim()

    def next_event(self) -> float:
        state = self.state
        soonest = math.inf if state.pause and not self.job.timetable else self.due
        if state.pause and state.pause.until is not None:
            soonest = min(soonest, state.pause.until)
        for run in state.runs:
            if run.phase == "booked" or (run.phase == "retrying" and self._retry_has_room(run)):
                soonest = min(soonest, run.due)
        return soonest

    def period(self) -> float:
        """From the next slot to the one after."""
        timetable, slot = self.job.timetable, self.slot
        following = timetable.next_after(slot) if timetable and slot else None
        return following - slot if following and slot else math.inf

    def foresee(self) -> Run:
        """The run that the next slot will make."""
        self.next_id = self.context.new_id()
        return Run(self.next_id, "schedule", self.slot or self.due, self.due, "waiting")

    def start_with_scheduler(self, now: float) -> None:
        new_boot = self.job.on_boot and self.state.boot != self.context.boot
        if self.job.enabled and (self.job.on_start or new_boot):
            self.state.boot = self.context.boot if self.job.on_boot else None
            self._occasion("start", now)

    def is_running(self, run: Run) -> bool:
        """Whether this node has started that attempt, and has yet to conclude it."""
        if self.shared:
            return run.key in self.context.own_attempts
        return any(each.key == run.key for each in self.state.runs_in("running"))

    def recover(self, run: Run, certain: bool, now: float) -> None:
        """Take a run as started, if its process may have been and the state does not show it."""
        state, timetable, known = self.state, self.job.timetable, self.state.find(run.id)
        if known:
            is_news = known.attempt < run.attempt or known.phase != "running"
            is_news &= known.attempt <= run.attempt
        elif timetable and run.trigger in ("schedule", "catch_up"):
            is_news = run.scheduled > state.cursor or run.scheduled in state.backlog
        else:
            is_news = run.trigger == "schedule" and run.scheduled == next_slot(self.job, state)
        if not (is_news or (certain and not known)):
            return
        if timetable and run.trigger in ("schedule", "catch_up"):
            if first := timetable.next_after(state.cursor):
                passed = stretch(timetable, first, run.scheduled - TICK)
                self._skip_stretch("missed", passed, now, "down")
            state.cursor = max(state.cursor, run.scheduled)
            state.backlog = tuple(slot for slot in state.backlog if slot != run.scheduled)
        if known:
            self.remove(known, now)
        run = replace(run, phase="running", node=self.context.node, pool=self.job.pool)
        run.started = run.started or run.due
        self.add(run)
        if is_news:
            self.changed(start_record(self.job, run, self.context.node, now))

    def set_pause(self, pause: Pause | None) -> None:
        self.state.pause = pause
        self.changed()

    def shift_spans(self, step: float) -> None:
        """Keep the length of delays and pauses when the clock is set."""
        state = self.state
        for run in state.runs_in("retrying"):
            run.due += step
            self.changed()
        if state.idle_since is not None:
            state.idle_since += step
            self.changed()
        if state.pause and state.pause.until is not None:
            self.set_pause(Pause(state.pause.until + step))

    def rewind(self, setback: float, now: float) -> None:
        """Carry on by the new clock, if it went back further than this job tolerates."""
        fixed_time = self.job.timetable and self.job.timetable.fixed_time
        if self.state.idle_since:
            self.state.idle_since = min(self.state.idle_since, now)
        if self.state.cursor > now and setback > (LARGE_STEP if fixed_time else SMALL_STEP):
            self.reset(now)

    def reset(self, now: float) -> None:
        self.state.cursor = min(self.state.cursor, now)
        self.loaded = min(self.loaded, now)
        self.changed()

    def note_marks(self, entries: Mapping[str, "Entry"], floor: float = 0.0) -> None:
        seen = dict(self.state.marks_seen)
        self.state.marks_seen = tuple(
            (name, max(_mark(entries, name), seen.get(name, floor))) for name in self.job.upstreams
        )

    def _align(self, now: float, entries: Mapping[str, "Entry"]) -> None:
        """Bring a state that was made under another schedule into line with this one."""
        state = self.state
        newly = state.schedule_key != self.key and not self.published
        # Nodes whose jobfiles differ each say so once, or they would overwrite each other forever.
        if newly:
            self.changed()
            trigger = self.job.trigger  # a new `fixed_delay` runs at once
            state.idle_since = now - trigger.seconds if isinstance(trigger, FixedDelay) else None
        state.schedule_key = self.key
        if self.key:
            state.cursor = max(state.cursor, self.loaded)
            self.note_marks(entries, floor=self.loaded)
            return
        why = "the job was removed" if self.removed else "the job was disabled"
        for run in state.runs_in("booked", "waiting", "retrying"):
            if newly or self.removed or run.trigger != "manual":
                self.cancel(run, why, now)
        self.drop_backlog(len(state.backlog), now, "rescheduled")

    def _settle_lost_runs(self, now: float) -> None:
        context, own = self.context, self.context.own_attempts
        for run in self.state.runs:
            if run.node and run.node not in context.live_nodes:
                why = f"node {run.node} left the cluster"
                if run.phase == "running":
                    self.give_up(run, Exit(detail=why), now)
                else:
                    self.cancel(run, why, now)
            elif run.phase == "running" and run.node == context.node and run.key not in own:
                self.give_up(run, Exit(detail="this node died as it was starting the run"), now)

    def _aim(self) -> None:
        if self.job.timetable and self.aimed_from == self.state.cursor:
            return
        self.aimed_from = self.state.cursor
        slot = next_slot(self.job, self.state)
        if slot != self.slot:
            self.slot, self.next_id = slot, None
        self.due = math.inf if slot is None else due_time(self.job, slot, self.context.seed)

    def _settle_slots(self, clock: float, now: float) -> None:
        self._aim()
        job, state, first = self.job, self.state, self.slot
        if first is None or self.due > clock:
            return
        timetable, prepared, first_due = job.timetable, self.next_id, self.due
        if not timetable:  # `fixed_delay` waits out a pause, and is never too late
            if not state.pause:
                self._admit_slot("schedule", first, first_due, now, prepared)
            return
        newest, due = self._move_cursor(timetable, first, clock)
        if state.pause:
            self._skip_stretch("paused", stretch(timetable, first, newest), now)
            return
        plan = plan_catch_up(
            job, timetable, first, newest, now - due <= job.max_late, self._behind(), now
        )
        if plan.missed:
            self._skip_stretch("missed", plan.missed, now, self.context.miss_cause(first_due))
        if plan.backlog:
            state.backlog += plan.backlog
            self.drop_backlog(len(state.backlog) - MAX_BACKLOG, now, "backlog")
            self.changed()
        if plan.start:
            self._admit_slot(plan.start, newest, due, now, prepared if newest == first else None)

    def _move_cursor(self, timetable: Timetable, first: float, clock: float) -> tuple[float, float]:
        """To the newest slot that is due. Returns that slot, and when it fell due."""
        state, due = self.state, self.due
        state.cursor = first
        self._aim()
        if self.due > clock:
            return first, due
        state.cursor = timetable.latest(first, clock) or first
        if due_time(self.job, state.cursor, self.context.seed) > clock:
            state.cursor = timetable.latest(first, state.cursor - TICK) or first
        return state.cursor, due_time(self.job, state.cursor, self.context.seed)

    def _behind(self) -> bool:
        return bool(self.state.backlog) or any(
            run.trigger == "catch_up" or (run.attempt > 1 and run.trigger != "manual")
            for run in self.state.runs
        )

    def _admit_slot(
        self, trigger: TriggerName, slot: float, due: float, now: float, prepared: str | None
    ) -> None:
        self.next_id = None
        self.admit(Run(prepared or self.context.new_id(), trigger, slot, due, "waiting"), now)

    def _occasion(self, trigger: TriggerName, now: float) -> None:
        """A slot that an event makes, not the calendar."""
        slot = whole_milliseconds(now)
        if self.job.limits.next_allowed(slot, self.job.zone) != slot:
            self.changed()
        elif self.state.pause:
            self.skip("paused", slot, now, trigger=trigger)
        else:
            node = self.context.node if self.shared and trigger == "start" else None
            self.admit(Run(self.context.new_id(), trigger, slot, slot, "waiting", node=node), now)

    def _follow_successes(self, now: float, entries: Mapping[str, "Entry"]) -> None:
        if all(_mark(entries, name) > seen for name, seen in self.state.marks_seen):
            self.note_marks(entries)
            self._occasion("after_success", now)

    def _promote(self, clock: float, now: float) -> None:
        for run in sorted(self.state.runs_in("booked", "retrying"), key=lambda run: run.due):
            if run.due > clock or self.state.find(run.id) is not run:
                continue
            if run.phase == "booked":
                self.remove(run, now)
                self.admit(run, now)
            elif self._retry_has_room(run):
                run.phase = "waiting"
                self.changed()

    def _retry_has_room(self, run: Run) -> bool:
        return not self.state.runs_in("waiting") and self.obstacle(run) != "pause"

    def _catch_up(self, now: float) -> None:
        state, within = self.state, self.job.catch_up_within
        if state.pause or state.runs_in("waiting", "running", "retrying"):
            return
        if within is not None:
            oldest = now - max(within, self.job.max_late + self.job.jitter)
            expired = next((i for i, slot in enumerate(state.backlog) if slot >= oldest), None)
            self.drop_backlog(len(state.backlog) if expired is None else expired, now, "backlog")
        if state.backlog:
            slot, state.backlog = state.backlog[0], state.backlog[1:]
            self.add(Run(self.context.new_id(), "catch_up", slot, min(slot, now), "waiting"))

    def drop_backlog(self, count: int, now: float, cause: MissCause) -> None:
        """Give up on the oldest slots, with a record for each unbroken stretch of them."""
        if count <= 0:
            return
        dropped, self.state.backlog = self.state.backlog[:count], self.state.backlog[count:]
        for slots in stretches(self.job.timetable, dropped):
            self._skip_stretch("missed", slots, now, cause)

    def _skip_stretch(
        self, reason: SkipReason, slots: Stretch | None, now: float, cause: MissCause | None = None
    ) -> None:
        if slots:
            last = self.job.slot_text(slots.last) if slots.size > 1 else None
            self.skip(reason, slots.first, now, slots.size, last=last, cause=cause)


def _mark(entries: Mapping[str, Entry], name: str) -> float:
    return entries[name].state.success_mark if name in entries else 0.0
