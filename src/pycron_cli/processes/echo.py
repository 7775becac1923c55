"""Passing jobs' output on to a foreground scheduler."""

import math
import time
from collections.abc import Callable

from pycron_cli.processes.protocol import Configure, Dropped, FromKeeper, Output
from pycron_cli.system.loop import Loop, Timer

_STOPPED_AFTER = 2.0


class Echo:
    """Makes jobs that print wait for a slow scheduler, and drops their lines for a stopped one."""

    def __init__(self, loop: Loop, send: Callable[[FromKeeper], None]) -> None:
        self._loop = loop
        self._send = send
        self._is_on = self._has_stopped = False
        self._unshown = self._dropped = 0
        self._heard = 0.0
        self._window = Configure().window
        self._patience = _STOPPED_AFTER
        self._waiting: list[Callable[[], None]] = []
        self._timer: Timer | None = None

    def configure(self, settings: Configure) -> None:
        self._window = settings.window
        self._patience = math.inf if settings.lossless else _STOPPED_AFTER
        if settings.echo != self._is_on:
            self._is_on, self._unshown = settings.echo, 0
            self.shown(0)

    @property
    def read_size(self) -> int:
        return self._window // 4

    def write(self, job: str, run: str, data: memoryview) -> None:
        if self._is_on and self._has_stopped and data:
            self._dropped += data.tobytes().count(b"\n")
        elif self._is_on:
            if not self._unshown:
                self._heard = time.monotonic()
            self._unshown += len(data)
            self._send(Output(job, run, data.tobytes()))

    @property
    def is_behind(self) -> bool:
        return self._unshown >= self._window and not self._has_stopped

    def call_when_ready(self, resume: Callable[[], None]) -> None:
        self._waiting.append(resume)
        if not self._timer:
            self._check()

    def shown(self, size: int) -> None:
        self._unshown -= size
        self._heard, self._has_stopped = time.monotonic(), False
        if self._dropped:
            self._send(Dropped(self._dropped))
            self._dropped = 0
        self._check()

    def _check(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        patience = self._heard + self._patience - time.monotonic()
        self._has_stopped = self._unshown >= self._window and patience <= 0
        if self.is_behind:
            self._timer = self._loop.call_later(patience, self._check)
            return
        waiting, self._waiting = self._waiting, []
        for resume in waiting:
            resume()
