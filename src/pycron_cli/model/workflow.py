"""Questions about a workflow's slots, which the engine and the reports answer alike."""

from collections.abc import Callable, Iterable, Mapping

from pycron_cli.model.job import Job
from pycron_cli.model.state import Ending, JobState, Stretch
from pycron_cli.schedule.limits import TICK
from pycron_cli.schedule.timetable import Timetable

Find = Callable[[str], tuple[Job, JobState] | None]

MOST_BACKFILLED = 10_000


def is_slot(rhythm: Timetable | None, instant: float) -> bool:
    return rhythm is not None and rhythm.next_after(instant - TICK) == instant


def slot_for(job: Job, slot: float) -> float | None:
    """The job's own slot that counts for a follower's: its latest, at or before that one."""
    rhythm = job.rhythm
    return slot if is_slot(rhythm, slot) else rhythm.latest(0, slot) if rhythm else None


def slot_fed_by(follower: Job, upstream: Job, slot: float) -> float | None:
    """The follower's slot for which that slot of an upstream counts, if there is one."""
    theirs = follower.rhythm.next_after(slot - TICK) if follower.rhythm else None
    return theirs if theirs is not None and slot_for(upstream, theirs) == slot else None


def covers(stretches: Iterable[Stretch], slot: float) -> bool:
    return any(first <= slot <= last for first, last in stretches)


def with_slot(
    stretches: tuple[Stretch, ...], slot: float, rhythm: Timetable
) -> tuple[Stretch, ...]:
    """Stretches that have no slot between them become one."""
    if covers(stretches, slot):
        return stretches
    before = [each for each in stretches if each[1] < slot]
    after, first, last = list(stretches[len(before) :]), slot, slot
    if before and rhythm.next_after(before[-1][1]) == slot:
        first = before.pop()[0]
    if after and rhythm.next_after(slot) == after[0][0]:
        last = after.pop(0)[1]
    return (*before, (first, last), *after)


def last_success_before(job: Job, state: JobState, slot: float) -> float | None:
    if state.last_slot is None or state.last_slot < slot:
        return state.last_slot
    first, last = max((each for each in state.succeeded if each[0] < slot), default=(0, 0))
    return job.rhythm.latest(first - TICK, min(last, slot - TICK)) if last and job.rhythm else None


def feed_name(job: Job, state: JobState) -> str:
    return state.feed_name or job.name


def unread(marks_seen: Mapping[str, float], upstream: Job, state: JobState) -> list[Ending]:
    """The upstream's endings past a follower's marks."""
    seen = marks_seen.get(feed_name(upstream, state), 0.0)
    return [ending for ending in state.feed if ending.mark > seen]


def has_in_hand(state: JobState, slot: float) -> bool:
    """Whether the job has a run for that slot, or one lined up."""
    return (
        any(run.scheduled == slot and run.phase != "booked" for run in state.runs)
        or any(each.slot == slot for each in state.pending)
        or slot in state.backlog
    )


def has_yet_to_end(job: Job, state: JobState, slot: float) -> bool:
    """By what the job itself holds. Its upstreams may have more to come."""
    return (
        has_in_hand(state, slot)
        or (state.backfill is not None and covers(state.backfill.slots, slot))
        or (job.enabled and slot > state.cursor and is_slot(job.timetable, slot))
    )


def awaited(
    find: Find, name: str, slot: float, is_unsure: Callable[[str], bool] = lambda _: False
) -> str | None:
    """The job, of this one and all that it follows, on which its slot still depends."""
    stack, visited = [(name, slot)], set()
    while stack:
        name, slot = step = stack.pop()
        if step in visited or not (found := find(name)):
            continue
        visited.add(step)
        job, state = found
        if is_unsure(name) or has_yet_to_end(job, state, slot):
            return name
        on_slot, marks = is_slot(job.rhythm, slot), dict(state.marks_seen)
        for upstream, its_state in filter(None, map(find, job.upstreams if job.enabled else ())):
            theirs = slot_for(upstream, slot) if on_slot else slot
            if theirs is not None:
                if any(each.slot == theirs for each in unread(marks, upstream, its_state)):
                    return name
                stack.append((upstream.name, theirs))
    return None
