"""Every attempt that this node has started, until its end is safely in the job's state."""

from collections import deque
from collections.abc import Mapping

from msgspec.structs import replace

from pycron_cli.model.events import AttemptEnded, Event, FinishLogged, RunFound
from pycron_cli.model.exits import Exit
from pycron_cli.model.job import Job
from pycron_cli.model.ledger import Facts
from pycron_cli.model.records import Finish, Start, instant_of
from pycron_cli.model.state import Attempt, Run
from pycron_cli.processes import protocol
from pycron_cli.processes.protocol import Inventory
from pycron_cli.runtime.attempts.gates import Gates
from pycron_cli.runtime.attempts.messages import attempt_of, kept_of
from pycron_cli.runtime.attempts.ports import Keepers
from pycron_cli.system.signals import code_and_signal

NEVER_STARTED = Exit(error="the scheduler died as it was starting the run")


class Attempts:
    """Turns the engine's effects into messages for keepers, and their messages into events."""

    def __init__(self, keepers: Keepers, disk: Facts) -> None:
        self.gates = Gates(keepers, disk)
        self._keepers, self._disk = keepers, disk
        self._running: dict[str, Attempt] = {}  # by run
        self._ended: dict[str, Attempt] = {}  # by run, until the engine releases them
        self._endings: dict[str, str] = {}  # why each was told to end
        self._events: list[Event] = []
        self._to_conclude: deque[tuple[int, FinishLogged]] = deque()  # each after that commit
        # What keepers may let go of, once that commit is flushed: an attempt's key, or everything.
        self._to_forget: deque[tuple[int, str, str | None]] = deque()

    def running(self) -> dict[str, str]:
        """The job of each run."""
        launched = {run_id: gate.job.name for run_id, gate in self.gates.launched.items()}
        return launched | {run_id: attempt.job for run_id, attempt in self._running.items()}

    @property
    def is_idle(self) -> bool:
        return not (self._running or self.gates.launched or self._events or self._to_conclude)

    @property
    def awaited_commit(self) -> int:
        """The last that something here needs to have flushed."""
        return max(self.gates.awaited_commit, self._to_conclude[-1][0] if self._to_conclude else 0)

    def take_events(self) -> list[Event]:
        while self._to_conclude and self._to_conclude[0][0] <= self._disk.waited_out:
            self._events.append(self._to_conclude.popleft()[1])
        events, self._events = self._events, []
        return events

    # From the turn.

    def prepare(self, job: Job, run: Run) -> None:
        self.gates.offer(job, run)

    def launch(self, job: Job, run: Run, now: float) -> None:
        self.gates.launch(job, run, now)

    def open_gates(self, commit: float) -> None:
        for attempt in self.gates.open_ready(commit) if self.gates.launched else ():
            self._running[attempt.run.id] = attempt

    def end(self, run_id: str, why: str) -> None:
        if gate := self.gates.launched.get(run_id):  # its spawn may be hanging
            self.gates.discard(gate)
            end = Exit(ended_by="cancelled", detail=why)
            self._events.append(AttemptEnded(gate.job.name, gate.run, end))
        elif attempt := self._running.get(run_id):
            self._endings.setdefault(run_id, why)
            self._keepers.send(attempt.keeper or "", protocol.End(attempt.run.key, why))

    def logged(self, finish: Finish) -> None:
        """Until a cluster has accepted it, the next scheduler must know not to log it again."""
        self.gates.discard_prepared(finish.run)
        if (attempt := self._ended.get(finish.run)) and attempt.run.attempt == finish.attempt:
            attempt.finish = finish
            self._disk.save("attempt", finish.run, attempt)

    def conclude_once_flushed(self, logged: FinishLogged) -> None:
        self._to_conclude.append((self._disk.commits + 1, logged))

    def release(self, run_id: str, number: int) -> None:
        for attempts in (self._ended, self._running):
            if (attempt := attempts.get(run_id)) and attempt.run.attempt == number:
                del attempts[run_id]
                self._disk.save("attempt", run_id, None)
                self._forget_later(attempt.keeper or "", attempt.run.key)

    def catch_up(self, now: float) -> float:
        """Do what has waited for the time or the disk. Says when to call again."""
        forgotten: dict[str, list[str]] = {}
        while self._to_forget and self._to_forget[0][0] <= self._disk.flushed:
            _, keeper, key = self._to_forget.popleft()
            if key:
                forgotten.setdefault(keeper, []).append(key)
            else:
                self._keepers.retire(keeper)
        for keeper, keys in forgotten.items():
            self._keepers.send(keeper, protocol.Forget(keys))
        return self.gates.prepare_and_expire(now)

    def save_all(self) -> None:
        self.gates.save_all()
        for run_id, attempt in (self._running | self._ended).items():
            self._disk.save("attempt", run_id, attempt)

    # From keepers.

    def receive(
        self,
        keeper: str,
        message: protocol.Spawned | protocol.SpawnFailed | protocol.Ended,
        now: float,
    ) -> None:
        match message:
            case protocol.Spawned():
                self.gates.spawned(message, now)
            case protocol.SpawnFailed(number, error):
                if gate := self.gates.failed(number):
                    self._events.append(AttemptEnded(gate.job.name, gate.run, Exit(error=error)))
            case protocol.Ended(key, end):
                attempt = self._running.get(key.partition(".")[0])
                if attempt and (attempt.run.key, attempt.keeper) == (key, keeper):
                    self._finish(
                        attempt, end if end.has_status else self._with_status(attempt, end)
                    )
                else:
                    self._forget_later(keeper, key)

    def lose_keeper(self, keeper: str, left: Inventory, why: str) -> int:
        """Returns how many runs it had."""
        lost = self.gates.lose_keeper(keeper)
        self._events += (AttemptEnded(gate.job.name, gate.run, Exit(error=why)) for gate in lost)
        runs = len(lost) + sum(each.keeper == keeper for each in self._running.values())
        self.reconcile(keeper, left, is_alive=False)
        return runs

    def reconcile(self, keeper: str, inventory: Inventory, is_alive: bool) -> None:
        """Compare our attempts under another keeper with what that keeper says."""
        listed = {kept.terms.key: kept for kept in inventory.attempts}
        for attempt in [each for each in self._running.values() if (each.keeper or "") == keeper]:
            kept = listed.pop(attempt.run.key, None)
            if kept and kept.exit:
                self._finish(attempt, kept.exit)
            elif not kept and inventory.complete:
                self._finish(attempt, NEVER_STARTED)
            elif not is_alive:
                self._hand_to_own_keeper(attempt)
        held = {attempt.run.key for attempt in self._ended.values()}
        for key in sorted(listed.keys() - held):
            self._forget_later(keeper, key)
        self._forget_later(keeper, None)

    def recover(
        self,
        saved: Mapping[str, Attempt],
        inventories: Mapping[str, Inventory | None],
        alive: frozenset[str],
        state_is_stale: bool,
        logged: Mapping[str, Start | Finish],
    ) -> None:
        """Take up what earlier schedulers left. A keeper that has yet to answer has None.

        `logged` has each attempt's last record, as a power cut can leave the log in front.
        """
        listed = {
            kept.terms.key: (keeper, kept)
            for keeper, inventory in inventories.items()
            for kept in (inventory.attempts if inventory else ())
        }
        found = {}
        for attempt in saved.values():
            holder, kept = listed.pop(attempt.run.key, (None, None))
            attempt.values = kept.exit.values if kept and kept.exit else attempt.values
            was_opened = holder is not None and holder == attempt.keeper  # and not merely adopted
            inventory = inventories.get(attempt.keeper or "", Inventory([], complete=False))
            if attempt.prepared and not was_opened and (not inventory or inventory.complete):
                self._disk.save("attempt", attempt.run.id, None)
            else:  # a prepared one is in doubt: a power cut may have taken its slot's commit
                attempt.keeper = holder or attempt.keeper
                found[attempt.run.id] = (attempt, was_opened or not attempt.prepared)
        for keeper, kept in listed.values():  # their commits failed, or they are old news
            earlier = found.get(kept.terms.run)
            is_latest = not earlier or earlier[0].run.attempt < kept.terms.attempt
            if is_latest and (state_is_stale or not kept.exit):
                found[kept.terms.run] = (attempt_of(kept, keeper), True)
        for attempt, certain in sorted(found.values(), key=lambda pair: pair[0].run.scheduled):
            self._take_up(attempt, certain, logged.get(attempt.run.key))
        for keeper in sorted(
            inventories.keys() | {each.keeper or "" for each, _ in found.values()}
        ):
            if inventory := inventories.get(keeper, Inventory([], complete=False)):
                self.reconcile(keeper, inventory, keeper in alive)
        self._finish_gone()

    def _finish_gone(self) -> None:
        """Our keeper would say the same, but only after the first turn. Until then a run that a
        power cut has ended would hold up its job's next, such as that of an `@reboot`."""
        for attempt in list(self._running.values()):
            is_handed_over = attempt.keeper == self._keepers.own()
            if is_handed_over and (end := self._keepers.end_if_gone(kept_of(attempt))):
                self._finish(attempt, self._with_status(attempt, end))

    def _take_up(self, attempt: Attempt, certain: bool, logged: Start | Finish | None) -> None:
        certain |= logged is not None
        self._events.append(RunFound(attempt.job, attempt.run, certain, logged is not None))
        if isinstance(logged, Finish):
            attempt.finish = logged
        if certain and attempt.prepared:
            attempt.prepared = False
        self._disk.save("attempt", attempt.run.id, attempt)
        if finish := attempt.finish:
            self._ended[attempt.run.id] = attempt
            self._events.append(
                FinishLogged(attempt.job, finish, instant_of(finish.ts), attempt.values)
            )
        else:
            self._running[attempt.run.id] = attempt

    def _hand_to_own_keeper(self, attempt: Attempt) -> None:
        attempt.keeper = self._keepers.own()
        self._disk.save("attempt", attempt.run.id, attempt)
        self._keepers.send(attempt.keeper, protocol.Adopt(kept_of(attempt)))
        if why := self._endings.get(attempt.run.id):
            self.end(attempt.run.id, why)

    def _with_status(self, attempt: Attempt, end: Exit) -> Exit:
        reaped = self._keepers.find_orphan(attempt.pid, attempt.started_monotonic)
        if not reaped:
            return end
        code, signal = code_and_signal(reaped.status)
        duration = reaped.at - attempt.started_monotonic
        detail = end.detail if end.ended_by else None
        return replace(
            end, code=code, signal=signal, duration=duration, cpu=reaped.cpu, detail=detail
        )

    def _finish(self, attempt: Attempt, end: Exit) -> None:
        self._ended[attempt.run.id] = self._running.pop(attempt.run.id)
        attempt.values = end.values
        self._endings.pop(attempt.run.id, None)
        self._events.append(AttemptEnded(attempt.job, attempt.run, end))

    def _forget_later(self, keeper: str, key: str | None) -> None:
        self._disk.save("meta", "keeper", keeper.encode())  # so that there is a commit to wait for
        self._to_forget.append((self._disk.commits + 1, keeper, key))
