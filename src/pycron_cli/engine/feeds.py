"""Reading how upstreams' slots have ended, and lining up the follower's own."""

from pycron_cli.engine.context import Subject
from pycron_cli.engine.pending import line_up, skip_for_upstream
from pycron_cli.engine.slots import Slots
from pycron_cli.model.state import Ending, Pending, Run
from pycron_cli.model.triggers import After
from pycron_cli.model.workflow import covers, feed_name, has_in_hand, is_slot, slot_fed_by, unread

_SLOTS_REMEMBERED = 20


def read_feeds(follower: Slots, after: After, now: float) -> None:
    context, marks = follower.context, dict(follower.state.marks_seen)
    for upstream in filter(None, map(context.jobs.get, after.jobs)):
        job, state = upstream.job, upstream.state
        name = feed_name(job, state)
        if (name in marks and not state.feed) or context.is_unsure(job.name):
            continue
        if name not in marks:  # a new follower has missed nothing
            marks[name] = min(state.success_mark, follower.loaded)
        if endings := unread(marks, job, state):
            marks[name] = endings[-1].mark
            context.to_advance.update([job.name], context.waiters.pop(follower.job.name, ()))
            for ending in endings:
                _take(follower, after, upstream, ending, now)
    if (seen := tuple(marks.items())) != follower.state.marks_seen:
        follower.state.marks_seen = seen
        follower.changed()


def foresee_following(follower: Slots, source: Run, now: float) -> Run | None:
    """The run that it will start at once, if its one upstream succeeds and adds no values."""
    job, state, after = follower.job, follower.state, follower.job.trigger
    if not isinstance(after, After) or len(after.jobs) > 1 or after.kind == "after_failure":
        return None
    if follower.shared or state.runs or state.pending or state.pause or job.has_conditions:
        return None
    follower.next_id = follower.context.new_id()
    return Run(
        follower.next_id, source.trigger if source.is_requested else after.kind, source.scheduled,
        now, "waiting", env=source.env, pool=job.pool, inputs=source.inputs,
        on_slot=source.on_slot and after.rhythm is not None, repeats=source.repeats,
    )  # fmt: skip


def _take(follower: Slots, after: After, upstream: Subject, ending: Ending, now: float) -> None:
    name, state = upstream.job.name, follower.state
    on_slot = ending.on_slot and after.rhythm is not None
    slot: float | None = ending.slot
    if after.kind == "after_failure":
        slot = slot if ending.status == "failure" else None
        on_slot = on_slot and is_slot(after.rhythm, ending.slot)
    elif on_slot and name != after.leader:  # the leader's ending will ask how the others fared
        slot = slot_fed_by(follower.job, upstream.job, ending.slot) if ending.repeats else None
    if slot is None:
        return
    if known := next((each for each in state.pending if each.slot == slot), None):
        known.heard, known.repeats = (
            known.heard | {name: ending.status},
            known.repeats or ending.repeats,
        )
        known.env = tuple(dict(known.env + ending.env).items())
        return
    is_taken = (
        slot in state.joined
        or has_in_hand(state, slot)
        or (on_slot and covers(state.succeeded, slot))
    )
    if is_taken and not ending.repeats:
        return
    run_id, follower.next_id = follower.next_id or follower.context.new_id(), None
    pending = Pending(
        run_id, ending.request or after.kind, slot, on_slot, ending.repeats,
        env=ending.env, heard={name: ending.status},
    )  # fmt: skip
    if on_slot and ending.status == "unstarted" and name == after.leader and not ending.repeats:
        skip_for_upstream(follower, pending, name, now, ending.last, ending.count)
    else:
        line_up(follower, pending, now)
    if ending.status != "unstarted":
        state.joined = (*state.joined, slot)[-_SLOTS_REMEMBERED:]
