"""Draining one attempt's pipe into its files, and to the terminal when there is one."""

import asyncio
import os
import selectors
import time
from collections.abc import Callable
from typing import Protocol

from pycron_cli.runtime.processes.pipes import Pipe, Pipes
from pycron_cli.runtime.system.portable import System
from pycron_cli.store.output import OutputWriter

_READ = 1 << 18
_LONGEST_ROUND = 0.005
_FLOOD = 1 << 14
_LARGEST_PIPE = 1 << 20


class Echo(Protocol):
    """Where output is shown as it comes."""

    @property
    def read_size(self) -> int: ...
    def write(self, data: bytes) -> None: ...
    def flush(self) -> None: ...

    def hold_up(self, resume: Callable[[], None]) -> bool:
        """Whether the job should be made to wait. If so, `resume` is called later."""


class Captures:
    """Every open pipe, including those that only a background child still holds."""

    def __init__(
        self, system: System, pipes: Pipes, wrote: Callable[[int, OutputWriter], None]
    ) -> None:
        self.system = system
        self.pipes = pipes
        self.wrote = wrote
        self.open: set[Capture] = set()
        self._ready: list[Capture] = []  # left from a round that was cut short
        # One selector for them all, inside the loop's: asyncio's own readers cost far more each.
        self.selector = selectors.DefaultSelector()
        asyncio.get_running_loop().add_reader(self.selector.fileno(), self._read_ready)

    def _read_ready(self) -> None:
        deadline = time.monotonic() + _LONGEST_ROUND
        self._ready = self._ready or [key.data for key, _ in self.selector.select(0)]
        while self._ready and time.monotonic() < deadline:
            if (capture := self._ready.pop()) in self.open:
                capture.take_some()


class Capture:
    __slots__ = ("_all", "_echo", "_listening", "_widened", "_writer", "pipe")

    def __init__(
        self, captures: Captures, pipe: Pipe, writer: OutputWriter | None, echo: Echo | None
    ) -> None:
        self.pipe = pipe
        self._all = captures
        self._writer = writer
        self._echo = echo
        self._widened = self._listening = False
        captures.open.add(self)
        self._listen()

    def drain(self) -> None:
        """Take what the job wrote before it ended, and no more than that could be."""
        left = _LARGEST_PIPE
        while left > 0 and self in self._all.open and (size := self._read()):
            left -= size
        self._flush()

    def _listen(self) -> None:
        if self in self._all.open:
            self._all.selector.register(self.pipe.reader, selectors.EVENT_READ, self)
            self._listening = True

    def take_some(self) -> None:
        if self._read() and self._echo and self._echo.hold_up(self._listen):
            self._stop_listening()

    def _stop_listening(self) -> None:
        if self._listening:
            self._all.selector.unregister(self.pipe.reader)
            self._listening = False

    def _read(self) -> int:
        try:
            data = os.read(self.pipe.reader, self._echo.read_size if self._echo else _READ)
        except BlockingIOError:
            return 0
        if not data:
            self._stop_listening()
            self._all.open.remove(self)
            self._all.pipes.close(self.pipe, reusable=not self._widened)
            self._flush()
            return 0
        if len(data) >= _FLOOD and not self._widened:
            self._widened = True
            self._all.system.expect_flood(self.pipe.reader)
        if self._writer:
            self._writer.write(data)
            self._all.wrote(len(data), self._writer)
        if self._echo:
            self._echo.write(data)
        return len(data)

    def _flush(self) -> None:
        if self._writer:
            self._writer.close()
        if self._echo:
            self._echo.flush()
