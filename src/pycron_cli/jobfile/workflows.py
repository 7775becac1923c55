"""Jobs that follow others: finding their upstreams, and choosing whose slots each one takes."""

from collections.abc import Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from pycron_cli.jobfile.document import Document
from pycron_cli.jobfile.references import Names
from pycron_cli.model.job import Job
from pycron_cli.model.triggers import After
from pycron_cli.schedule.limits import NO_LIMITS
from pycron_cli.schedule.timetable import Timetable
from pycron_cli.schedule.zone import DAY

_MOST_CYCLES = 20
# Schedules are compared over one fixed year, so that every node and every load agrees.
_YEAR_BEGINS = 1_893_456_000.0  # 2030
_YEAR_ENDS = _YEAR_BEGINS + 364 * DAY


def link_jobs(jobs: dict[str, Job], homes: Mapping[str, Document]) -> None:
    names = Names("job", jobs.keys(), "[jobs.{}]")
    triggers = {
        name: replace(
            after, jobs=names.find_all(after.jobs, homes[name], ("jobs", name, after.kind))
        )
        for name, job in jobs.items()
        if isinstance(after := job.trigger, After)
    }
    sporadic = set()  # handlers and their followers, which most slots never reach
    for name in _upstreams_first(triggers, homes):
        after = triggers[name]
        upstreams = [jobs[each] for each in after.jobs if each in jobs]
        scheduled = [each for each in upstreams if each.rhythm]
        leader = _leader([each for each in scheduled if each.name not in sporadic] or scheduled)
        if after.kind == "after_failure" or (leader and leader.name in sporadic):
            sporadic.add(name)
        if leader:
            after = replace(after, leader=leader.name, rhythm=leader.rhythm)
        jobs[name] = replace(jobs[name], trigger=after)
        for each in upstreams:
            jobs[each.name] = replace(each, has_followers=True)


def _upstreams_first(triggers: Mapping[str, After], homes: Mapping[str, Document]) -> list[str]:
    graph = {name: after.jobs for name, after in triggers.items()}
    for _ in range(_MOST_CYCLES):
        try:
            return [name for name in TopologicalSorter(graph).static_order() if name in graph]
        except CycleError as error:
            cycle = error.args[1][::-1]
            cause = "these jobs wait for each other: " + " -> ".join(cycle[:20])
            key = ("jobs", cycle[0], triggers[cycle[0]].kind)
            homes[cycle[0]].error(key, cause, "remove one link")
            del graph[cycle[0]]
    return []


def _leader(upstreams: list[Job]) -> Job | None:
    """The least frequent. Of equals, the one that is due soonest after the others."""
    rhythms = {job.rhythm: job for job in reversed(upstreams) if job.rhythm}
    if len(rhythms) < 2:
        return next(iter(upstreams), None)
    fewest = min(map(_slots_in_a_year, rhythms))
    rarest = [each for each in rhythms if _slots_in_a_year(each) == fewest]
    return rhythms[min(rarest, key=lambda each: (_lag(each, rarest), rhythms[each].name))]


@lru_cache(maxsize=1024)
def _slots_in_a_year(timetable: Timetable) -> int:
    return replace(timetable, limits=NO_LIMITS).count(_YEAR_BEGINS, _YEAR_ENDS)


def _lag(timetable: Timetable, others: list[Timetable]) -> float:
    """How old the others' latest slots are, at one of its own."""
    slot = replace(timetable, limits=NO_LIMITS).next_after(_YEAR_BEGINS + 7 * DAY)
    if slot is None:  # it has a few dates, and the last of those to come leads
        return -(timetable.latest(0, _YEAR_ENDS) or 0)
    return sum(slot - (replace(each, limits=NO_LIMITS).latest(0, slot) or 0) for each in others)
