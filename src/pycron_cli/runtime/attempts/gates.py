"""Gates, from the request to a keeper until they are opened.

A gate opens only once the disk holds its attempt, so that not even a power cut can hide a start.
Where possible it is spawned, saved and flushed shortly before its slot, while the time is free.
A follower's is only spawned ahead: saved, it would be in doubt for as long as its upstream runs.
"""

import heapq
import math
from collections import deque
from itertools import count
from operator import attrgetter

from pycron_cli.model.job import Job
from pycron_cli.model.ledger import Facts
from pycron_cli.model.state import Attempt, Run
from pycron_cli.processes import protocol
from pycron_cli.runtime.attempts.messages import (
    command_of,
    last_success_of,
    secret_files_of,
    terms_of,
    without_secrets,
)
from pycron_cli.runtime.attempts.ports import Keepers

LONGEST_LEAD = 2.0  # how long before a slot the engine offers it

_LEAD, _LEAD_PER_JOB = 0.07, 0.002
_KEPT_FOR = 1.0  # after it is due, while a cluster decides or an upstream runs
_inherited = attrgetter("trigger", "scheduled", "env", "inputs", "on_slot", "repeats")


class Gate:
    """One wanted process."""

    __slots__ = ("attempt", "commit", "is_speculative", "job", "keeper", "number", "run")

    def __init__(self, job: Job, run: Run, number: int, keeper: str, ahead: bool) -> None:
        self.job, self.run, self.number, self.keeper = job, run, number, keeper
        # Its upstream is still at work, and may yet make its folder or program.
        self.is_speculative = ahead and bool(job.upstreams)
        self.attempt: Attempt | None = None  # once it has been spawned
        self.commit = 0  # the one that first saves the attempt

    def suits(self, job: Job, run: Run) -> bool:
        is_as_foreseen = not self.is_speculative or _inherited(self.run) == _inherited(run)
        return self.job is job and is_as_foreseen


class Gates:
    """Asks for gates, ahead of their slots or at once, and opens those that may be opened."""

    def __init__(self, keepers: Keepers, disk: Facts) -> None:
        self.most_prepared = 1000
        self.awaited_commit = 0  # the last that a gate needs to have flushed
        self.launched: dict[str, Gate] = {}  # by run, as are the next two
        self._prepared: dict[str, Gate] = {}
        self._offered: dict[str, tuple[Job, Run]] = {}
        self._offer_times: list[tuple[float, str]] = []  # a heap
        self._expiries: deque[tuple[float, str]] = deque()
        self._spawning: dict[int, Gate] = {}
        self._numbers = count()
        self._is_preparing = True
        self._keepers, self._disk = keepers, disk

    def offer(self, job: Job, run: Run) -> None:
        # These files are read at each start, and another job may be writing them until then.
        # An upstream may likewise be making its follower's account.
        reads_files = job.env_file or job.secrets or (job.user and job.upstreams)
        if self._is_preparing and not reads_files:
            self._offered[run.id] = (job, run)
            heapq.heappush(self._offer_times, (run.due, run.id))

    def prepare_and_expire(self, now: float) -> float:
        """Spawn what is nearly due, and drop what was not wanted. Says when to call again."""
        while self._expiries and not self._is_still_useful(*self._expiries[0], now):
            self.discard_prepared(self._expiries.popleft()[1])
        lead = _LEAD + _LEAD_PER_JOB * (len(self._offered) + len(self._prepared))
        while self._offer_times and self._offer_times[0][0] - lead <= now:
            due, run_id = heapq.heappop(self._offer_times)
            offer = self._offered.pop(run_id, None)
            if offer and len(self._prepared) < self.most_prepared:
                self._prepared[run_id] = self._spawn(*offer, ahead=True)
                self._expiries.append((due, run_id))
        next_offer = self._offer_times[0][0] - lead if self._offer_times else math.inf
        return min(next_offer, self._expiries[0][0] + _KEPT_FOR if self._expiries else math.inf)

    def launch(self, job: Job, run: Run, now: float) -> None:
        self._offered.pop(run.id, None)
        gate = self._prepared.get(run.id)
        if gate and gate.suits(job, run):
            del self._prepared[run.id]
            gate.run = run
        else:
            self.discard(gate)
            gate = self._spawn(job, run, ahead=False)
        self.launched[run.id] = gate
        if gate.attempt:
            self._save(gate, gate.attempt, now)

    def spawned(self, message: protocol.Spawned, now: float) -> None:
        if gate := self._spawning.pop(message.gate, None):
            job, child = gate.job, message.child
            gate.attempt = Attempt(
                job.name, gate.run, child.pid, child.born, child.boot, child.pipe, 0, 0,
                job.timeout, job.kill_after, job.max_output, job.is_fenced, gate.keeper,
                max_memory=job.max_memory, secret_files=secret_files_of(job),
                values_file=child.values_file,
            )  # fmt: skip
            if gate.run.id in self.launched or not gate.is_speculative:
                self._save(gate, gate.attempt, now)

    def failed(self, number: int) -> Gate | None:
        """Returns the gate if its run was launched. One that was only prepared is tried again."""
        gate = self._spawning.get(number)
        was_launched = gate and gate.run.id in self.launched
        self.discard(gate)
        if gate and was_launched and gate.is_speculative:
            self.launched[gate.run.id] = self._spawn(gate.job, gate.run, ahead=False)
            return None
        return gate if was_launched else None

    def open_ready(self, commit: float) -> list[Attempt]:
        """Those that are launched, and were saved by that commit or an earlier one."""
        ready = [gate for gate in self.launched.values() if gate.attempt and gate.commit <= commit]
        if ready:
            last_successes = [last_success_of(gate.job, gate.run) for gate in ready]
            opening = protocol.Open([gate.number for gate in ready], last_successes)
            self._keepers.send(ready[0].keeper, opening)
        for gate in ready:
            del self.launched[gate.run.id]
        return [gate.attempt for gate in ready if gate.attempt]

    def discard_prepared(self, run_id: str) -> None:
        self.discard(self._prepared.get(run_id))

    def discard(self, gate: Gate | None) -> None:
        if gate:
            self._prepared.pop(gate.run.id, None)
            self.launched.pop(gate.run.id, None)
            self._spawning.pop(gate.number, None)
            self._keepers.send(gate.keeper, protocol.Discard(gate.number))
            if gate.commit:
                self._disk.save("attempt", gate.run.id, None)

    def stop_preparing(self) -> None:
        self._is_preparing = False
        self._offered.clear()
        for gate in list(self._prepared.values()):
            self.discard(gate)

    def lose_keeper(self, keeper: str) -> list[Gate]:
        """Its gates have gone with it. Returns those whose runs were launched."""
        lost = [gate for gate in self.launched.values() if gate.keeper == keeper]
        for gate in lost + [gate for gate in self._prepared.values() if gate.keeper == keeper]:
            self.discard(gate)
        return lost

    def save_all(self) -> None:
        for gate in (*self._prepared.values(), *self.launched.values()):
            if gate.commit:
                self._disk.save("attempt", gate.run.id, gate.attempt)

    def _is_still_useful(self, due: float, run_id: str, now: float) -> bool:
        return run_id in self._prepared and -2 * LONGEST_LEAD < now - due < _KEPT_FOR

    def _spawn(self, job: Job, run: Run, ahead: bool) -> Gate:
        gate = Gate(job, run, next(self._numbers), self._keepers.own(), ahead)
        self._spawning[gate.number] = gate
        command, terms = command_of(job, run, gate.is_speculative), terms_of(job, run)
        self._keepers.send(gate.keeper, protocol.Spawn(gate.number, command, terms, ahead))
        return gate

    def _save(self, gate: Gate, attempt: Attempt, now: float) -> None:
        if not gate.commit:
            self.awaited_commit = gate.commit = self._disk.commits + 1
        attempt.run, attempt.prepared = without_secrets(gate.run), gate.run.id in self._prepared
        attempt.started = max(now, gate.run.due)
        attempt.started_monotonic = self._keepers.monotonic()
        self._disk.save("attempt", gate.run.id, attempt)
