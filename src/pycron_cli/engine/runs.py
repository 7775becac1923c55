"""One job's runs, and every move between their phases."""

from typing import Any

from msgspec.structs import replace

from pycron_cli.engine import alerting
from pycron_cli.engine.context import Subject
from pycron_cli.engine.outcomes import finish_record, retry_delay, start_record
from pycron_cli.model.effects import End, Launch
from pycron_cli.model.exits import STOPPED, Exit, attempt_key
from pycron_cli.model.notices import RetryDropped
from pycron_cli.model.records import (
    FORMAT_VERSION,
    Finish,
    Skip,
    SkipReason,
    notice,
    stamp,
)
from pycron_cli.model.state import Result, Run
from pycron_cli.model.triggers import FixedDelay


class Runs(Subject):
    """One job's runs, and the rules of overlap and retries that move them."""

    __slots__ = ()

    def add(self, run: Run) -> None:
        self.state.runs += (run,)
        self.changed()

    def blocker(self, newcomer: Run) -> Run | None:
        """The run because of which `overlap` turns a new one away."""
        if not self.state.runs:
            return None
        running, waiting = self._running_against(newcomer), self._waiting_against(newcomer)
        match self.job.overlap:
            case "skip":
                blocked = bool(running or waiting)
            case "queue":
                blocked = bool(waiting)
            case "allow":
                blocked = bool(waiting) or len(running) >= self.job.max_instances
            case "replace":
                blocked = False
        return (running + waiting)[0] if blocked else None

    def admit(self, run: Run, now: float) -> None:
        """Let a run that has fallen due wait for its start, or record that overlap stops it."""
        if blocker := self.blocker(run):
            trigger = None if run.trigger == "schedule" else run.trigger
            booked_id = run.id if run.phase == "booked" else None
            record = self.skip(
                "overlap", run.scheduled, now, blocked_by=blocker.id, trigger=trigger, run=booked_id
            )
            alerting.note_blocked(self, blocker, record, now)
            return
        if self.state.runs:
            self._make_way_for(run, now)
        run.phase = "waiting"
        self.add(run)

    def _make_way_for(self, run: Run, now: float) -> None:
        if self.job.catch_up != "all":
            for retry in self.state.runs_in("retrying"):
                self._drop_retry(retry, f"run {run.id} fell due", now, final=True)
        rivals = self._running_against(run) + self._waiting_against(run)
        if self.job.overlap == "replace":
            for rival in rivals:
                if not rival.ending:
                    alerting.note_replaced(self, rival, now)
                self.cancel(rival, f"replaced by run {run.id}", now)
        elif self.job.overlap == "queue" and rivals:
            rivals[0].blocked += 1

    def obstacle(self, run: Run) -> str | None:
        """What in the job itself keeps a waiting run from starting."""
        if self.state.frozen_until:
            return "cluster"
        if self.state.pause and run.trigger != "manual":
            return "pause"
        running = self._running_against(run)
        limit = self.job.max_instances if self.job.overlap == "allow" else 1
        return f"run:{running[0].id}" if len(running) >= limit else None

    def start(self, run: Run, now: float) -> None:
        job, node = self.job, self.context.node
        run.phase, run.node, run.pool, run.started = "running", node, job.pool, now
        self.changed(start_record(job, run, node, now), Launch(job, replace(run)))

    def report(self, run: Run, end: Exit, now: float) -> Finish:
        return finish_record(self.job, self.state, run, end, self.context.node, now)

    def conclude(self, finish: Finish, ended: float, now: float) -> None:
        """Act on an attempt's end. Doing so twice changes nothing."""
        run = self.state.find(finish.run)
        result = Result(
            finish.run, finish.outcome, ended, finish.duration, finish.exit_code, finish.node
        )
        if not run or run.phase != "running" or run.attempt != finish.attempt:
            self._replace_unknown(finish, result, now)
            return
        self.state.last = result
        self.remove(run, ended)
        if finish.will_retry:
            self.add(retry := self._retry_of(run, finish, ended))
            if finish.detail == STOPPED:  # no scheduler may ever come to try it again
                retry.failure = None
                alerting.judge(self, finish, now)
        else:
            self._count_final(finish, ended, now)

    def _replace_unknown(self, finish: Finish, result: Result, now: float) -> None:
        """The run was given up with its node, and here is its real result after all."""
        state, key = self.state, attempt_key(finish.run, finish.attempt)
        if key not in state.lost:
            return
        state.lost = tuple(other for other in state.lost if other != key)
        if not state.last or state.last.run == finish.run or state.last.ended < result.ended:
            state.last = result
        if finish.will_retry:
            why = "its node was cut off, and the run had been given up"
            self.changed(notice(now, RetryDropped(self.job.name, finish.run, why)))
        if finish.outcome == "success":  # a failure has been counted already, as `unknown`
            self._count_final(finish, max(result.ended, state.last_success or 0), now)

    def _count_final(self, finish: Finish, ended: float, now: float) -> None:
        if finish.outcome == "success":
            self.state.last_success = ended
            self.state.success_mark = max(ended, self.state.success_mark + 0.001)
        alerting.judge(self, finish, now)

    def give_up(self, run: Run, end: Exit, now: float) -> None:
        """Settle a running run whose end nobody will ever report."""
        finish = self.report(run, end if end.error else replace(end, started=run.started), now)
        self.changed(finish)
        self.conclude(finish, now, now)

    def cancel(self, run: Run, why: str, now: float) -> None:
        if run.phase == "running":
            run.ending = run.ending or why
            self.changed(End(run.id, run.ending))
        elif run.attempt > 1:
            self._drop_retry(run, why, now, final=False)
        else:
            self.remove(run, now)
            self.changed(self.report(run, Exit(ended_by="cancelled", detail=why), now))

    def remove(self, run: Run, now: float) -> None:
        self.state.runs = tuple(other for other in self.state.runs if other is not run)
        if isinstance(self.job.trigger, FixedDelay) and run.phase != "booked":
            self.state.idle_since = now
        self.changed()

    def skip(
        self, reason: SkipReason, slot: float, now: float, count: int = 1, **details: Any
    ) -> Skip:
        scheduled = self.job.slot_text(slot)
        record = Skip(
            FORMAT_VERSION, stamp(now), self.job.name, reason, scheduled, count, **details
        )
        self.changed(record)
        if reason == "missed":
            alerting.note_missed(self, record, now)
        return record

    def _retry_of(self, run: Run, failure: Finish, ended: float) -> Run:
        due = ended + retry_delay(self.job, run)
        retry = Run(run.id, run.trigger, run.scheduled, due, "retrying", run.attempt + 1, run.env)
        return replace(retry, node=run.node if run.trigger == "start" else None, failure=failure)

    def _running_against(self, newcomer: Run) -> list[Run]:
        running = self.state.runs_in("running")
        if newcomer.trigger == "start":  # these are per node
            return [run for run in running if run.node == self.context.node]
        return running

    def _waiting_against(self, newcomer: Run) -> list[Run]:
        waiting = self.state.runs_in("waiting")
        if newcomer.trigger == "start":
            return [run for run in waiting if run.node in (None, self.context.node)]
        return waiting

    def _drop_retry(self, run: Run, why: str, now: float, final: bool) -> None:
        self.remove(run, now)
        self.changed(notice(now, RetryDropped(self.job.name, run.id, why)))
        if final and run.failure:
            alerting.judge(self, replace(run.failure, will_retry=False), now)
