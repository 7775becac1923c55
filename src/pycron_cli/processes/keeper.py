"""The keeper: it does as its scheduler says, and carries on alone when that has gone.

Only a parent learns an exit status, so the parent of every job is this process, which decides
nothing and has little that can fail. It holds each result until a scheduler has stored it. With no
scheduler, it writes the results to a file and leaves once its jobs have ended.
"""

import os
import resource
import signal
import socket
from contextlib import suppress
from importlib import import_module

from pycron_cli.model.exits import Exit
from pycron_cli.model.faults import describe_fault
from pycron_cli.processes import protocol
from pycron_cli.processes.capture import Captures
from pycron_cli.processes.channel import Channel
from pycron_cli.processes.echo import Echo
from pycron_cli.processes.files import KeeperFiles
from pycron_cli.processes.gate import GateFactory
from pycron_cli.processes.pipes import Pipes
from pycron_cli.processes.protocol import FromKeeper, Inventory, Kept, ToKeeper
from pycron_cli.processes.revival import Reviver
from pycron_cli.processes.spawner import Spawner
from pycron_cli.processes.supervisor import Supervisor
from pycron_cli.processes.workers import Workers
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.files import at_address
from pycron_cli.system.loop import Loop
from pycron_cli.system.process_table import process_table
from pycron_cli.system.reaper import Reaper
from pycron_cli.system.signals import handle_signals

_RETRY_AFTER = 1.0


class Keeper:
    """Joins the keeper's parts, and speaks for them to whichever scheduler is connected."""

    def __init__(self, folder: StateFolder, name: str) -> None:
        limit, table, reaper = _raise_descriptor_limit(), process_table(), Reaper()
        self._loop = loop = Loop(lambda error: self._send(protocol.Fault(describe_fault(error))))
        self._reviver = Reviver(loop, folder, reaper, limit)
        # A shutdown signals every process, and must neither cut jobs short nor bring a revival.
        # This comes before any thread starts, as jobs inherit their thread's signal mask.
        stops = dict.fromkeys((signal.SIGTERM, signal.SIGINT), self._reviver.stand_down)
        handle_signals(loop, {**stops, signal.SIGHUP: lambda: None, signal.SIGCHLD: reaper.reap})
        workers = Workers(loop)
        self._files = KeeperFiles(folder, name)
        self._pipes = pipes = Pipes(folder.pipes, name)
        self._echo = Echo(loop, self._send)
        self._captures = captures = Captures(loop, pipes, self._echo, self._send)
        self._factory = GateFactory(pipes, limit)
        self._spawner = Spawner(loop, workers, self._factory, reaper, table, self._send)
        self._supervisor = Supervisor(
            loop, folder, table, reaper, pipes, captures, workers, self._finished
        )
        self._results: dict[str, Kept] = {}
        self._channel: Channel[ToKeeper] | None = None
        self._listener: socket.socket | None = None
        self._is_retiring = self._has_unsaved_results = False

    def run(self, scheduler: socket.socket) -> None:
        self._listen()
        self._attach(scheduler)
        self._loop.run_until(self._is_done)
        self._pipes.remove_spares()

    def _is_done(self) -> bool:
        """A job's background child would block on its pipe if we left before it."""
        busy = self._channel or self._supervisor or self._captures or self._has_unsaved_results
        return not (busy or self._reviver.is_on_duty)

    def _send(self, message: FromKeeper) -> None:
        if self._channel:
            self._channel.send(message)

    def _receive(self, message: ToKeeper) -> None:
        try:
            self._obey(message)
        except Exception as error:  # the messages after it must still be handled
            self._send(protocol.Fault(describe_fault(error)))

    def _obey(self, message: ToKeeper) -> None:  # noqa: C901 - a flat table
        match message:
            case protocol.Open():
                self._open(message)
            case protocol.Spawn():
                self._spawner.spawn(message)
            case protocol.Discard(gate):
                self._spawner.discard(gate)
            case protocol.Adopt(attempt):
                self._supervisor.adopt(attempt)
            case protocol.End(key, why):
                self._supervisor.end(key, "cancelled", why)
            case protocol.Fence(deadline):
                self._supervisor.set_fence(deadline)
            case protocol.Shown(size):
                self._echo.shown(size)
            case protocol.Forget(keys):
                for key in keys:
                    self._results.pop(key, None)
            case protocol.Retire():
                self._is_retiring = True
            case protocol.Revive():
                self._reviver.configure(message)
            case protocol.Configure(env_files=env_files):
                self._factory.allows_unsafe = message.unsafe
                self._echo.configure(message)
                self._listen()
                if env_files:
                    import_module("dotenv.parser")
        if self._is_retiring and self._channel and not (self._results or self._supervisor):
            self._channel.close()

    def _open(self, message: protocol.Open) -> None:
        gates = []
        for number, last_success in zip(message.gates, message.last_successes, strict=True):
            if not (ready := self._spawner.take(number)):
                continue
            if ready.terms.fenced and self._supervisor.is_fenced_off:
                self._factory.discard(ready.gate)
                refusal = Exit(error="this node had been cut off from etcd for too long")
                self._finished(Kept(ready.terms, ready.child, 0, 0, refusal))
            else:
                gates.append((ready, last_success))
        self._supervisor.start(gates)

    def _finished(self, attempt: Kept) -> None:
        self._results[attempt.terms.key] = attempt
        if self._channel and attempt.exit:
            self._send(protocol.Ended(attempt.terms.key, attempt.exit))
        elif not self._has_unsaved_results:  # many that end together share one write
            self._has_unsaved_results = True
            self._loop.call_later(0, self._save_results)

    def _save_results(self) -> None:
        self._has_unsaved_results = False
        if self._channel:
            return
        try:
            self._files.write_results(Inventory([*self._results.values()], not self._supervisor))
        except FileNotFoundError:  # the state folder has gone, so nobody will ask
            pass
        except OSError:  # on a full disk, stay until there is room or a scheduler comes
            self._has_unsaved_results = True
            self._loop.call_later(_RETRY_AFTER, self._save_results)

    # Schedulers come and go.

    def _listen(self) -> None:
        """Again if the socket has been deleted. A full disk may allow none."""
        if not os.path.exists(self._files.socket):
            self._stop_listening()
            with suppress(OSError):
                self._listener = listener = socket.socket(socket.AF_UNIX)
                at_address(listener.bind, self._files.socket)
                listener.listen()
                self._loop.add_reader(listener.fileno(), lambda: self._accept(listener))

    def _stop_listening(self) -> None:
        if self._listener:
            self._loop.remove_reader(self._listener.fileno())
            self._listener.close()
            self._listener = None

    def _accept(self, listener: socket.socket) -> None:
        """The last scheduler's final words come first, or the inventory could lack a start."""
        connection = listener.accept()[0]
        while self._channel and self._channel.receive():
            pass
        if self._channel or not self._listener:
            connection.close()
        else:
            self._reviver.stand_down()
            self._attach(connection)

    def _attach(self, connection: socket.socket) -> None:
        self._is_retiring = False
        self._channel = Channel(self._loop, connection, ToKeeper, self._receive, self._detached)
        self._loop.favoured = self._channel.descriptor
        self._send(Inventory([*self._supervisor.running(), *self._results.values()], True))

    def _detached(self) -> None:
        self._channel = self._loop.favoured = None
        self._spawner.discard_all()
        self._echo.configure(protocol.Configure())
        if self._is_retiring and not (self._results or self._supervisor):
            self._stop_listening()
            self._files.remove()
        else:
            self._listen()
            self._save_results()
        self._reviver.scheduler_left()


def _raise_descriptor_limit() -> int | None:
    """Each running job costs us a descriptor or two. Returns the old soft limit, if it changed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return None
    for wanted in (hard, 10240):  # macOS refuses its own hard limit
        with suppress(ValueError, OSError):
            if wanted > soft:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return soft
    return None
