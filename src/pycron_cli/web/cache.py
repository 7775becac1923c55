"""Answers that all open pages share, so that twenty of them cost no more than one."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_ENTRIES = 100


def pause_after(seconds: float) -> float:
    """How long an answer that took so long is kept, so that slow ones leave time for others."""
    return min(max(4 * seconds, 1.0), 10.0)


class _Entry:
    """One answer, with the lock of whoever is working it out."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.expires = 0.0
        self.value: Any = None


class Cache:
    """Keeps each answer for a second or more."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}

    def get(self, key: str, make: Callable[[], T]) -> T:
        if len(self._entries) > _MOST_ENTRIES:
            self.clear()
        entry = self._entries.setdefault(key, _Entry())
        with entry.lock:
            if (began := time.monotonic()) >= entry.expires:
                entry.value, ended = make(), time.monotonic()
                entry.expires = ended + pause_after(ended - began)
            value: T = entry.value
            return value

    def clear(self) -> None:
        self._entries = {}
