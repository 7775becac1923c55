"""`only_if` and `wait_for`. A run waits, with no place in a pool, while one node tests them.

Testing twice does no harm, so a test that is lost with its scheduler is simply made again.
"""

import math

from msgspec.structs import replace

from pycron_cli.engine.runs import Runs
from pycron_cli.model.effects import Launch
from pycron_cli.model.exits import CHECK, Exit
from pycron_cli.model.state import Run
from pycron_cli.schedule.spans import format_span

_SLOWEST_CHECK = 60.0  # for a job with no timeout
_NOT_A_COMMAND = (126, 127)


def start_checks(runs: Runs, now: float) -> None:
    job, context = runs.job, runs.context
    for run in runs.state.runs_in("waiting"):
        if run.check == "only_if" and not job.only_if:  # a reload has taken it away
            run.check = "wait_for"
        if run.check == "wait_for" and not job.wait_for:
            run.check = None
        is_here = run.checker == context.node
        if run.id not in context.checking if is_here else run.checker not in context.live_nodes:
            run.checker = None
        if next_check(runs, run) <= now:
            _launch(runs, run, now)


def next_check(runs: Runs, run: Run) -> float:
    is_free = run.phase == "waiting" and run.node in (None, runs.context.node) and not run.checker
    is_due = run.check and is_free and runs.obstacle(run) == run.check
    return (run.check_at or 0.0) if is_due else math.inf


def _launch(runs: Runs, run: Run, now: float) -> None:
    job, limit = runs.job, runs.job.timeout or _SLOWEST_CHECK
    command = job.only_if if run.check == "only_if" else job.wait_for
    if run.check == "wait_for":
        run.check_until = run.check_until or now + job.wait_timeout
        limit = min(limit, max(run.check_until - now, min(job.wait_every, _SLOWEST_CHECK)))
    run.checker = runs.context.node
    runs.context.checking.add(run.id)
    runs.note_last_success(run)
    test = replace(job, command=command, timeout=limit, stdin=None, pool=None, has_followers=False)
    runs.changed(Launch(test, replace(run, attempt=CHECK, phase="running", started=now)))


def end_check(runs: Runs, run_id: str, end: Exit, now: float) -> None:
    run, context = runs.state.find(run_id), runs.context
    context.checking.discard(run_id)
    if not (run and run.check and run.checker == context.node):
        return
    run.checker, code = None, None if end.ended_by else end.code
    if end.ended_by == "cancelled" or not (end.has_status or end.error):
        return
    if code == 0:
        run.check = "wait_for" if run.check == "only_if" and runs.job.wait_for else None
        run.due = now
    elif run.check == "only_if" and code == 1:
        runs.remove(run, now)
        runs.skip("condition", run.scheduled, now, source=run, status="other", run=run.id)
    elif run.check == "only_if" or end.error or code in _NOT_A_COMMAND:
        runs.fail_unstarted(run, Exit(code=code, fault=f"its {run.check} {_how(end)}"), now)
    elif now >= (deadline := run.check_until or now):
        fault = f"its wait_for was not met within {format_span(runs.job.wait_timeout)}"
        runs.fail_unstarted(run, Exit(fault=fault), now)
    else:
        run.check_at = min(now + runs.job.wait_every, deadline)


def _how(end: Exit) -> str:
    if end.error:
        return f"could not start: {end.error}"
    if end.ended_by:
        return "did not end in time"
    return f"was killed by {end.signal}" if end.signal else f"exited with {end.code}"
