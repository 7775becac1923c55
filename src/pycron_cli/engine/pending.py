"""Slots that wait to become runs: a follower's, a rerun's and a backfill's, each in order."""

from itertools import chain

from pycron_cli.engine.endings import publish
from pycron_cli.engine.joins import InputError, Verdict, inputs_from, join
from pycron_cli.engine.runs import Runs
from pycron_cli.model.exits import Exit
from pycron_cli.model.records import MissCause
from pycron_cli.model.state import REQUESTED, EndStatus, Pending, Run, Token

MOST_PENDING = 1000


def line_up(runs: Runs, pending: Pending, now: float) -> None:
    runs.state.pending += (pending,)
    runs.changed()
    if len(runs.state.pending) > MOST_PENDING:
        drop(runs, runs.state.pending[0], now, "backlog")


def drop(runs: Runs, pending: Pending, now: float, cause: MissCause) -> None:
    _remove(runs, pending)
    runs.skip("missed", pending.slot, now, source=pending, cause=cause)


def cancel(runs: Runs, pending: Pending, why: str, now: float) -> None:
    _remove(runs, pending)
    runs.cancel(_run_for(pending, now), why, now)


def skip_for_upstream(
    runs: Runs,
    pending: Pending,
    upstream: str,
    now: float,
    last: float | None = None,
    count: int = 1,
) -> None:
    has_begun = any(status != "unstarted" for status in pending.heard.values()) or pending.repeats
    status: EndStatus = "other" if has_begun else "unstarted"
    runs.skip("upstream", pending.slot, now, count, last, pending, status, upstream=upstream)


def settle_pending(runs: Runs, now: float) -> None:
    """A backfill gives way to all else."""
    held_up = set()
    for pending in sorted(runs.state.pending, key=lambda each: each.trigger == "backfill"):
        lane = (pending.trigger, pending.on_slot, pending.repeats)
        if lane not in held_up and not _settle(runs, pending, now):
            held_up.add(lane)


def _settle(runs: Runs, pending: Pending, now: float) -> bool:
    """Says whether it has become a run, or has a record."""
    job, verdict = runs.job, join(runs, pending)
    pending.awaits = verdict.awaits
    if verdict.awaits:
        return False
    if verdict.blames:
        _remove(runs, pending)
        if not _keep_tokens(runs, pending, verdict):
            skip_for_upstream(runs, pending, verdict.blames, now)
    elif job.limits.next_allowed(pending.slot, job.zone) != pending.slot:
        _remove(runs, pending)
        publish(runs, pending, pending.slot, "unstarted", now)
    elif runs.state.pause and not pending.is_asked_for:
        _remove(runs, pending)
        runs.skip("paused", pending.slot, now, source=pending, status="other")
    elif _has_room(runs, pending):
        _remove(runs, pending)
        _begin(runs, pending, verdict, now)
    else:
        return False
    return True


def _has_room(runs: Runs, pending: Pending) -> bool:
    job, state = runs.job, runs.state
    going = state.runs_in("waiting", "running", "retrying")
    if pending.trigger == "backfill":
        others = [run for run in going if run.trigger != "backfill"]
        is_in_the_way = job.overlap != "allow" and bool(others or state.backlog)
        return not is_in_the_way and len(going) - len(others) < runs.most_at_once("backfill")
    if job.overlap == "replace" and pending.trigger not in REQUESTED:
        return not any(run.is_requested for run in going)
    return len(going) < runs.most_at_once(pending.trigger) and not state.runs_in("waiting")


def _begin(runs: Runs, pending: Pending, verdict: Verdict, now: float) -> None:
    state = runs.state
    used = [each for each in state.tokens if verdict.slots.get(each.upstream) == each.slot]
    env = dict(chain(*(token.env for token in used), pending.env))
    state.tokens = ()
    run = _run_for(pending, now)
    run.env = tuple(env.items())
    if runs.job.overlap == "replace" and not run.is_requested:
        runs.replace_rivals(run, now)
    runs.add(run)
    try:
        run.inputs = inputs_from(runs, verdict.slots)
    except InputError as error:
        runs.fail_unstarted(run, Exit(error=str(error)), now)


def _run_for(pending: Pending, now: float) -> Run:
    return Run(
        pending.id, pending.trigger, pending.slot, now, "waiting", env=pending.env,
        on_slot=pending.on_slot, repeats=pending.repeats,
    )  # fmt: skip


def _keep_tokens(runs: Runs, pending: Pending, verdict: Verdict) -> bool:
    """A success that belongs to no slot waits for the others'. Says if a slot will use it."""
    if pending.on_slot:
        return False
    kept = [each for each in runs.state.tokens if each.upstream not in pending.heard]
    fresh = [
        Token(name, pending.slot, pending.env) for name in pending.heard if name in verdict.slots
    ]
    runs.state.tokens = (*kept, *fresh)
    runs.context.to_advance.add(runs.job.name)
    is_for_a_slot = not any(runs.context.jobs[each.upstream].job.rhythm for each in fresh)
    return is_for_a_slot and runs.job.rhythm is not None and len(fresh) == len(pending.heard)


def _remove(runs: Runs, pending: Pending) -> None:
    runs.state.pending = tuple(each for each in runs.state.pending if each is not pending)
    runs.context.wake_dependents(runs.job.name)
    runs.changed()
