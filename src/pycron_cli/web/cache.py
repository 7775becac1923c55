"""Answers that all open pages share, so that twenty of them cost no more than one."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_ENTRIES = 100
_IN_USE = 5.0  # seconds since a page last asked for it


def pause_after(seconds: float) -> float:
    """How long an answer that took so long is kept, so that slow ones leave time for others."""
    return min(max(4 * seconds, 1.0), 10.0)


class _Entry:
    """One answer, with the lock of whoever is working it out."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.asked = self.expires = 0.0
        self.value: Any = None


class Cache:
    """The more answers are in use, the longer a slow one is kept. Jobs need the processor more."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._entries: dict[str, _Entry] = {}

    def get(self, key: str, make: Callable[[], T]) -> T:
        if len(self._entries) > _MOST_ENTRIES:
            self.clear()
        entry = self._entries.setdefault(key, _Entry())
        entry.asked = self._clock()
        with entry.lock:
            if (began := self._clock()) >= entry.expires:
                entry.value, ended = make(), self._clock()
                in_use = sum(e.asked > began - _IN_USE for e in list(self._entries.values()))
                entry.expires = ended + pause_after((ended - began) * in_use)
            value: T = entry.value
            return value

    def clear(self) -> None:
        self._entries = {}
