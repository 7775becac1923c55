"""Noticing that etcd has gone back, as after a restore from a backup, and making up for it.

A job's receipts hold the time of each node's last change, which only ever rises. So they are a
vector clock: etcd has lost a change if this node has seen a later receipt than etcd now has.
"""

import math

from msgspec.structs import replace

from pycron_cli.cluster.keyspace import RECEIPT_KEPT, Receipt, SharedJob
from pycron_cli.model.state import JobState, Pending, Run

# Another node may know more. This is longer than a lease, for which its old key keeps it out.
FROZEN_FOR = 20.0


def lost_receipts(found: SharedJob, known: SharedJob) -> dict[str, Receipt]:
    """By node, the last change of each that `found` lacks."""

    def is_lost(node: str, at: float) -> bool:
        if not (kept := found.receipts.get(node)):
            return at > _latest(found) - RECEIPT_KEPT
        return at > kept.at or (kept.follows is not None and kept.follows < at < kept.at)

    return {node: receipt for node, receipt in known.receipts.items() if is_lost(node, receipt.at)}


def merged(found: SharedJob, known: SharedJob, now: float) -> SharedJob:
    """What both say, such that nothing that either knows to have run can run again."""
    diverged = lost_receipts(known, found)
    state = _common_state(found.state, known.state, _latest(known)) if diverged else known.state
    lost = lost_receipts(found, known)
    receipts = known.receipts | {
        node: replace(receipt, follows=None) if node in lost else receipt
        for node, receipt in found.receipts.items()
        if node not in known.receipts or receipt.at >= known.receipts[node].at
    }
    state = replace(
        state, runs=tuple(map(replace, state.runs)), pending=tuple(map(replace, state.pending))
    )
    return frozen(replace(found, state=state, receipts=receipts), now)


def frozen(job: SharedJob, now: float) -> SharedJob:
    return replace(job, state=replace(job.state, frozen_until=now + FROZEN_FOR))


def for_own_disk(job: SharedJob) -> SharedJob:
    """Without a request's variables, and so without the unstarted runs that need them."""
    runs = (replace(run, env=()) for run in job.state.runs if run.phase == "running" or not run.env)
    receipts = {node: replace(each, earlier=()) for node, each in job.receipts.items()}
    state = replace(
        job.state,
        runs=tuple(runs),
        pending=tuple(each for each in job.state.pending if not each.env),
        feed=tuple(each for each in job.state.feed if not each.env),
        tokens=tuple(each for each in job.state.tokens if not each.env),
    )
    return replace(job, state=state, receipts=receipts)


def only_the_past(state: JobState) -> JobState:
    """For reports on a node whose scheduler is down. It holds nothing that could be run."""
    return replace(
        state, runs=(), backlog=(), pending=(), backfill=None, feed=(), tokens=(), values=()
    )


def _common_state(found: JobState, known: JobState, known_at: float) -> JobState:
    def is_new(run: Run) -> bool:
        by_schedule = run.trigger == "schedule" and run.scheduled > known.cursor
        return by_schedule or (run.started or 0) > known_at or _is_later_attempt(run, known)

    def cannot_repeat(run: Run) -> bool:
        unheard_of = run.trigger in ("schedule", "catch_up") and _is_unrun(run.scheduled, found)
        unheard_of |= run.trigger.startswith("after_") and run.scheduled not in found.joined
        unheard_of |= any(each.id == run.id for each in found.pending)
        unheard_of |= _is_later_attempt(run, found)
        return run.phase == "running" or run.key in unstarted or unheard_of

    def has_ended(run: Run) -> bool:
        results = filter(None, (found.last, known.last))
        return any(r.run == run.id and (run.started or math.inf) < r.ended for r in results)

    unstarted = {run.key for run in found.runs if run.phase != "running"}
    runs = {run.id: run for run in known.runs if cannot_repeat(run)}
    runs |= {run.id: run for run in found.runs if is_new(run)}
    further = max(found, known, key=lambda state: state.cursor)
    later = max(found, known, key=lambda state: state.last.ended if state.last else 0)
    marks = dict(known.marks_seen)
    endings = {ending.mark: ending for ending in (*found.feed, *known.feed)}
    # Of two states that have read different amounts, the one that has read more has done more.
    reader = max(known, found, key=lambda state: sum(mark for _, mark in state.marks_seen))
    other = found if reader is known else known

    def is_unbegun(pending: Pending) -> bool:
        is_news = not pending.repeats and pending.slot not in other.joined
        return is_news or any(each.id == pending.id for each in other.pending)

    return replace(
        later,
        schedule_key=further.schedule_key,
        cursor=further.cursor,
        offset=further.offset,
        runs=tuple(run for run in runs.values() if not has_ended(run)),
        backlog=tuple(
            slot for slot in further.backlog if _is_unrun(slot, found) and _is_unrun(slot, known)
        ),
        pending=tuple(each for each in reader.pending if is_unbegun(each) and each.id not in runs),
        joined=reader.joined,
        feed=tuple(ending for _, ending in sorted(endings.items())),
        success_mark=max(found.success_mark, known.success_mark),
        backfill=found.backfill and known.backfill and later.backfill,
        pause=found.pause or known.pause,
        mute=known.mute,
        marks_seen=tuple((name, max(mark, marks.get(name, 0))) for name, mark in found.marks_seen),
    )


def _is_later_attempt(run: Run, state: JobState) -> bool:
    return any(each.id == run.id and each.attempt < run.attempt for each in state.runs)


def _is_unrun(slot: float, state: JobState) -> bool:
    return slot > state.cursor or slot in state.backlog


def _latest(job: SharedJob) -> float:
    return max((receipt.at for receipt in job.receipts.values()), default=0)
