"""Draining each attempt's pipe into its files, and to the terminal when there is one."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pycron_cli.processes.echo import Echo
from pycron_cli.processes.masking import Masker
from pycron_cli.processes.pipes import Pipe, Pipes
from pycron_cli.processes.protocol import FromKeeper, Terms, Wrote
from pycron_cli.store.output import OutputWriter
from pycron_cli.system.loop import Loop

_READ = 1 << 18
_FLOOD = 1 << 14
_LARGEST_PIPE = 1 << 20
_DISK_BLOCK = 4096
_REPORT_EVERY = 1 << 16
_LOOK_AGAIN = 2.0


class Capture:
    """One attempt's pipe, and where its contents go."""

    __slots__ = ("has_output", "is_widened", "masker", "pipe", "terms", "writer")

    def __init__(
        self, terms: Terms, pipe: Pipe, writer: OutputWriter, masker: Masker | None
    ) -> None:
        self.terms, self.pipe, self.writer, self.masker = terms, pipe, writer, masker
        self.is_widened = self.has_output = False


class Captures:
    """Every open pipe, including those that only a job's background child still holds."""

    def __init__(
        self, loop: Loop, pipes: Pipes, echo: Echo, send: Callable[[FromKeeper], None]
    ) -> None:
        self._loop, self._pipes, self._echo, self._send = loop, pipes, echo, send
        self._open: set[Capture] = set()
        self._buffer = memoryview(bytearray(_READ))
        self._unreported = 0
        self._trouble: str | None = None

    def __len__(self) -> int:
        return len(self._open)

    def add(self, terms: Terms, pipe: Pipe, writer: OutputWriter, masker: Masker | None) -> Capture:
        capture = Capture(terms, pipe, writer, masker)
        self._open.add(capture)
        self._listen(capture)
        return capture

    def drain(self, capture: Capture) -> None:
        """Take what the job wrote before it ended, and no more than that could be."""
        left = _LARGEST_PIPE
        while left > 0 and capture in self._open and (size := self._read(capture)):
            left -= size
        if capture in self._open:
            self._flush(capture)
            self._poll(capture)
        if self._trouble and capture.writer.total and not capture.writer.failure:
            self._report(None)

    def _poll(self, capture: Capture) -> None:
        """kqueue does not say when a FIFO's last writer closes it, so look from time to time."""
        if capture in self._open:
            self._loop.call_later(_LOOK_AGAIN, partial(self._poll, capture))
            if not self._echo.is_behind:
                self._read(capture)

    def _listen(self, capture: Capture) -> None:
        if capture in self._open:
            self._loop.add_reader(capture.pipe.reader, partial(self._take_some, capture))

    def _take_some(self, capture: Capture) -> None:
        if self._echo.is_behind:
            self._loop.remove_reader(capture.pipe.reader)
            self._echo.call_when_ready(partial(self._listen, capture))
        else:
            self._read(capture)

    def _read(self, capture: Capture) -> int:
        try:
            size = os.readv(capture.pipe.reader, [self._buffer[: self._echo.read_size]])
        except BlockingIOError:
            return 0
        if not size:
            self._loop.remove_reader(capture.pipe.reader)
            self._open.remove(capture)
            self._pipes.close(capture.pipe, reusable=not capture.is_widened)
            self._flush(capture)
            return 0
        data = self._buffer[:size]
        self._pass_on(capture, memoryview(capture.masker.feed(data)) if capture.masker else data)
        if size >= _FLOOD and not capture.is_widened and hasattr(fcntl, "F_SETPIPE_SZ"):
            capture.is_widened = True
            with suppress(OSError):
                fcntl.fcntl(capture.pipe.reader, fcntl.F_SETPIPE_SZ, _LARGEST_PIPE)
        return size

    def _pass_on(self, capture: Capture, data: memoryview) -> None:
        if data:
            self._save(capture.writer, data)
            self._echo.write(capture.terms.job, capture.terms.run, data)
            capture.has_output = True

    def _save(self, writer: OutputWriter, data: memoryview) -> None:
        before = writer.total
        writer.write(data)
        growth = min(writer.total, writer.limit) - min(before, writer.limit)
        self._unreported += growth + (0 if before else _DISK_BLOCK)
        if writer.failure and not self._trouble:
            self._report(f"cannot save job output: {writer.failure.strerror}")
        elif self._unreported >= _REPORT_EVERY:
            self._report(self._trouble)

    def _report(self, trouble: str | None) -> None:
        self._send(Wrote(self._unreported, trouble))
        self._unreported, self._trouble = 0, trouble

    def _flush(self, capture: Capture) -> None:
        if capture.masker:
            self._pass_on(capture, memoryview(capture.masker.flush()))
        capture.writer.close()
        if capture.has_output:
            self._echo.write(capture.terms.job, capture.terms.run, self._buffer[:0])
