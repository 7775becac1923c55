"""Threads for work that can hang, such as spawning on a dead mount."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from pycron_cli.system.loop import Loop

T = TypeVar("T")
_Task = tuple[Callable[[], Any], Callable[[Any], None]]

_STALL = 0.02


class Workers:
    """One standing thread, and one more each time that those at work make no progress."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._urgent: deque[_Task] = deque()
        self._later: deque[_Task] = deque()
        self._queued = threading.Semaphore(0)
        self._finished = 0
        self._watching = self._has_standing_thread = False
        self._add_thread()

    def submit(
        self, work: Callable[[], T], done: Callable[[T | Exception], None], urgent: bool = True
    ) -> None:
        """`done` is called on the loop, with the result or the exception."""
        (self._urgent if urgent else self._later).append((work, done))
        self._queued.release()
        if not self._watching:
            self._watching = True
            self._loop.call_later(_STALL, partial(self._check_progress, self._finished))

    def _check_progress(self, finished_before: int) -> None:
        self._watching = bool(self._urgent or self._later)
        if self._watching:
            self._loop.call_later(_STALL, partial(self._check_progress, self._finished))
            if self._finished == finished_before:
                self._add_thread()
            if not self._has_standing_thread:  # better to risk a hang than to start nothing
                self._work(standing=False)

    def _add_thread(self) -> None:
        with suppress(RuntimeError):  # out of threads: the next check tries again
            standing = not self._has_standing_thread
            threading.Thread(target=self._work, args=[standing], daemon=True).start()
            self._has_standing_thread = True

    def _work(self, standing: bool) -> None:
        while self._queued.acquire(blocking=standing):
            try:
                work, done = self._urgent.popleft()
            except IndexError:
                work, done = self._later.popleft()
            try:
                result = work()
            except Exception as error:
                result = error
            self._finished += 1
            self._loop.call_soon_threadsafe(partial(done, result))
