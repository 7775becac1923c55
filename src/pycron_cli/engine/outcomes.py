"""The records of a run, and what its end means for retries."""

from random import Random

from msgspec.structs import replace

from pycron_cli.model.exits import STOPPED, Exit
from pycron_cli.model.job import Job
from pycron_cli.model.records import FORMAT_VERSION, Finish, Outcome, Start, stamp
from pycron_cli.model.state import JobState, Run


def start_record(job: Job, run: Run, node: str, now: float) -> Start:
    scheduled = job.slot_text(run.scheduled)
    return Start(
        FORMAT_VERSION, stamp(now), job.name, run.id, run.attempt, run.trigger, scheduled, node,
        run.waited_for, tuple(name for name, _ in run.env),
    )  # fmt: skip


def finish_record(job: Job, state: JobState, run: Run, end: Exit, node: str, now: float) -> Finish:
    if end.fault and not (run.check or end.ended_by) and end.code not in (None, *job.success_codes):
        end = replace(end, fault=None)  # its exit code came first
    outcome = _outcome(job, end)
    return Finish(
        v=FORMAT_VERSION,
        ts=stamp(now),
        job=job.name,
        run=run.id,
        attempt=run.attempt,
        trigger=run.trigger,
        scheduled=job.slot_text(run.scheduled),
        node=run.node or node,
        started=None if end.started is None else stamp(end.started),
        delay=None if end.started is None else round(end.started - run.due, 6),
        duration=None if end.duration is None else round(end.duration, 6),
        outcome=outcome,
        exit_code=end.code,
        signal=end.signal,
        cpu=None if end.cpu is None else round(end.cpu, 6),
        output_bytes=end.output_bytes,
        truncated=end.truncated,
        will_retry=outcome in ("failed", "timeout") and _may_retry(job, state, run, end),
        peak_memory=end.peak_memory,
        error=end.error,
        detail=end.fault or end.detail,
        check=run.check if end.fault else None,
        values=len(end.values) if outcome == "success" else 0,
    )


def _outcome(job: Job, end: Exit) -> Outcome:
    if end.error:
        return "error"
    if end.fault:
        return "failed"
    if end.ended_by:  # a run that a stop cut short has not done its work, and nobody chose that
        return "timeout" if end.detail == STOPPED else end.ended_by
    if not end.has_status:
        return "unknown"
    return "success" if end.code in job.success_codes else "failed"


def _may_retry(job: Job, state: JobState, run: Run, end: Exit) -> bool:
    current = state.find(run.id)
    superseded = gives_way(job, run) and any(
        each is not current for each in state.runs_in("waiting")
    )
    return (
        run.attempt <= job.retries
        and end.code not in job.no_retry_codes
        and (job.enabled or run.trigger in ("manual", "rerun"))
        and not superseded
        and not (current and current.ending)
    )


def gives_way(job: Job, run: Run) -> bool:
    """Whether a newer run ends this one's retries, and does not wait behind them."""
    return (
        job.catch_up != "all"
        and not run.is_requested
        and (not job.upstreams or job.overlap == "replace")
    )


def retry_delay(job: Job, run: Run) -> float:
    doubled = min(job.retry_delay * 2.0 ** min(run.attempt - 1, 64), job.retry_max_delay)
    return doubled * (1 + Random(f"{run.id} {run.attempt}").random() / 10)
