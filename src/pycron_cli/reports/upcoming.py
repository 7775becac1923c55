"""What will run next: slots, booked runs and retries, in time order."""

import heapq
from collections.abc import Iterable, Iterator, Mapping

from pycron_cli.model.job import Job
from pycron_cli.model.slots import next_slot
from pycron_cli.model.state import JobState, Run
from pycron_cli.schedule.limits import TICK

Coming = tuple[float, Job, Run | None]  # a slot has no run yet


def upcoming(jobs: Iterable[Job], states: Mapping[str, JobState], after: float) -> Iterator[Coming]:
    heap: list[tuple[float, int, Job, Run | None]] = []
    for job in sorted(jobs, key=lambda job: bool(job.upstreams)):
        state = states.get(job.name)
        slot = None
        if job.expected_rhythm:
            slot = _next_slot(job, after)
        elif state:
            slot = next_slot(job, state)
        if slot is not None and slot > after:
            heap.append((slot, len(heap), job, None))
        for run in state.runs_in("booked", "retrying") if state else ():
            if run.due > after:
                heap.append((run.due, len(heap), job, run))
    heapq.heapify(heap)
    while heap:
        instant, order, job, booked = heap[0]
        yield instant, job, booked
        following = None if booked else _next_slot(job, instant)
        if following is None:
            heapq.heappop(heap)
        else:
            heapq.heapreplace(heap, (following, order, job, None))


def _next_slot(job: Job, after: float) -> float | None:
    """A follower has its leader's, within its own date limits."""
    rhythm = job.expected_rhythm
    slot = rhythm.next_after(after) if rhythm else None
    while rhythm and slot and job.upstreams:
        allowed = job.limits.next_allowed(slot, job.zone)
        if allowed is None or allowed == slot:
            return allowed
        slot = rhythm.next_after(allowed - TICK)
    return slot
