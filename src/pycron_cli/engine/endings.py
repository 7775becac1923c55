"""What a job remembers of how its slots ended, for backfills, reruns and its followers."""

import math

import msgspec

from pycron_cli.engine.context import Subject
from pycron_cli.model.job import Job, Variables
from pycron_cli.model.slots import whole_milliseconds
from pycron_cli.model.state import REQUESTED, Ending, EndStatus, Failed, JobState, Pending, Run
from pycron_cli.model.workflow import feed_name, slot_fed_by, slot_for, with_slot

_MOST_STRETCHES = 50
# Values stay for reruns, and for as long as a follower is behind. etcd takes 1.5 MB in all.
_SLOTS_WITH_VALUES, _MOST_VALUE_BYTES = 100, 512_000


def end_run(subject: Subject, run: Run, status: EndStatus, now: float) -> None:
    state, rhythm, slot = subject.state, subject.job.rhythm, run.scheduled
    if status == "failure":
        state.failed = Failed(slot, now, run.on_slot)
    elif status == "success":
        state.last_slot = max(slot, state.last_slot or 0)
        state.failed = None if state.failed and state.failed.slot == slot else state.failed
        if run.on_slot and rhythm:
            state.succeeded = with_slot(state.succeeded, slot, rhythm)
        if len(state.succeeded) > _MOST_STRETCHES:
            state.untracked_until = max(state.untracked_until, state.succeeded[0][1])
            state.succeeded = state.succeeded[1:]
    publish(subject, run, slot, status, now)


def publish(
    subject: Subject,
    source: Run | Pending | None,
    slot: float,
    status: EndStatus,
    now: float,
    last: float | None = None,
    count: int = 1,
) -> None:
    """Tell the job's followers. With no `source`, these are slots of its own schedule."""
    job, state = subject.job, subject.state
    subject.context.wake_dependents(job.name)
    if job.has_followers:
        state.feed_name = feed_name(job, state)
        state.success_mark = mark = max(now, state.success_mark + 0.001)
        ending = Ending(mark, slot, status, last=last, count=count)
        if source:
            request = source.trigger if source.trigger in REQUESTED else None
            ending = Ending(
                mark, slot, status, source.on_slot, source.repeats, request, source.env, last, count
            )
        state.feed += (ending,)
        subject.changed()


def trim_feed(subject: Subject) -> None:
    """Drop what every follower has read. Only a request's variables are worth a write at once."""
    context, state = subject.context, subject.state
    name, followers = feed_name(subject.job, state), context.followers_of(subject.job.name)
    if not any(context.is_unsure(each.job.name) for each in followers):
        seen = min(
            (dict(each.state.marks_seen).get(name, 0) for each in followers), default=math.inf
        )
        if any(ending.env for ending in state.feed if ending.mark <= seen):
            subject.changed()
        state.feed = tuple(ending for ending in state.feed if ending.mark > seen)


def keep_values(subject: Subject, run: Run, values: Variables | None) -> None:
    """Those that it was given too, as they reach all jobs downstream. None if they were lost."""
    job, state, slot = subject.job, subject.state, run.scheduled
    if not (
        job.has_followers and (values != () or run.inputs or state.values or state.values_lost)
    ):
        return
    followers = subject.context.followers_of(job.name)
    if run.on_slot and not any(slot_fed_by(each.job, job, slot) for each in followers):
        return
    kept = [each for each in state.values if each[0] != slot]
    if values is None:
        _lose_values(state, slot)
    else:
        kept.append((slot, tuple(dict(run.inputs + values).items())))
    needed = min((_oldest_needed(each, job) for each in followers), default=math.inf)
    size = sum(size_of(each) for _, each in kept)
    while size > _MOST_VALUE_BYTES or (len(kept) > _SLOTS_WITH_VALUES and kept[0][0] < needed):
        oldest, dropped = kept.pop(0)
        size -= size_of(dropped)
        _lose_values(state, oldest)
    state.values = tuple(kept)


def size_of(values: Variables) -> int:
    """As they are stored."""
    return len(msgspec.json.encode(values)) + 20


def _oldest_needed(follower: Subject, upstream: Job) -> float:
    state = follower.state
    slot = min((each.slot for each in state.pending), default=max(state.joined, default=0))
    return slot_for(upstream, slot) or slot


def _lose_values(state: JobState, slot: float) -> None:
    first, last = state.values_lost or (slot, slot)
    state.values_lost = (min(first, slot), max(last, slot))


def migrate(job: Job, state: JobState) -> None:
    """Version 0.1.0 knew when a job last succeeded, and not for which slot."""
    if state.last_success is None or state.last_slot is not None:
        return
    last = state.last if state.last and state.last.outcome == "success" else None
    began = whole_milliseconds(state.last_success - ((last.duration or 0) if last else 0))
    slot = job.rhythm.latest(0, began) if job.rhythm else None
    state.last_slot, state.untracked_until = slot or began, state.last_success
    state.succeeded = ((slot, slot),) if slot and last else ()
    if job.has_followers:  # one that has yet to act on this success still does
        state.feed = (Ending(state.success_mark, state.last_slot, "success", slot is not None),)
