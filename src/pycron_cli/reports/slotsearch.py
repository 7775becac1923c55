"""Finding the slot nearest a time, and what the run log holds about it."""

import math
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from pycron_cli.model import notices
from pycron_cli.model.job import Job
from pycron_cli.model.records import Finish, Notice, Record, Skip, Start, instant_of
from pycron_cli.model.state import JobState
from pycron_cli.reports.history import DISORDER
from pycron_cli.schedule.limits import TICK
from pycron_cli.schedule.timetable import Timetable
from pycron_cli.store.history import History


class Era(NamedTuple):
    """A schedule that the job had, from when a scheduler first loaded it."""

    since: float
    when: str


class Background(NamedTuple):
    """What the scheduler's own records say about a job and a time."""

    eras: list[Era]  # oldest first
    stopped: Notice | None  # the last word of a scheduler before the time, if it was a stop
    paused: Notice | None  # the job's last pause before the time


class Found(NamedTuple):
    """A slot and its records."""

    slot: float | None
    records: list[Record]  # oldest first


def background(history: History, job: str, time: float) -> Background:
    eras, last_word, paused = [], None, None
    for record in history.newest_first("scheduler"):
        if not isinstance(record, Notice):
            continue
        at = instant_of(record.ts)
        match record.body:
            case notices.Schedules(schedules) if job in schedules:
                eras.append(Era(at, schedules[job]))
            case notices.Reloaded(removed=removed) if job in removed:
                eras.append(Era(at, "removed"))
            case notices.Started() | notices.Stopped() if at <= time:
                last_word = last_word or record
            case notices.Paused(jobs) if job in jobs and at <= time and not paused:
                paused = replace(record, body=replace(record.body, jobs=[job]))
    stopped = last_word and isinstance(last_word.body, notices.Stopped)
    # Each node of a cluster, and each that joins it later, records the same schedule.
    eras = [next(same) for _, same in groupby(reversed(eras), lambda era: era.when)]
    return Background(eras, last_word if stopped else None, paused)


def nearest(
    history: History,
    name: str,
    job: Job | None,
    state: JobState,
    time: float,
    since: float,
    past_only: bool,
) -> Found:
    """`since` is when the job's present schedule began: its slots before then never existed."""
    rhythm = (job.expected_rhythm if past_only else job.rhythm) if job else None
    candidates = [*_scheduled_around(rhythm, time, since), *(each.slot for each in state.pending)]
    candidates += [run.scheduled for run in state.runs]
    search = _Search(time, past_only)
    for slot in candidates:
        search.offer(slot)
    retry_notices: dict[str, Notice] = {}
    for record in history.newest_first(name):
        if instant_of(record.ts) < time - search.distance - DISORDER:
            break
        if isinstance(record, Notice):
            if isinstance(record.body, notices.RetryDropped) and record.job == name:
                retry_notices[record.body.run] = record
        elif record.job == name:
            search.consider(record)
    records: list[Record] = [*reversed(search.records)]
    runs = dict.fromkeys(record.run for record in search.records)
    return Found(
        search.slot, records + [retry_notices[run] for run in runs if run in retry_notices]
    )


def _scheduled_around(rhythm: Timetable | None, time: float, since: float) -> list[float]:
    if not rhythm:
        return []
    around = (rhythm.latest(max(since, 0), time), rhythm.next_after(max(time, since)))
    return [slot for slot in around if slot is not None]


class _Search:
    """Keeps the slot that is nearest a time, of those that it is offered."""

    def __init__(self, time: float, past_only: bool) -> None:
        self.slot: float | None = None
        self.distance = math.inf
        self.records: list[Start | Finish | Skip] = []
        self._time = time
        self._past_only = past_only

    def offer(self, slot: float) -> None:
        distance = abs(slot - self._time)
        if distance < self.distance - TICK and not (self._past_only and slot > self._time):
            self.slot, self.distance, self.records = slot, distance, []

    def consider(self, record: Start | Finish | Skip) -> None:
        first = last = instant_of(record.scheduled)
        if isinstance(record, Skip) and record.last:
            last = instant_of(record.last)
        self.offer(first)
        self.offer(last)
        if self.slot is not None and first - TICK <= self.slot <= last + TICK:
            self.records.append(record)
