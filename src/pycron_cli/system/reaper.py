"""The one reaper of a process's children. With two, one would report 0 for a failed job."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

_MOST_UNCLAIMED = 2048


class Reaped(NamedTuple):
    """The end of a process, as far as it is known."""

    status: int | None  # as wait() gives it
    cpu: float | None
    at: float  # by the monotonic clock


class Reaper:
    """Collects every child that ends, orphans too, and tells whoever asked about it."""

    def __init__(self) -> None:
        self._watchers: dict[int, Callable[[Reaped], None]] = {}
        self._unclaimed: dict[int, Reaped] = {}

    def watch(self, pid: int, since: float, ended: Callable[[Reaped], None]) -> None:
        """A child that another thread spawned, after `since`, may have ended already."""
        if early := self._claim(pid, since):
            ended(early)
        else:
            self._watchers[pid] = ended

    def find_orphan(self, pid: int, since: float) -> Reaped | None:
        """The end of a process that became our child when its parent died."""
        self.reap()
        return self._claim(pid, since)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (found := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = found
                reaped = Reaped(status, usage.ru_utime + usage.ru_stime, time.monotonic())
                if ended := self._watchers.pop(pid, None):
                    ended(reaped)
                    continue
                self._unclaimed[pid] = reaped
                if len(self._unclaimed) > _MOST_UNCLAIMED:
                    del self._unclaimed[next(iter(self._unclaimed))]

    def _claim(self, pid: int, since: float) -> Reaped | None:
        reaped = self._unclaimed.pop(pid, None)
        return reaped if reaped and reaped.at >= since else None  # else its pid was reused
