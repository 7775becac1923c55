"""The foreground's stream of records and job output.

A thread does the writing, so that no reader can block the loop. While the reader is slow, jobs
that print are made to wait. Once it has stopped, their lines are dropped and counted.
"""

import asyncio
import codecs
import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Literal
from zlib import crc32

import msgspec

from pycron_cli.model.phrases import mark, phrase, tone
from pycron_cli.model.records import Notice, Record, output_events
from pycron_cli.model.text import printable, printable_bytes
from pycron_cli.store.runlog import encode_lines

# `notices` is the daemon's: only what the scheduler says about itself.
Mode = Literal["text", "json", "notices"]

_BEHIND = 1 << 20
_FULL = 32 << 20
_STOPPED_AFTER = 2.0
_SMALL_WRITE, _LARGE_WRITE = 4096, 1 << 18
_SMALL_READ, _LARGE_READ = 8192, 1 << 18
_LONGEST_LINE = 16384
_WIDEST_NAME = 24
_TONES = {"red": "31", "green": "32", "yellow": "33", "blue": "34", "default": "0"}
_JOB_COLOURS = ("36", "35", "34", "96", "95", "94")


class Console:
    def __init__(self, mode: Mode, quiet: bool) -> None:
        self.mode = mode
        self.dropped = 0
        self._quiet = quiet or mode == "notices"
        self._colour = os.isatty(1) and not os.environ.get("NO_COLOR")
        self._width = 0
        self._loop = asyncio.get_running_loop()
        self._queue: deque[bytes] = deque()
        self._queued = self._written = 0  # each is changed by one thread only
        self._progress = 0.0
        self._closed = False
        self._waiting: list[Callable[[], None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._bell = threading.Event()
        threading.Thread(target=self._write_forever, daemon=True).start()

    def fit(self, name: str) -> None:
        self._width = min(max(self._width, _cells(name)), _WIDEST_NAME)

    def echo(self, job: str, run: str) -> "LineEcho | None":
        return None if self._quiet or self._closed else LineEcho(self, job, run)

    def show(self, records: list[Record]) -> None:
        if self.mode == "json":
            self._put(encode_lines(records), _FULL)
            return
        shown = (r for r in records if self._is_shown(r))
        clock = self._clock()
        self._put("".join(f"{clock} {self._line(record)}\n" for record in shown).encode(), _FULL)

    def say(self, text: str) -> None:
        """Something for people that has no place in the run log."""
        if self.mode != "json":
            self._put(printable(text).encode() + b"\n", _FULL)

    def show_output(self, job: str, run: str, lines: bytes) -> None:
        if self.mode == "json":
            events = output_events(time.time(), job, run, lines.decode(errors="replace"))
            data = msgspec.json.Encoder().encode_lines(events)
        else:
            prefix = f"{self._clock()} {self._name(job)} {self._paint('│', '2')} ".encode()
            data = b"".join((prefix, printable_bytes(lines).replace(b"\n", b"\n" + prefix), b"\n"))
        self._put(data, _BEHIND if self._has_stopped else _FULL)

    @property
    def is_behind(self) -> bool:
        return self._queued - self._written > _BEHIND and not self._has_stopped

    @property
    def has_caught_up(self) -> bool:
        return self._queued == self._written and not self._closed

    def hold_up(self, resume: Callable[[], None]) -> bool:
        if not self.is_behind:
            return False
        self._waiting.append(resume)
        self._loop.call_soon(self._check)
        return True

    async def flush(self) -> None:
        while self._queued > self._written and not self._has_stopped:
            await asyncio.sleep(0.005)

    def abandon(self) -> None:
        """Count what will now never be written."""
        self.dropped += sum(data.count(b"\n") for data in self._queue.copy())

    @property
    def _has_stopped(self) -> bool:
        return self._queued > self._written and time.monotonic() - self._progress > _STOPPED_AFTER

    def _is_shown(self, record: Record) -> bool:
        if isinstance(record, Notice):
            return record.what != "schedules"
        return self.mode == "text"

    def _line(self, record: Record) -> str:
        job = record.details.get("job", "") if isinstance(record, Notice) else record.job
        words, colour = printable(phrase(record)), _TONES[tone(record)]
        if not job:
            return f"{self._paint('pycron', '1')} {self._paint(words, colour)}"
        return f"{self._name(job)} {self._paint(f'{mark(record)} {words}', colour)}"

    def _name(self, job: str) -> str:
        colour = _JOB_COLOURS[crc32(job.encode()) % len(_JOB_COLOURS)]
        return self._paint(job, colour) + " " * (self._width - _cells(job))

    def _clock(self) -> str:
        layout = "%Y-%m-%d %H:%M:%S" if self.mode == "notices" else "%H:%M:%S"
        return self._paint(time.strftime(layout, time.localtime(time.time())), "2")

    def _paint(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._colour else text

    def _put(self, data: bytes, limit: int) -> None:
        backlog = self._queued - self._written
        if self._closed or backlog > limit:
            self.dropped += data.count(b"\n")
        elif data:
            if not backlog:
                self._progress = time.monotonic()
            self._queued += len(data)
            self._queue.append(data)
            self._bell.set()

    def _check(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self.is_behind:
            self._timer = self._loop.call_later(_STOPPED_AFTER / 4, self._check)
            return
        waiting, self._waiting = self._waiting, []
        for resume in waiting:
            resume()

    def _write_forever(self) -> None:
        size = _SMALL_WRITE
        while self._bell.wait():
            self._bell.clear()
            while self._queue:
                rest = memoryview(self._queue[0])
                while rest:
                    began = time.monotonic()
                    written = self._write(rest[:size])
                    rest, self._progress = rest[written:], time.monotonic()
                    self._written += written
                    # Small writes tell a slow reader from a stopped one; large ones are faster.
                    quick = written == size and self._progress - began < 0.002
                    size = min(size * 2, _LARGE_WRITE) if quick else size
                    size = _SMALL_WRITE if self._progress - began > 0.05 else size
                self._queue.popleft()
                if self._waiting and not self.is_behind:
                    self._loop.call_soon_threadsafe(self._check)

    def _write(self, data: memoryview) -> int:
        try:
            return os.write(1, data)
        except BlockingIOError:
            select.select([], [1], [])
            return 0
        except BrokenPipeError:
            self._closed = True
        except OSError:  # the terminal has gone, or the disk under a redirection is full
            self.dropped += bytes(data).count(b"\n")
        return len(data)


def _cells(name: str) -> int:
    """Its width in a terminal. The scheduler does without rich, and names are only letters."""
    if name.isascii():
        return len(name)
    from unicodedata import category, east_asian_width

    return sum(1 + (east_asian_width(each) in "WF") - (category(each) == "Mn") for each in name)


class LineEcho:
    """One attempt's output, cut into whole lines so that jobs do not garble each other."""

    __slots__ = ("_console", "_job", "_rest", "_run")

    def __init__(self, console: Console, job: str, run: str) -> None:
        self._console = console
        self._job, self._run, self._rest = job, run, b""

    @property
    def read_size(self) -> int:
        """Large reads are faster, but many jobs' worth would overfill a console that is behind."""
        return (
            _SMALL_READ if self._console.mode == "json" or self._console.is_behind else _LARGE_READ
        )

    def write(self, data: bytes) -> None:
        lines, newline, self._rest = (self._rest + data).rpartition(b"\n")
        if newline:
            self._console.show_output(self._job, self._run, lines)
        if len(self._rest) > _LONGEST_LINE:
            _, used = codecs.utf_8_decode(self._rest, "replace", False)  # whole characters only
            self._console.show_output(self._job, self._run, self._rest[:used])
            self._rest = self._rest[used:]

    def flush(self) -> None:
        if self._rest:
            self.write(b"\n")

    def hold_up(self, resume: Callable[[], None]) -> bool:
        return self._console.hold_up(resume)
