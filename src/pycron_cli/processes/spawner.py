"""Gates between a scheduler's request and their opening."""

import time
from collections.abc import Callable
from functools import partial

from pycron_cli.model.faults import describe_fault
from pycron_cli.processes.gate import Gate, GateFactory
from pycron_cli.processes.invocation import StartError
from pycron_cli.processes.protocol import Child, FromKeeper, Spawn, Spawned, SpawnFailed, Terms
from pycron_cli.processes.workers import Workers
from pycron_cli.system.loop import Loop, Timer
from pycron_cli.system.process_table import ProcessTable
from pycron_cli.system.reaper import Reaped, Reaper

_SLOWEST_SPAWN = 10.0
_GATHER_FOR = 0.03


class ReadyGate:
    """A gate that has been spawned. A syntax error can end its shell before it is opened."""

    __slots__ = ("child", "gate", "on_exit", "reaped", "terms")

    def __init__(self, terms: Terms, gate: Gate, child: Child) -> None:
        self.terms, self.gate, self.child = terms, gate, child
        self.reaped: Reaped | None = None
        self.on_exit: Callable[[Reaped], None] | None = None

    def exited(self, reaped: Reaped) -> None:
        self.reaped = reaped
        if self.on_exit:
            self.on_exit(reaped)


class Spawner:
    """Has gates spawned off the loop, and holds them until they are taken or discarded."""

    def __init__(
        self,
        loop: Loop,
        workers: Workers,
        factory: GateFactory,
        reaper: Reaper,
        table: ProcessTable,
        send: Callable[[FromKeeper], None],
    ) -> None:
        self._loop, self._workers, self._factory = loop, workers, factory
        self._reaper, self._table, self._send = reaper, table, send
        self._boot = table.boot_id()
        self._spawning: dict[int, Timer | None] = {}
        self._ready: dict[int, ReadyGate] = {}
        self._unannounced: list[Spawned] = []
        self._announcement: Timer | None = None

    def spawn(self, request: Spawn) -> None:
        timer = None
        if (timeout := request.terms.timeout) is not None:
            error = "reading its folder, user or env_file took longer than its timeout"
            give_up = partial(self._fail, request.gate, error)
            timer = self._loop.call_later(max(timeout, _SLOWEST_SPAWN), give_up)
        self._spawning[request.gate] = timer
        done = partial(self._spawned, request, time.monotonic())
        self._workers.submit(partial(self._make, request), done, urgent=not request.ahead)

    def take(self, number: int) -> ReadyGate | None:
        return self._ready.pop(number, None)

    def discard(self, number: int) -> None:
        self._stop_waiting(number)
        if ready := self.take(number):
            self._factory.discard(ready.gate)

    def discard_all(self) -> None:
        for number in [*self._spawning, *self._ready]:
            self.discard(number)
        self._announce()

    def _make(self, request: Spawn) -> Gate | None:
        if request.gate not in self._spawning:
            return None
        return self._factory.spawn(request.command)

    def _spawned(self, request: Spawn, asked: float, gate: Gate | Exception | None) -> None:
        if isinstance(gate, Exception):
            known = isinstance(gate, StartError)
            self._fail(request.gate, str(gate) if known else describe_fault(gate))
        elif gate and not self._stop_waiting(request.gate):
            self._factory.discard(gate)
        elif gate:
            child = Child(
                gate.pid, self._table.birth_clock(), self._boot, gate.pipe.name, gate.values_file
            )
            self._ready[request.gate] = ready = ReadyGate(request.terms, gate, child)
            self._reaper.watch(gate.pid, asked, ready.exited)
            self._unannounced.append(Spawned(request.gate, child))
        if not (request.ahead and self._spawning):
            self._announce()
        elif not self._announcement:
            self._announcement = self._loop.call_later(_GATHER_FOR, self._announce)

    def _announce(self) -> None:
        """Gates that are announced together share one commit and one flush."""
        if self._announcement:
            self._announcement.cancel()
        unannounced, self._unannounced, self._announcement = self._unannounced, [], None
        for message in unannounced:
            if message.gate in self._ready:
                self._send(message)

    def _fail(self, number: int, error: str) -> None:
        if self._stop_waiting(number):
            self._send(SpawnFailed(number, error))

    def _stop_waiting(self, number: int) -> bool:
        """Says whether the gate was still wanted."""
        wanted = number in self._spawning
        if timer := self._spawning.pop(number, None):
            timer.cancel()
        return wanted
