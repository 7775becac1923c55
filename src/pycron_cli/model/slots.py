"""When a job's next slot falls, and how long jitter holds it back."""

from random import Random

from pycron_cli.model.job import Job
from pycron_cli.model.state import JobState
from pycron_cli.model.triggers import FixedDelay
from pycron_cli.schedule.timetable import Timetable


def next_slot(job: Job, state: JobState) -> float | None:
    """The first slot that is not settled, where that is a matter of time alone."""
    match job.trigger if job.enabled else None:
        case Timetable() as timetable:
            return timetable.next_after(state.cursor)
        case FixedDelay(seconds) if not state.runs_in("waiting", "running", "retrying"):
            slot = state.cursor if state.idle_since is None else state.idle_since + seconds
            return job.limits.next_allowed(whole_milliseconds(slot), job.zone)
    return None


def due_time(job: Job, slot: float, seed: str) -> float:
    """The slot plus its jitter, which stops short of the next slot to keep them in order."""
    if not job.jitter:
        return slot
    following = job.timetable.next_after(slot) if job.timetable else None
    room = job.jitter if following is None else min(job.jitter, following - slot)
    return slot + room * Random(f"{seed} {job.name} {slot}").random()


def whole_milliseconds(instant: float) -> float:
    return (instant * 1000 + 0.001) // 1 / 1000  # a float's error must not cost a millisecond
