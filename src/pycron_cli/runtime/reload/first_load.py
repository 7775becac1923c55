"""Matching a jobfile with what an earlier scheduler left."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from pycron_cli.model.config import Config
from pycron_cli.model.events import Event, JobRemoved, JobsLoaded, JobsRenamed, LimitsSet
from pycron_cli.model.job import Job
from pycron_cli.model.schedules import likeness, renames
from pycron_cli.store.database import Saved


def limits_of(config: Config) -> LimitsSet:
    lost_after = config.cluster.lost_after if config.cluster else 0.0
    return LimitsSet(config.settings.max_parallel, config.pools, lost_after)


def first_load(batches: Iterable[Sequence[Job]], saved: Saved) -> Iterator[Event]:
    """This uses up the saved jobs and schedules. A job that was renamed meanwhile keeps its own."""
    states, schedules, shared = saved.jobs, saved.schedules, saved.shared_jobs
    with_newcomers: list[JobsLoaded] = []  # these wait until it is known which jobs have gone
    newcomers: list[Job] = []
    position, has_history = 0, bool(schedules)
    for jobs in batches:
        known = {job.name: states.pop(job.name) for job in jobs if job.name in states}
        stored = {job.name: schedules.pop(job.name) for job in jobs if job.name in schedules}
        event = JobsLoaded(jobs, position, known, stored)
        position += len(jobs)
        if has_history and len(stored) < len(jobs):
            with_newcomers.append(event)
            newcomers += (job for job in jobs if job.name not in stored)
        else:
            yield event
    gone = {n: (each.key, each.command) for n, each in schedules.items() if each.key}
    renamed = renames(gone, {job.name: likeness(job) for job in newcomers if gone})
    inherited = {new: states.pop(old) for old, new in renamed.items() if old in states}
    for event in with_newcomers:
        yield replace(event, states={**inherited, **event.states})
    yield JobsRenamed({old: new.decode() for old, new in saved.renames.items()}, is_news=False)
    yield JobsRenamed(renamed)
    for name, state in states.items():
        yield JobRemoved(name, state, name in shared, schedules.get(name))
    states.clear()
    schedules.clear()
