"""The real engine on a virtual clock, where every run succeeds after a set time."""

import heapq
import math
from collections.abc import Iterator, Mapping
from copy import deepcopy
from itertools import count

from pycron_cli.engine import Engine
from pycron_cli.model import events, notices
from pycron_cli.model.config import Config
from pycron_cli.model.effects import End, Launch
from pycron_cli.model.exits import CHECK, Exit
from pycron_cli.model.job import Job
from pycron_cli.model.records import Finish, Notice, Record, Skip, Start
from pycron_cli.model.state import JobState, Run

ASSUMED_DURATION = 0.05


class Simulation:
    """Plays a jobfile forward from a start, and runs no command."""

    def __init__(
        self,
        config: Config,
        durations: Mapping[str, float],
        start: float,
        seed: str,
        states: Mapping[str, JobState] | None = None,
    ) -> None:
        """It goes on from `states` where they are given, and leaves them unchanged."""
        self.now, states = start, deepcopy(states or {})
        self._durations = durations
        ids = (f"{number:012x}" for number in count(1))
        self._engine = engine = Engine("simulated", seed, "boot", ids.__next__)
        self._exits: list[tuple[float, str]] = []
        self._running: dict[str, events.AttemptEnded] = {}
        engine.handle(events.LimitsSet(config.settings.max_parallel, config.pools), start)
        engine.handle(events.JobsLoaded(config.jobs, states=states), start)
        for job in config.jobs:
            for run in states[job.name].runs_in("running") if job.name in states else ():
                engine.handle(events.RunFound(job.name, run, True, True), start)
                self._launch(job, run, run.started or start)
        engine.handle(events.SchedulerStarted(), start)

    def run_until(self, end: float) -> Iterator[Record]:
        """The run log that there would be. `now` is the time of the record just given."""
        engine = self._engine
        while self.now <= end:
            while self._exits and self._exits[0][0] <= self.now:
                if ended := self._running.pop(heapq.heappop(self._exits)[1], None):
                    engine.handle(ended, self.now)
            for effect in engine.decide(self.now).all_effects():
                match effect:
                    case Start() | Finish() | Skip() | Notice(body=notices.RetryDropped()):
                        yield effect
                    case Launch(job, run):
                        self._launch(job, run, self.now)
                    case End(run_id, why):
                        self._cancel(self._running[run_id], why)
            self.now = max(
                self.now, min(engine.next_wake(), self._exits[0][0] if self._exits else math.inf)
            )

    def _launch(self, job: Job, run: Run, started: float) -> None:
        duration = self._durations.get(job.name, ASSUMED_DURATION)
        if started < self.now:  # it may have outlasted the usual already
            duration = max(duration, self.now - started + ASSUMED_DURATION)
        if run.attempt == CHECK:  # every condition is met at once
            end = Exit(started, 0, 0)
        elif job.timeout is not None and duration > job.timeout:
            end = Exit(started, job.timeout, signal="SIGTERM", ended_by="timeout")
        else:
            end = Exit(started, duration, job.success_codes[0])
        self._plan(job.name, run, end)

    def _cancel(self, planned: events.AttemptEnded, why: str) -> None:
        started = planned.exit.started or 0
        end = Exit(started, self.now - started, signal="SIGTERM", ended_by="cancelled", detail=why)
        self._plan(planned.job, planned.run, end)

    def _plan(self, job: str, run: Run, end: Exit) -> None:
        self._running[run.id] = events.AttemptEnded(job, run, end)
        heapq.heappush(self._exits, ((end.started or 0) + (end.duration or 0), run.id))
