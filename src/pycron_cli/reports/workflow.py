"""The graph of jobs that follow each other, and how each step stands for a slot."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from pycron_cli.model.job import Job
from pycron_cli.model.state import JobState
from pycron_cli.model.triggers import After
from pycron_cli.model.workflow import covers, has_yet_to_end, is_slot, slot_for

StepState = Literal["success", "failed", "running", "waiting", "upcoming", "not_run", "none"]


class Step(NamedTuple):
    """One job of a workflow, at one slot."""

    job: Job
    slot: float | None
    state: StepState


class Graph:
    """Who follows whom."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self.jobs = {job.name: job for job in jobs}
        self.followers: defaultdict[str, list[str]] = defaultdict(list)
        for job in self.jobs.values():
            for upstream in job.upstreams:
                self.followers[upstream].append(job.name)

    def downstream(self, names: Iterable[str]) -> list[str]:
        """Those jobs, and all that follow them."""
        return self._reach(names, upward=False)

    def in_order(self, names: Iterable[str] | None = None) -> list[Job]:
        """The workflows of those jobs, or all: one after another, each with upstreams first."""
        linked = (name for name, job in self.jobs.items() if job.upstreams or job.has_followers)
        position = {name: index for index, name in enumerate(self.jobs)}
        ordered: dict[str, Job] = {}
        for name in linked if names is None else names:
            members = [] if name in ordered else self._reach([name], upward=True)
            stack = sorted(members, key=position.__getitem__, reverse=True)
            while stack:
                job = self.jobs[stack[-1]]
                if missing := [each for each in job.upstreams if each not in ordered]:
                    stack += reversed(missing)
                else:
                    ordered.setdefault(stack.pop(), job)
        return list(ordered.values())

    def _reach(self, names: Iterable[str], upward: bool) -> list[str]:
        found = dict.fromkeys(stack := list(names))
        while stack:
            name = stack.pop()
            for other in (*self.followers.get(name, ()), *self.jobs[name].upstreams * upward):
                if other not in found:
                    found[other] = None
                    stack.append(other)
        return list(found)


def steps(
    jobs: Iterable[Job], states: Mapping[str, JobState], at: float | None = None
) -> list[Step]:
    """For each job's latest slot, or the one at or before `at`. Upstreams must come first."""
    found: dict[str, Step] = {}
    for job in jobs:
        state = states.get(job.name) or JobState()
        above = [found[name] for name in job.upstreams]
        slot = _latest_slot(job, state, above) if at is None else slot_for(job, at) or at
        found[job.name] = Step(job, slot, _standing(job, state, slot, above) if slot else "none")
    return list(found.values())


def _latest_slot(job: Job, state: JobState, above: list[Step]) -> float | None:
    own = [
        state.last_slot,
        state.failed.slot if state.failed else None,
        *(each.slot for each in state.pending),
    ]
    own += [run.scheduled for run in state.runs if run.phase != "booked"]
    if job.timetable and job.enabled and state.schedule_key:
        own.append(job.timetable.latest(state.since, state.cursor))
    leader = job.trigger.leader if isinstance(job.trigger, After) else None
    own += [each.slot for each in above if leader in (None, each.job.name)]
    return max(filter(None, own), default=None)


def _standing(job: Job, state: JobState, slot: float, above: list[Step]) -> StepState:
    if any(run.scheduled == slot for run in state.runs_in("running")):
        return "running"
    if slot > state.cursor and is_slot(job.timetable, slot):
        return "upcoming"
    if has_yet_to_end(job, state, slot):
        return "waiting"
    if state.failed and state.failed.slot == slot:
        return "failed"
    if slot == state.last_slot or (is_slot(job.rhythm, slot) and covers(state.succeeded, slot)):
        return "success"
    going = {each.state for each in above if each.slot and each.slot <= slot}
    return (
        "waiting"
        if going & {"running", "waiting"}
        else "upcoming"
        if "upcoming" in going
        else "not_run"
    )
