"""When a run is stuck or slow, when a job is overdue, and so what needs attention."""

import math
from itertools import islice
from typing import Literal

from pycron_cli.model.job import Job
from pycron_cli.model.state import JobState, Run
from pycron_cli.model.triggers import FixedDelay

Concern = Literal["failing", "flapping", "stuck", "slow", "overdue", "missed"]

STUCK_AFTER = 2  # slots that a run has blocked, or runs in a row that were replaced
_HOUR, _DAY = 3600.0, 86400.0
_TIMES_LONGEST = 10


def stuck_at(job: Job, state: JobState, run: Run) -> float:
    started = run.started or run.due
    unusual = started + (_HOUR if state.longest is None else _TIMES_LONGEST * state.longest[0])
    slots = list(islice(job.timetable.slots(started), 2)) if job.timetable else []
    if len(slots) == 2:
        two_periods = max(slots[1], started + 2 * (slots[1] - slots[0]))
        return max(two_periods, unusual) if job.overlap == "allow" else two_periods
    if isinstance(job.trigger, FixedDelay):
        return max(started + 2 * job.trigger.seconds, unusual)
    return max(started + _HOUR, unusual)


def slow_at(job: Job, run: Run) -> float:
    return math.inf if job.warn_after is None else (run.started or run.due) + job.warn_after


def overdue_at(job: Job, state: JobState) -> float:
    since = state.last_success or state.watched_since
    return math.inf if job.overdue_after is None or since is None else since + job.overdue_after


def shows_missed(state: JobState, now: float) -> bool:
    """For a day at least, as a frequent job's next success would otherwise hide it at once."""
    missed = state.missed
    return missed is not None and (now - missed.at < _DAY or (state.last_success or 0) < missed.at)


def concerns(job: Job, state: JobState, now: float) -> tuple[Concern, ...]:
    health, running = state.health, state.runs_in("running")
    found: dict[Concern, bool] = {
        "failing": health.failures > 0 and not health.is_flapping,
        "flapping": health.is_flapping,
        "stuck": health.replaced >= STUCK_AFTER
        or any(run.blocked >= STUCK_AFTER for run in state.runs)
        or any(stuck_at(job, state, run) <= now for run in running),
        "slow": any(slow_at(job, run) <= now for run in running),
        "overdue": overdue_at(job, state) <= now,
        "missed": shows_missed(state, now),
    }
    return tuple(concern for concern, holds in found.items() if holds)
