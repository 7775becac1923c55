"""Running slots again on request: a rerun, a backfill, or a trigger in place of a failed slot."""

from msgspec.structs import replace

from pycron_cli.engine.context import Subject
from pycron_cli.engine.joins import InputError, inputs_from, join
from pycron_cli.engine.pending import line_up
from pycron_cli.engine.runs import Runs
from pycron_cli.model import events, notices
from pycron_cli.model.records import notice
from pycron_cli.model.state import Backfill, Pending, Run
from pycron_cli.model.workflow import MOST_BACKFILLED, awaited, covers, has_in_hand, is_slot
from pycron_cli.schedule.limits import TICK

_MOST_AHEAD = 5  # slots by which a backfill may lead any job downstream


def rerun(runs: Runs, event: events.Rerun, now: float) -> str | None:
    """Returns the reason, if it is refused."""
    job, slot, failed = runs.job, event.slot, runs.state.failed
    on_slot = failed.on_slot if failed and failed.slot == slot else is_slot(job.rhythm, slot)
    which = f"the slot of {job.name} at {job.slot_text(slot)}"
    if slot > now or awaited(runs.context.find, job.name, slot):
        return f"{which} has not ended yet"
    pending = Pending(event.run, "rerun", slot, on_slot, True, True, event.env)
    verdict = join(runs, pending)
    if verdict.blames:
        return f"{verdict.blames} has not succeeded for {which}; rerun that, and this follows"
    try:
        inputs_from(runs, verdict.slots)
    except InputError as error:
        return str(error)
    line_up(runs, pending, now)
    return None


def stand_in(runs: Runs, run: Run) -> str | None:
    """A run by hand of an upstream whose latest result is a failure is for that slot."""
    job, state, failed = runs.job, runs.state, runs.state.failed
    if not (job.has_followers and failed and (failed.on_slot or job.upstreams)):
        return None
    if failed.slot >= (state.last_slot or 0) and not has_in_hand(state, failed.slot):
        run.scheduled, run.on_slot, run.repeats = failed.slot, failed.on_slot, True
        verdict = join(runs, Pending(run.id, "manual", failed.slot, failed.on_slot, True, True))
        try:
            run.inputs = inputs_from(runs, verdict.slots)
        except InputError as error:
            return str(error)
    return None


def begin_backfill(subject: Subject, backfill: Backfill, now: float) -> str | None:
    """Returns the reason, if it is refused."""
    job, rhythm = subject.job, subject.job.rhythm
    if not rhythm:
        return f"{job.name} has no slots"
    if subject.state.backfill:
        return f"{job.name} is being backfilled already; `pycron cancel {job.name}` ends that"
    count = sum(rhythm.count(first - TICK, last) for first, last in backfill.slots)
    if not 0 < count <= MOST_BACKFILLED or backfill.slots[-1][1] > now:
        return f"a backfill takes 1 to {MOST_BACKFILLED:,} slots, all in the past"
    first, last = job.slot_text(backfill.slots[0][0]), job.slot_text(backfill.slots[-1][1])
    subject.state.backfill = backfill
    subject.changed(notice(now, notices.BackfillBegun(job.name, first, last, count)))
    return None


def end_backfill(subject: Subject, now: float, why: str | None = None) -> None:
    if subject.state.backfill:
        subject.state.backfill = None
        subject.context.wake_dependents(subject.job.name)
        subject.changed(notice(now, notices.BackfillEnded(subject.job.name, why)))


def advance_backfill(runs: Runs, now: float) -> None:
    """Line up as many slots as may run at once, oldest first."""
    job, state = runs.job, runs.state
    while (backfill := state.backfill) and backfill.slots and _in_hand(runs) < backfill.parallel:
        (first, last), rest = backfill.slots[0], backfill.slots[1:]
        slot = job.rhythm.next_after(first - TICK) if job.rhythm else None
        if slot is not None and slot <= last:
            if _is_too_far_ahead(runs, slot, backfill.parallel):
                return
            rest = ((slot + 2 * TICK, last), *rest) if slot < last else rest
            is_done = covers(state.succeeded, slot) and not backfill.repeats_successes
            is_live = job.timetable is not None and slot > state.cursor
            if not (is_done or is_live or has_in_hand(state, slot)):
                line_up(
                    runs, Pending(runs.context.new_id(), "backfill", slot, True, True, True), now
                )
        state.backfill = replace(backfill, slots=rest)
        runs.context.wake_dependents(job.name)
        runs.changed()
    if state.backfill and not (state.backfill.slots or _in_hand(runs) or state.backlog):
        end_backfill(runs, now)


def _in_hand(subject: Subject) -> int:
    triggers = [run.trigger for run in subject.state.runs]
    return (triggers + [each.trigger for each in subject.state.pending]).count("backfill")


def _is_too_far_ahead(subject: Subject, slot: float, parallel: int) -> bool:
    """Or a slow follower's backlog would overflow. Its later slots may be waiting for this job."""
    context, stack, visited = subject.context, [subject], set()
    while stack:
        for follower in context.followers_of(stack.pop().job.name):
            waiting = follower.state.pending
            if (
                sum(e.trigger == "backfill" and e.slot < slot for e in waiting)
                >= _MOST_AHEAD + parallel
            ):
                context.wait_for(follower.job.name, subject.job.name)
                return True
            if follower.job.name not in visited:
                visited.add(follower.job.name)
                stack.append(follower)
    return False
