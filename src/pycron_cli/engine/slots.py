"""One job's slots: each starts, joins the backlog, or gets a record that says why not."""

import math

from pycron_cli.engine.catch_up import (
    MAX_BACKLOG,
    CatchUpPlan,
    Stretch,
    plan_catch_up,
    stretch,
    stretches,
)
from pycron_cli.engine.context import Context
from pycron_cli.engine.cursor import note_gap
from pycron_cli.engine.runs import Runs
from pycron_cli.model.job import Job
from pycron_cli.model.records import MissCause, SkipReason, TriggerName
from pycron_cli.model.slots import due_time, next_slot
from pycron_cli.model.state import JobState, Run
from pycron_cli.schedule.limits import TICK
from pycron_cli.schedule.timetable import Timetable


class Slots(Runs):
    """A job's runs, and the slots that it has yet to settle."""

    __slots__ = ("aimed_from", "due", "loaded", "next_id", "slot")

    def __init__(self, context: Context, job: Job, state: JobState, now: float) -> None:
        super().__init__(context, job, state)
        self.loaded = now  # when its schedule was
        self.slot: float | None = None
        self.due = math.inf
        self.aimed_from: float | None = None  # the cursor that `slot` follows
        self.next_id: str | None = None  # given out ahead, so that the run can be prepared

    def period(self) -> float:
        """From the next slot to the one after."""
        timetable, slot = self.job.timetable, self.slot
        following = timetable.next_after(slot) if timetable and slot else None
        return following - slot if following and slot else math.inf

    def foresee(self) -> Run:
        """The run that the next slot will make."""
        self.next_id = self.context.new_id()
        slot = self.slot or self.due
        return Run(self.next_id, "schedule", slot, self.due, "waiting", pool=self.job.pool)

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
        if job.jitter and self._waits_for_jitter(timetable, first, now):
            return
        before = state.cursor
        newest, due = self._move_cursor(timetable, first, clock)
        if state.pause:
            self.skip_stretch("paused", stretch(timetable, first, newest), now)
            return
        on_time = now - due <= job.max_late
        plan = plan_catch_up(job, timetable, first, newest, on_time, self._behind(), now)
        self._follow_plan(plan, timetable, before, first_due, now)
        if plan.start:
            self._admit_slot(plan.start, newest, due, now, prepared if newest == first else None)

    def _settle_earlier_schedule(self, timetable: Timetable, now: float) -> None:
        """The slots that fell due before the schedule changed, which nobody was there to see."""
        state, job = self.state, self.job
        if state.pause and (first := timetable.next_after(state.cursor)):
            until = min(self.loaded, state.pause.until or math.inf)
            if paused := stretch(timetable, first, until):
                self.skip_stretch("paused", paused, now)
                state.cursor = paused.last
        first = timetable.next_after(state.cursor)
        if first and (passed := stretch(timetable, first, self.loaded)):
            before, state.cursor, plan = state.cursor, passed.last, CatchUpPlan(passed)
            if job.enabled:
                plan = plan_catch_up(job, timetable, first, passed.last, False, self._behind(), now)
            self._follow_plan(plan, timetable, before, first, now)
            if plan.start:
                self._admit_slot(plan.start, passed.last, passed.last, now, None)

    def _follow_plan(
        self, plan: CatchUpPlan, timetable: Timetable, after: float, due: float, now: float
    ) -> None:
        if plan.missed:
            cause = self.context.miss_cause(due)
            cause = "rescheduled" if cause == "late" and plan.missed.first <= self.loaded else cause
            self.skip_stretch("missed", plan.missed, now, cause)
            following = timetable.next_after(plan.missed.last) or math.inf
            note_gap(self.state, (after, min(following - TICK, self.state.cursor + TICK / 2)))
        if plan.backlog:
            self.state.backlog += plan.backlog
            self.drop_backlog(len(self.state.backlog) - MAX_BACKLOG, now, "backlog")
            self.changed()

    def _waits_for_jitter(self, timetable: Timetable, first: float, now: float) -> bool:
        """Jobs that are spread out on time must not all start together after downtime."""
        job, state, until = self.job, self.state, self.state.catch_up_at
        state.catch_up_at = None
        if job.catch_up == "none" or state.pause or self.context.horizon < math.inf:
            return False
        if until is None or not now - job.max_late <= until <= now + job.jitter:
            is_one_slot = (timetable.next_after(first) or math.inf) > now
            if (is_one_slot and now - self.due <= job.max_late) or self._behind():
                return False
            until = due_time(job, now, self.context.seed)
            self.changed()
        state.catch_up_at = until if until > now else None
        return until > now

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
            run.trigger == "catch_up" or (run.attempt > 1 and run.trigger in ("schedule", "start"))
            for run in self.state.runs
        )

    def _admit_slot(
        self, trigger: TriggerName, slot: float, due: float, now: float, prepared: str | None
    ) -> None:
        self.next_id = None
        if self._is_held_up_by_request():
            self.state.backlog += (slot,)
            self.drop_backlog(len(self.state.backlog) - MAX_BACKLOG, now, "backlog")
            self.changed()
        else:
            run = Run(prepared or self.context.new_id(), trigger, slot, due, "waiting")
            run.on_slot = self.job.timetable is not None
            self.admit(run, now)

    def _is_held_up_by_request(self) -> bool:
        """A rerun or backfill delays slots, and costs none, if the job can ever make that up."""
        job, state = self.job, self.state
        if not (state.runs and job.timetable) or job.overlap == "allow":
            return False
        if any(run.is_requested for run in state.runs):
            return True
        is_making_up = state.backlog or (state.backfill and self._behind())
        return bool(is_making_up and state.last and (state.last.duration or 0) < self.period())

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
            self.skip_stretch("missed", slots, now, cause)

    def skip_stretch(
        self, reason: SkipReason, slots: Stretch | None, now: float, cause: MissCause | None = None
    ) -> None:
        if slots:
            last = slots.last if slots.size > 1 else None
            self.skip(reason, slots.first, now, slots.size, last, cause=cause)
