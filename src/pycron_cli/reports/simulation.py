"""The real engine on a virtual clock, where every run succeeds after a set time."""

import heapq
import math
from collections.abc import Iterator, Mapping
from itertools import count

from pycron_cli.engine.context import Context
from pycron_cli.engine.effects import Alert, End, Exit, Launch
from pycron_cli.engine.engine import Engine
from pycron_cli.model.config import Config
from pycron_cli.model.job import Job
from pycron_cli.model.records import Record
from pycron_cli.model.state import Run

ASSUMED_DURATION = 0.05


class Simulation:
    def __init__(
        self, config: Config, durations: Mapping[str, float], start: float, seed: str
    ) -> None:
        self.now = start
        self._durations = durations
        ids = (f"{number:012x}" for number in count(1))
        self._engine = engine = Engine(Context("simulated", seed, "boot", ids.__next__))
        self._exits: list[tuple[float, str]] = []
        self._running: dict[str, tuple[Job, Run, Exit]] = {}
        engine.configure(config.settings.max_parallel, config.pools)
        for order, job in enumerate(config.jobs):
            engine.put(job, order, start)
        for job in config.jobs:
            engine.start_with_scheduler(job.name, start)

    def run_until(self, end: float) -> Iterator[Record]:
        """The run log that there would be. `now` is the time of the record just given."""
        engine = self._engine
        while self.now <= end:
            while self._exits and self._exits[0][0] <= self.now:
                yield from self._finish(*heapq.heappop(self._exits))
            for change in engine.decide(self.now):
                for effect in change.effects:
                    if isinstance(effect, Launch):
                        self._launch(effect.job, effect.run)
                    elif isinstance(effect, End):
                        self._cancel(effect)
                    elif not isinstance(effect, Alert):
                        yield effect
            self.now = max(
                self.now, min(engine.next_wake(), self._exits[0][0] if self._exits else math.inf)
            )

    def _launch(self, job: Job, run: Run) -> None:
        duration = self._durations.get(job.name, ASSUMED_DURATION)
        if job.timeout is not None and duration > job.timeout:
            end = Exit(self.now, job.timeout, signal="SIGTERM", ended_by="timeout")
        else:
            end = Exit(self.now, duration, job.success_codes[0])
        self._plan(job, run, end)

    def _cancel(self, order: End) -> None:
        job, run, planned = self._running[order.run_id]
        lasted = self.now - (planned.started or 0)
        self._plan(
            job, run, Exit(planned.started, lasted, None, "SIGTERM", None, "cancelled", order.why)
        )

    def _plan(self, job: Job, run: Run, end: Exit) -> None:
        self._running[run.id] = (job, run, end)
        heapq.heappush(self._exits, ((end.started or 0) + (end.duration or 0), run.id))

    def _finish(self, _at: float, run_id: str) -> Iterator[Record]:
        if planned := self._running.pop(run_id, None):  # else it was cancelled first
            job, run, end = planned
            finish = self._engine.report(job.name, run, end, self.now)
            self._engine.conclude(finish, self.now)
            yield finish
