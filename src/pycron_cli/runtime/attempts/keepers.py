"""The scheduler's connections to keepers: its own, and those that earlier schedulers left."""

import asyncio
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pycron_cli.model.exits import Exit
from pycron_cli.processes import protocol
from pycron_cli.processes.channel import Channel
from pycron_cli.processes.family import why_gone
from pycron_cli.processes.files import KeeperFiles, keepers_in
from pycron_cli.processes.protocol import FromKeeper, Inventory, Kept, ToKeeper
from pycron_cli.runtime.identity import new_id
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.output import OutputFiles
from pycron_cli.system import libc
from pycron_cli.system.files import at_address, open_private
from pycron_cli.system.process_table import process_table
from pycron_cli.system.programs import own_program, spawn
from pycron_cli.system.reaper import Reaped, Reaper
from pycron_cli.system.tasks import wait_until

_SLOWEST_GREETING = 2.0
_BETWEEN_STARTS = 1.0
_MOST_READS = 8


class KeeperPool:
    """Starts a keeper, replaces it if it dies, and carries messages to and from every keeper."""

    def __init__(
        self,
        folder: StateFolder,
        reaper: Reaper,
        received: Callable[[str, FromKeeper], None],
        lost: Callable[[str, Inventory, str], None],
    ) -> None:
        self._folder, self._reaper = folder, reaper
        self._received, self._lost = received, lost
        self._loop = asyncio.get_running_loop()
        self._channels: dict[str, Channel[FromKeeper]] = {}
        self._own = new_id()
        self._unsent: list[ToKeeper] = []  # until our own keeper has been started
        self._started_at = 0.0
        self._settings = protocol.Configure()
        self._revival = protocol.Revive()
        self._fence: protocol.Fence | None = None
        self._descriptors: tuple[int, ...] = ()
        self._greetings: dict[str, Inventory | None] | None = None
        self._is_closing = False

    def start(self, descriptors: tuple[int, ...] = ()) -> None:
        """`descriptors` are those that a revived scheduler will need."""
        self._descriptors = descriptors
        libc.adopt_orphans()  # so that a keeper's death costs no exit status
        self._start_own()

    async def take_over(self) -> tuple[dict[str, Inventory | None], frozenset[str]]:
        """What each earlier keeper has, or None if it is slow to say; and which are alive."""
        self._greetings = greetings = dict.fromkeys(keepers_in(self._folder) - {self._own})
        for keeper in greetings:
            self._connect(keeper)
        await wait_until(lambda: None not in greetings.values(), _SLOWEST_GREETING)
        self._greetings = None
        return greetings, frozenset(self._channels)

    def configure(self, settings: protocol.Configure) -> None:
        self._settings = settings
        for keeper in {self._own, *self._channels}:
            self.send(keeper, settings)

    def set_fence(self, deadline: float) -> None:
        self._fence = protocol.Fence(deadline)
        for keeper in self._channels:
            self.send(keeper, self._fence)

    def set_revival(self, revival: protocol.Revive) -> None:
        self._revival = revival
        self.send(self._own, revival)

    def restore_files(self) -> None:
        """Have keepers make their files again, after the state folder was deleted."""
        self.configure(self._settings)
        self.set_revival(self._revival)

    def own(self) -> str:
        return self._own

    def send(self, keeper: str, message: ToKeeper) -> None:
        if channel := self._channels.get(keeper):
            channel.send(message)
        elif keeper == self._own:
            self._unsent.append(message)

    def retire(self, keeper: str) -> None:
        if keeper in self._channels:
            self.send(keeper, protocol.Retire())
        else:
            KeeperFiles(self._folder, keeper).remove()

    def find_orphan(self, pid: int, since: float) -> Reaped | None:
        return self._reaper.find_orphan(pid, since)

    def end_if_gone(self, kept: Kept) -> Exit | None:
        if not (why := why_gone(process_table(), kept.child)):
            return None
        terms = kept.terms
        size = OutputFiles(self._folder, terms.job, terms.run, terms.attempt).size()
        return Exit(
            started=kept.started, detail=why, output_bytes=size, truncated=size > terms.max_output
        )

    def monotonic(self) -> float:
        return time.monotonic()

    def poll(self) -> None:
        """Take what has come already: a run that has ended must not block a slot."""
        for channel in list(self._channels.values()):
            for _ in range(_MOST_READS):
                if not channel.receive():
                    break

    async def close(self, wait: bool) -> None:
        """`wait` for the keepers to remove their files, as those with no run left do."""
        self._is_closing = True
        for channel in self._channels.values():
            channel.send(protocol.Retire())

        def is_done() -> bool:
            channels = self._channels.values()
            return not channels if wait else all(channel.has_sent_all for channel in channels)

        await wait_until(is_done, _SLOWEST_GREETING)

    def _start_own(self) -> None:
        self._started_at, keeper = time.monotonic(), self._own
        try:
            connection = self._spawn(keeper)
        except OSError as error:
            self._loop.call_soon(self._closed, keeper, f"no keeper could start: {error.strerror}")
            return
        self._attach(keeper, connection)
        unsent, self._unsent = self._unsent, []
        for message in filter(None, (self._revival, self._fence, *unsent)):
            self.send(keeper, message)

    def _spawn(self, keeper: str) -> socket.socket:
        """It gets none of our streams, or whoever reads those would wait for it to end."""
        ours, theirs = socket.socketpair()
        log = None
        with suppress(OSError):  # a full disk must stop no job
            log = open_private(self._folder.daemon_log, os.O_WRONLY | os.O_APPEND)
        try:
            argv = own_program("processes", self._folder.path, keeper, str(theirs.fileno()))
            streams = {} if log is None else {"stderr": log}
            spawn(argv, cwd="/", pass_fds=(theirs.fileno(), *self._descriptors), **streams)
        except OSError:
            ours.close()
            raise
        finally:
            theirs.close()
            if log is not None:
                os.close(log)
        return ours

    def _connect(self, keeper: str) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(_SLOWEST_GREETING)
        try:
            at_address(connection.connect, KeeperFiles(self._folder, keeper).socket)
        except OSError:
            connection.close()
            self._closed(keeper)
        else:
            self._attach(keeper, connection)

    def _attach(self, keeper: str, connection: socket.socket) -> None:
        received, closed = partial(self._receive, keeper), partial(self._closed, keeper)
        self._channels[keeper] = Channel(self._loop, connection, FromKeeper, received, closed)
        self.send(keeper, self._settings)

    def _receive(self, keeper: str, message: FromKeeper) -> None:
        if self._greetings is None or keeper not in self._greetings:
            if not (isinstance(message, Inventory) and keeper == self._own):
                self._received(keeper, message)
        elif isinstance(message, Inventory):
            self._greetings[keeper] = message
        elif isinstance(message, protocol.Ended) and (inventory := self._greetings[keeper]):
            for kept in inventory.attempts:
                kept.exit = message.exit if kept.terms.key == message.key else kept.exit
        else:
            self._received(keeper, message)

    def _closed(self, keeper: str, why: str = "the keeper of its process died") -> None:
        self._channels.pop(keeper, None)
        left = KeeperFiles(self._folder, keeper).read_results()
        if self._greetings is not None and keeper in self._greetings:
            self._greetings[keeper] = left
        elif not self._is_closing:
            if keeper == self._own:
                self._own, self._unsent = new_id(), []
                wait = self._started_at + _BETWEEN_STARTS - time.monotonic()
                self._loop.call_later(wait, self._start_own)
            self._lost(keeper, left, why)
