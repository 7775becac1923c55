"""Waking at an instant of the wall clock."""

import asyncio
import errno
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress

from pycron_cli.system import libc

_LONGEST_WAIT = 86400.0
_HEAD_START = 0.0003  # a sleeping processor takes about this long to wake


class Alarm:
    """Calls back at a wall-clock instant. It may ring early: waking proves nothing.

    A timerfd is exact however long the wait, and rings too when the clock is set or a suspend
    ends. Where there is none, or it refuses, asyncio's own timer stands in.
    """

    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._loop = asyncio.get_running_loop()
        self._instant: float | None = None
        self._stand_in: asyncio.TimerHandle | None = None
        self._timer: int | None = None
        self._wakes_on_step = True
        if libc.offers("timerfd_create"):
            with suppress(OSError):
                self._timer = libc.create_timer()
                self._loop.add_reader(self._timer, self._expired)

    def set(self, instant: float) -> None:
        if instant == self._instant and not self._stand_in:
            return
        self._instant = instant
        if self._stand_in:
            self._stand_in.cancel()
            self._stand_in = None
        if not self._set_timer(instant) and instant < math.inf:
            wait = instant - time.time()
            # A long sleep overruns by a share of its length, so end it early and sleep again.
            self._stand_in = self._loop.call_later(wait * 0.99 if wait > 0.5 else wait, self._ring)

    def _set_timer(self, instant: float) -> bool:
        if self._timer is None:
            return False
        bounded = min(max(instant - _HEAD_START, 1.0), time.time() + _LONGEST_WAIT)
        try:
            libc.set_timer(self._timer, int(bounded * 1e6), self._wakes_on_step)
        except OSError as error:
            if error.errno == errno.EINVAL and self._wakes_on_step:  # as under gVisor
                self._wakes_on_step = False
                return self._set_timer(instant)
            return False
        return True

    def _expired(self) -> None:
        if self._timer is not None:
            with suppress(OSError):  # ECANCELED says that the clock was set
                os.read(self._timer, 8)
        instant, self._instant = self._instant or 0, None
        while 0 < instant - time.time() < 2 * _HEAD_START:
            pass
        self._ring()
