"""What will run next: slots, booked runs and retries, in time order."""

import heapq
from collections.abc import Iterable, Iterator, Mapping

from pycron_cli.model.job import Job
from pycron_cli.model.slots import next_slot
from pycron_cli.model.state import JobState, Run

Coming = tuple[float, Job, Run | None]  # a slot has no run yet


def upcoming(jobs: Iterable[Job], states: Mapping[str, JobState], after: float) -> Iterator[Coming]:
    heap: list[tuple[float, int, Job, Run | None]] = []
    for job in jobs:
        state = states.get(job.name)
        slot = None
        if job.timetable and job.enabled:
            slot = job.timetable.next_after(after)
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
        following = job.timetable.next_after(instant) if job.timetable and not booked else None
        if following is None:
            heapq.heappop(heap)
        else:
            heapq.heapreplace(heap, (following, order, job, None))
