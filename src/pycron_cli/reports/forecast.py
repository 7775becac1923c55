"""What some jobs will do, by the real engine, going on from how they stand now."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pycron_cli.model.config import Config
from pycron_cli.model.job import Job
from pycron_cli.model.records import Record
from pycron_cli.model.state import JobState
from pycron_cli.model.triggers import FixedDelay
from pycron_cli.reports.groups import connected
from pycron_cli.reports.history import Query
from pycron_cli.reports.simulation import Simulation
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
        simulation = _simulation(config, group, states, durations, start, now)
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


def _simulation(
    config: Config,
    group: list[Job],
    states: Mapping[str, JobState],
    durations: Mapping[str, float],
    start: float,
    now: float,
) -> Simulation:
    """It skips ahead to `start`, unless the group has work in hand that could last until then."""
    known = {job.name: states.get(job.name) or JobState() for job in group}
    # Early enough for the runs that reach into the span.
    begin = max(now, start - sum(durations.get(job.name, 0) for job in group) - 1)
    if any(state.backlog or state.backfill for state in known.values()):
        begin = now
    moved = {job.name: _moved_on(job, known[job.name], begin, now) for job in group}
    # The scheduler has started already.
    jobs = tuple(replace(job, on_start=False, on_boot=False) for job in group)
    return Simulation(replace(config, jobs=jobs), durations, begin, _seed(config), moved)


def _moved_on(job: Job, state: JobState, begin: float, now: float) -> JobState:
    """The state at `begin`, with no slot missed and with every node's runs on one machine."""
    runs = tuple(
        replace(run, node=None, checker=None)
        for run in state.runs
        if begin == now or run.due > begin
    )
    idle_since = state.idle_since
    if isinstance(job.trigger, FixedDelay):
        idle_since = max(idle_since or 0, begin - job.trigger.seconds)
    return replace(
        state,
        cursor=max(state.cursor, begin),
        offset=None,
        runs=runs,
        pending=state.pending if begin == now else (),
        idle_since=idle_since,
    )


def _seed(config: Config) -> str:
    """It may name a variable that only the scheduler has, and it moves nothing but jitter."""
    try:
        return jitter_seed(config)
    except InvalidValueError:
        return ""
