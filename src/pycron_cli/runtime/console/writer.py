"""Writing to standard output from a thread, so that no reader can block the loop."""

import asyncio
import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable

from pycron_cli.system.tasks import wait_until

_BEHIND = 1 << 20
_FULL = 32 << 20
_STOPPED_AFTER = 2.0
_SMALL_WRITE, _LARGE_WRITE = 4096, 1 << 18


class Writer:
    """A queue of text for standard output. Once its reader has stopped, lines are dropped."""

    def __init__(self) -> None:
        self.dropped = 0  # lines
        self.on_room: Callable[[], None] | None = None  # called once, when it is no longer behind
        self._loop = asyncio.get_running_loop()
        self._queue: deque[bytes] = deque()
        self._queued = self._written = 0  # each is changed by one thread only
        self._progress = 0.0
        self._closed = False
        self._bell = threading.Event()
        threading.Thread(target=self._write_forever, daemon=True).start()

    @property
    def is_behind(self) -> bool:
        return self._queued - self._written > _BEHIND and not self._has_stopped

    @property
    def has_caught_up(self) -> bool:
        return self._queued == self._written and not self._closed

    def put(self, data: bytes, is_job_output: bool = False) -> None:
        backlog = self._queued - self._written
        if self._closed or backlog > (_BEHIND if is_job_output and self._has_stopped else _FULL):
            self.dropped += data.count(b"\n")
        elif data:
            if not backlog:
                self._progress = time.monotonic()
            self._queued += len(data)
            self._queue.append(data)
            self._bell.set()

    async def flush(self) -> None:
        await wait_until(lambda: self._written >= self._queued or self._has_stopped)

    def abandon(self) -> None:
        """Count what will now never be written."""
        self.dropped += sum(data.count(b"\n") for data in self._queue.copy())

    @property
    def _has_stopped(self) -> bool:
        return self._queued > self._written and time.monotonic() - self._progress > _STOPPED_AFTER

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
                if (on_room := self.on_room) and not self.is_behind:
                    self.on_room = None
                    self._loop.call_soon_threadsafe(on_room)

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
