"""One job through time: everything that falls due for it, and when the next thing will."""

import math

from pycron_cli.engine.alerting import check_deadlines
from pycron_cli.engine.conditions import next_check, start_checks
from pycron_cli.engine.context import Context
from pycron_cli.engine.cursor import EARLIEST, FAR, follow_zone, pass_settled, rewind
from pycron_cli.engine.endings import migrate, trim_feed
from pycron_cli.engine.feeds import read_feeds
from pycron_cli.engine.lost_runs import given_up_at, settle_lost_runs
from pycron_cli.engine.pending import drop, settle_pending
from pycron_cli.engine.repeats import advance_backfill, end_backfill
from pycron_cli.engine.slots import Slots
from pycron_cli.model.job import Job
from pycron_cli.model.notices import BootAwaited
from pycron_cli.model.records import notice
from pycron_cli.model.slots import whole_milliseconds
from pycron_cli.model.state import Hold, JobState, Run
from pycron_cli.model.triggers import After, FixedDelay
from pycron_cli.schedule.timetable import Timetable


class Entry(Slots):
    """A job in the engine.

    `advance` looks only at the state and the time, so it may be called at any moment.
    """

    __slots__ = (
        "earlier", "key", "order", "places", "published", "removed", "wake",
    )  # fmt: skip

    def __init__(
        self, context: Context, job: Job, state: JobState, shared: bool, now: float
    ) -> None:
        super().__init__(context, job, state, now)
        self.shared = shared
        self.held = shared
        self.removed = False
        migrate(job, state)
        self.order = 0
        self.key = job.schedule_key
        self.earlier: tuple[int, Timetable] | None = None  # its last schedule, and the key of that
        self.published = False
        self.wake = math.inf
        self.places: tuple[tuple[str | None, bool], ...] = ()  # as the queue last counted them

    @property
    def settled_timetable(self) -> Timetable | None:
        """The one that the state's cursor belongs to, if it is known."""
        if self.state.schedule_key == self.key:
            return self.job.timetable if self.key else None
        key, timetable = self.earlier or (None, None)
        return timetable if key == self.state.schedule_key else None

    def redefine(self, job: Job, now: float) -> None:
        key = job.schedule_key
        if key != self.key:
            if timetable := self.settled_timetable:
                self.earlier = (self.state.schedule_key, timetable)
            self.key, self.published = key, False
        if key != self.state.schedule_key or job.zone is not self.job.zone:
            self.loaded = now
        self.job, self.aimed_from, self.next_id = job, None, None

    def advance(self, now: float) -> None:
        state, clock = self.state, min(now, self.context.horizon)
        if state.frozen_until and now < state.frozen_until:
            return
        state.frozen_until = None
        state.catch_up_at = state.catch_up_at if self.job.jitter else None
        self._check_cursor(now)
        is_clock_unset = now < EARLIEST <= state.cursor  # so who knows what has been missed
        if (state.schedule_key != self.key or not self.key) and not is_clock_unset:
            self._align(now)
        if self.shared:
            settle_lost_runs(self, now)
        if state.pause and state.pause.until is not None and state.pause.until <= clock:
            self._settle_slots(state.pause.until, now)
            self.set_pause(None)
        self._settle_slots(clock, now)
        if state.runs:
            self._promote(clock, now)
        if state.backlog and self.job.enabled:
            self._catch_up(now)
        self._advance_workflow(now)
        self._aim()
        self.note_offset(self.job.timetable)
        check_deadlines(self, now)

    def _advance_workflow(self, now: float) -> None:
        job, state = self.job, self.state
        if isinstance(job.trigger, After) and job.enabled:
            read_feeds(self, job.trigger, now)
        while state.pending or state.backfill:
            before = state.pending, state.backfill
            advance_backfill(self, now)
            settle_pending(self, now)
            if (state.pending, state.backfill) == before:
                break
        if state.feed:
            trim_feed(self)
        if any(run.check for run in state.runs):
            start_checks(self, now)

    def next_event(self) -> float:
        state = self.state
        if state.frozen_until:
            return state.frozen_until
        soonest = math.inf if state.pause and not self.job.timetable else self.due
        soonest = max(soonest, state.catch_up_at or 0)
        if state.pause and state.pause.until is not None:
            soonest = min(soonest, state.pause.until)
        for run in state.runs:
            if run.phase == "booked" or (run.phase == "retrying" and self._retry_has_room(run)):
                soonest = min(soonest, run.due)
            elif self.shared and run.phase == "running":
                soonest = min(soonest, given_up_at(self, run))
            elif run.check:
                soonest = min(soonest, next_check(self, run))
        return soonest

    def start_with_scheduler(self, now: float) -> None:
        job, state, context = self.job, self.state, self.context
        if not job.enabled:
            return
        is_new, is_new_boot = state.boot is None, job.on_boot and state.boot != context.boot
        state.boot = context.boot if job.on_boot else None
        if job.on_start or (is_new_boot and (context.is_boot or not is_new)):
            self._start_now(now)
        elif is_new_boot:  # cron, or whatever had the job before, has run it in this boot
            self.changed(notice(now, BootAwaited(job.name)))

    def is_running(self, run: Run) -> bool:
        """Whether this node has started that attempt, and has yet to conclude it."""
        if self.shared:
            return run.key in self.context.own_attempts
        return any(each.key == run.key for each in self.state.runs_in("running"))

    def set_pause(self, pause: Hold | None) -> None:
        self.state.pause = pause
        self.changed()

    def shift_spans(self, step: float) -> None:
        """Keep the length of delays when the clock is set. A pause ends by the wall clock."""
        state = self.state
        for run in state.runs_in("retrying"):
            run.due += step
            self.changed()
        if state.idle_since is not None:
            state.idle_since += step
            self.changed()

    def meet_clock(self, now: float) -> None:
        """At a start, and after a step: the clock may be far from what the state has seen."""
        state = self.state
        if self.loaded < EARLIEST <= now or self.loaded > now:
            self.loaded = now
        self._forget_unset_clock()
        if state.idle_since and state.idle_since > now:
            state.idle_since = now
            self.changed()
        for run in state.runs_in("retrying"):
            run.due = min(run.due, now + 1.1 * self.job.retry_max_delay)
        if state.cursor - now > FAR and rewind(state, now):
            self.note_offset(self.settled_timetable)
            self.changed()

    def reset(self, now: float) -> None:
        """Someone says that the clock is right, whatever has been settled after it."""
        state = self.state
        state.cursor, state.since = min(state.cursor, now), min(state.since, now)
        state.ahead, state.gaps, state.frozen_until = (), (), None
        self.loaded = min(self.loaded, now)
        self.note_offset(self.job.timetable)
        self.changed()

    def note_offset(self, timetable: Timetable | None) -> None:
        state = self.state
        state.offset = (
            timetable.zone.offset(state.cursor) if timetable and timetable.wall_times else None
        )

    def _forget_unset_clock(self) -> None:
        """A job that has only known a clock that was not set has missed nothing."""
        state = self.state
        if state.schedule_key and state.cursor < EARLIEST <= self.loaded:
            state.cursor = state.since = self.loaded
            state.offset = None
            self.changed()

    def _check_cursor(self, now: float) -> None:
        state, timetable = self.state, self.job.timetable
        self._forget_unset_clock()
        if state.ahead and pass_settled(state, now):
            self.note_offset(self.settled_timetable)
            self.changed()
        if timetable and state.schedule_key == self.key:
            follow_zone(state, timetable.zone)

    def _align(self, now: float) -> None:
        """Bring a state that was made under another schedule into line with this one."""
        state = self.state
        newly = state.schedule_key != self.key and not self.published
        # Nodes whose jobfiles differ each say so once, or they would overwrite each other forever.
        if newly:
            self.changed()
            trigger = self.job.trigger  # a new `fixed_delay` runs at once
            state.idle_since = now - trigger.seconds if isinstance(trigger, FixedDelay) else None
        if state.schedule_key != self.key:
            self._move_cursor_to_new_schedule(now)
        state.schedule_key = self.key
        if self.key:
            return
        why = "the job was removed" if self.removed else "the job was disabled"
        for run in state.runs_in("booked", "waiting", "retrying"):
            if newly or self.removed or run.trigger not in ("manual", "rerun"):
                self.cancel(run, why, now)
        for pending in state.pending:
            if newly or self.removed or not pending.is_asked_for or pending.trigger == "backfill":
                drop(self, pending, now, "rescheduled")
        end_backfill(self, now, why)
        state.marks_seen = state.tokens = ()
        self.drop_backlog(len(state.backlog), now, "rescheduled")

    def _move_cursor_to_new_schedule(self, now: float) -> None:
        state, old, new = self.state, self.settled_timetable, self.job.timetable
        walls = new.wall_times if new and self.key else None
        only_the_zone = bool(
            old and new and walls and walls == old.wall_times
            and old.limits.except_days == new.limits.except_days
            and old.limits.except_yearly == new.limits.except_yearly
            and old.identity() != new.identity()
        )  # fmt: skip
        if old and not only_the_zone:
            follow_zone(state, old.zone)
            self._settle_earlier_schedule(old, now)
            self.note_offset(old)
        settled = state.cursor
        if new and walls:
            follow_zone(state, new.zone)
        if self.key and not only_the_zone:
            state.since = state.since if settled else self.loaded
            state.cursor = max(state.cursor, settled, self.loaded)
        state.catch_up_at = None
        self.earlier = self.earlier if self.shared else None

    def _start_now(self, now: float) -> None:
        slot, node = whole_milliseconds(now), self.context.node if self.shared else None
        run = Run(self.context.new_id(), "start", slot, slot, "waiting", node=node, on_slot=False)
        if self.job.limits.next_allowed(slot, self.job.zone) != slot:
            self.changed()
        elif self.state.pause:
            self.skip("paused", slot, now, source=run)
        else:
            self.admit(run, now)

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
        return (run.is_requested or not self.state.runs_in("waiting")) and self.obstacle(
            run
        ) != "pause"
