"""One job's runs, and every move between their phases."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from pycron_cli.engine import alerting
from pycron_cli.engine.context import Subject
from pycron_cli.engine.endings import end_run, keep_values, publish
from pycron_cli.engine.joins import InputError, inputs_from, join
from pycron_cli.engine.outcomes import finish_record, gives_way, retry_delay, start_record
from pycron_cli.model.effects import End, Launch
from pycron_cli.model.exits import STOPPED, Exit, attempt_key
from pycron_cli.model.job import Variables
from pycron_cli.model.notices import RetryDropped
from pycron_cli.model.records import (
    FORMAT_VERSION,
    Finish,
    Skip,
    SkipReason,
    TriggerName,
    instant_of,
    notice,
    stamp,
)
from pycron_cli.model.state import EndStatus, Pending, Result, Run
from pycron_cli.model.triggers import FixedDelay
from pycron_cli.model.workflow import is_slot, last_success_before

_END_STATUS: dict[str, EndStatus] = {"success": "success", "cancelled": "other"}


class Runs(Subject):
    """One job's runs, and the rules of overlap and retries that move them."""

    __slots__ = ()

    def add(self, run: Run) -> None:
        if run.phase == "waiting":
            run.check = "only_if" if self.job.only_if else "wait_for" if self.job.wait_for else None
        self.state.runs += (run,)
        self.changed()

    def most_at_once(self, trigger: TriggerName) -> int:
        if trigger == "backfill" and self.state.backfill and self.job.overlap != "allow":
            return self.state.backfill.parallel
        return self.job.max_instances if self.job.overlap == "allow" else 1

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
            booked_id = run.id if run.phase == "booked" else None
            record = self.skip(
                "overlap", run.scheduled, now, source=run, blocked_by=blocker.id, run=booked_id
            )
            alerting.note_blocked(self, blocker, record, now)
            return
        if self.state.runs:
            self._make_way_for(run, now)
        run.phase = "waiting"
        self.add(run)

    def _make_way_for(self, run: Run, now: float) -> None:
        if self.job.overlap == "replace":
            self.replace_rivals(run, now)
            return
        self._drop_retries_for(run, now)
        rivals = self._running_against(run) + self._waiting_against(run)
        if self.job.overlap == "queue" and rivals:
            rivals[0].blocked += 1

    def replace_rivals(self, run: Run, now: float) -> None:
        self._drop_retries_for(run, now)
        for rival in self._running_against(run) + self._waiting_against(run):
            if not rival.ending:
                alerting.note_replaced(self, rival, now)
            self.cancel(rival, f"replaced by run {run.id}", now)

    def _drop_retries_for(self, run: Run, now: float) -> None:
        for retry in self.state.runs_in("retrying"):
            if gives_way(self.job, retry):
                self._drop_retry(retry, f"run {run.id} fell due", now, final=True)

    def obstacle(self, run: Run) -> str | None:
        """What in the job itself keeps a waiting run from starting."""
        if self.state.frozen_until:
            return "cluster"
        if self.state.pause and run.trigger != "manual" and not run.is_requested:
            return "pause"
        running = self._running_against(run)
        if len(running) >= self.most_at_once(run.trigger):
            return f"run:{running[0].id}"
        return run.check

    def note_last_success(self, run: Run) -> None:
        run.last_success = last_success_before(self.job, self.state, run.scheduled)

    def start(self, run: Run, now: float) -> None:
        job, node = self.job, self.context.node
        run.phase, run.node, run.pool, run.started = "running", node, job.pool, now
        self.note_last_success(run)
        self.changed(start_record(job, run, node, now), Launch(job, replace(run)))

    def report(self, run: Run, end: Exit, now: float) -> Finish:
        return finish_record(self.job, self.state, run, end, self.context.node, now)

    def conclude(self, finish: Finish, ended: float, now: float, values: Variables = ()) -> None:
        """Act on an attempt's end. Doing so twice changes nothing."""
        run = self.state.find(finish.run)
        result = Result(
            finish.run, finish.outcome, ended, finish.duration, finish.exit_code, finish.node
        )
        if not run or run.phase != "running" or run.attempt != finish.attempt:
            self._replace_unknown(finish, result, values, now)
            return
        self.state.last = result
        self.remove(run, ended)
        if finish.will_retry:
            self.add(retry := self._retry_of(run, finish, ended))
            if finish.detail == STOPPED:  # no scheduler may ever come to try it again
                retry.failure = None
                alerting.judge(self, finish, now)
        else:
            self._count_final(run, finish, ended, values, now)

    def _replace_unknown(
        self, finish: Finish, result: Result, values: Variables, now: float
    ) -> None:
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
            self._count_final(
                self._late_run(finish),
                finish,
                max(result.ended, state.last_success or 0),
                values,
                now,
            )

    def _late_run(self, finish: Finish) -> Run:
        slot = round(instant_of(finish.scheduled) * 1000) / 1000
        run = Run(finish.run, finish.trigger, slot, slot, "running", repeats=True)
        run.on_slot = is_slot(self.job.rhythm, slot)
        with suppress(InputError):
            verdict = join(self, Pending(run.id, run.trigger, slot, run.on_slot, True, True))
            run.inputs = inputs_from(self, verdict.slots)
        return run

    def _count_final(
        self, run: Run, finish: Finish, ended: float, values: Variables, now: float
    ) -> None:
        if finish.outcome == "success":
            self.state.last_success = ended
            keep_values(self, run, values if len(values) == finish.values else None)
        end_run(self, run, _END_STATUS.get(finish.outcome, "failure"), now)
        alerting.judge(self, finish, now)

    def give_up(self, run: Run, end: Exit, now: float) -> None:
        """Settle a running run whose end nobody will ever report."""
        finish = self.report(run, end if end.error else replace(end, started=run.started), now)
        self.changed(finish)
        self.conclude(finish, now, now)

    def fail_unstarted(self, run: Run, end: Exit, now: float) -> None:
        run.phase = "running"
        self.give_up(run, end, now)

    def cancel(self, run: Run, why: str, now: float) -> None:
        if run.checker:
            self.changed(End(run.id, why))
        if run.phase == "running":
            run.ending = run.ending or why
            self.changed(End(run.id, run.ending))
        elif run.attempt > 1:
            self._drop_retry(run, why, now, final=False)
        else:
            self.remove(run, now)
            self.changed(self.report(run, Exit(ended_by="cancelled", detail=why), now))
            if run.phase != "booked":
                end_run(self, run, "other", now)

    def remove(self, run: Run, now: float) -> None:
        self.state.runs = tuple(other for other in self.state.runs if other is not run)
        if isinstance(self.job.trigger, FixedDelay) and run.phase != "booked":
            self.state.idle_since = now
        self.changed()

    def skip(
        self,
        reason: SkipReason,
        slot: float,
        now: float,
        count: int = 1,
        last: float | None = None,
        source: Run | Pending | None = None,
        status: EndStatus = "unstarted",
        **details: Any,
    ) -> Skip:
        """With no `source`, these are slots of the job's own schedule."""
        job, trigger = self.job, source.trigger if source else "schedule"
        record = Skip(
            FORMAT_VERSION, stamp(now), job.name, reason, job.slot_text(slot), count,
            job.slot_text(last) if last else None,
            trigger=None if trigger == "schedule" else trigger, **details,
        )  # fmt: skip
        self.changed(record)
        if not source or source.on_slot or status != "unstarted":
            publish(self, source, slot, status, now, last, count)
        if reason == "missed":
            alerting.note_missed(self, record, now)
        return record

    def _retry_of(self, run: Run, failure: Finish, ended: float) -> Run:
        due = ended + retry_delay(self.job, run)
        retry = Run(run.id, run.trigger, run.scheduled, due, "retrying", run.attempt + 1, run.env)
        return replace(
            retry, node=run.node if run.trigger == "start" else None, failure=failure,
            inputs=run.inputs, on_slot=run.on_slot, repeats=run.repeats, check=failure.check,
        )  # fmt: skip

    def _running_against(self, newcomer: Run) -> list[Run]:
        running = self.state.runs_in("running")
        if newcomer.trigger == "start":  # these are per node
            return [run for run in running if run.node == self.context.node]
        return running

    def _waiting_against(self, newcomer: Run) -> list[Run]:
        waiting = self.state.runs_in("waiting")
        if self.job.overlap == "allow":  # a backfill must not stand in the schedule's way
            waiting = [run for run in waiting if not run.is_requested]
        if newcomer.trigger == "start":
            return [run for run in waiting if run.node in (None, self.context.node)]
        return waiting

    def _drop_retry(self, run: Run, why: str, now: float, final: bool) -> None:
        self.remove(run, now)
        self.changed(notice(now, RetryDropped(self.job.name, run.id, why)))
        end_run(self, run, "failure" if final else "other", now)
        if final and run.failure:
            alerting.judge(self, replace(run.failure, will_retry=False), now)
