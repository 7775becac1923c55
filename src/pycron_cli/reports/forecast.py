"""What some jobs will do, by the real engine, going on from how they stand now."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pycron_cli.model import events
from pycron_cli.model.config import Config
from pycron_cli.model.exits import CHECK, Exit
from pycron_cli.model.job import Job
from pycron_cli.model.records import Record
from pycron_cli.model.slots import next_slot
from pycron_cli.model.state import JobState, Run
from pycron_cli.model.triggers import FixedDelay
from pycron_cli.reports.groups import connected
from pycron_cli.reports.history import Query
from pycron_cli.reports.simulation import ASSUMED_DURATION, Simulation
from pycron_cli.reports.statistics import statistics
from pycron_cli.runtime.identity import jitter_seed
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.store.history import History

_MOST_RECORDS = 6000
_MOST_TOGETHER = 500


class Forecast(NamedTuple):
    """The records that there would be."""

    records: list[Record]
    known_until: dict[str, float]  # for the jobs that run too often to be followed to the end


def forecast(
    config: Config,
    jobs: Sequence[Job],
    states: Mapping[str, JobState],
    history: History,
    start: float,
    end: float,
    now: float,
) -> Forecast:
    """Groups take turns, so that a job that runs each second cuts short only its own forecast."""
    groups = _groups(config, jobs)
    if not groups:
        return Forecast([], {})
    names = frozenset(job.name for group in groups for job in group)
    medians = {
        name: stats.durations.percentiles(0.5)[0]
        for name, stats in statistics(history, Query(names)).items()
    }
    durations = {name: median for name, median in medians.items() if median is not None}
    turns: deque[tuple[list[Job], Simulation, Iterator[Record]]] = deque()
    for group in groups:
        # Early enough for the runs that reach into the span.
        begin = max(now, start - sum(durations.get(job.name, 0) for job in group) - 1)
        simulation = _Continuation(config, group, states, durations, begin, now)
        turns.append((group, simulation, simulation.run_until(end)))
    records: list[Record] = []
    while turns and len(records) < _MOST_RECORDS:
        turn = turns.popleft()
        if record := next(turn[2], None):
            records.append(record)
            turns.append(turn)
    return Forecast(records, {job.name: sim.now for group, sim, _ in turns for job in group})


def _groups(config: Config, jobs: Sequence[Job]) -> list[list[Job]]:
    """The jobs, each with those that can hold it up or set it going."""
    is_capped = config.settings.max_parallel < len(config.jobs) <= _MOST_TOGETHER

    def links(job: Job) -> list[str]:
        shared = [f"pool:{job.pool}"] * bool(job.pool) + [":max_parallel"] * is_capped
        return [*job.upstreams, *shared]

    wanted, groups = {job.name for job in jobs}, []
    for group in connected(config.jobs, links):
        if any(job.name in wanted for job in group):
            # Of a huge pool, only the workflows in view are played.
            is_huge = len(group) > _MOST_TOGETHER
            parts = connected(group, lambda job: job.upstreams) if is_huge else [group]
            groups.append([j for p in parts if any(e.name in wanted for e in p) for j in p])
    return groups


class _Continuation(Simulation):
    """A simulation that knows of the pauses and the unfinished runs, and is no fresh start."""

    def __init__(
        self,
        config: Config,
        group: list[Job],
        states: Mapping[str, JobState],
        durations: Mapping[str, float],
        begin: float,
        now: float,
    ) -> None:
        known = {job.name: states.get(job.name) or JobState() for job in group}
        jobs = tuple(_without_start(job, known[job.name]) for job in group)
        super().__init__(replace(config, jobs=jobs), durations, begin, _seed(config))
        self._left: dict[str, float] = {}  # of each run that is going now
        runs = [(name, run) for name, state in known.items() for run in state.runs]
        for name, run in sorted(runs, key=lambda pair: pair[1].phase != "running"):
            if run.phase == "running" and begin == now:
                lasted = now - (run.started or now)
                self._left[run.id] = max(durations.get(name, 0) - lasted, ASSUMED_DURATION)
            if run.due > begin or begin == now:
                due = run.due if run.due > begin else None
                self._engine.handle(events.Triggered(name, run.id, due, ()), begin)
        for name, state in known.items():
            if state.pause and state.pause.is_on(begin):
                self._engine.handle(events.Paused(name, state.pause.until, None, None), begin)

    def _launch(self, job: Job, run: Run) -> None:
        if run.id in self._left and run.attempt != CHECK:
            self._plan(job.name, run, Exit(self.now, self._left[run.id], job.success_codes[0]))
        else:
            super()._launch(job, run)


def _without_start(job: Job, state: JobState) -> Job:
    """Without the runs that only a scheduler's start would bring."""
    limits = job.limits
    if isinstance(job.trigger, FixedDelay) and (slot := next_slot(job, state)):
        limits = replace(limits, first=max(slot, limits.first))
    return replace(job, on_start=False, on_boot=False, limits=limits)


def _seed(config: Config) -> str:
    """It may name a variable that only the scheduler has, and it moves nothing but jitter."""
    try:
        return jitter_seed(config)
    except InvalidValueError:
        return ""
