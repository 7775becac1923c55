"""A small event loop. The keeper uses it, as asyncio would add half again to its memory."""

import heapq
import os
import selectors
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, Protocol

Callback = Callable[[], object]

_LONGEST_ROUND = 0.005
_LONGEST_SLEEP = 86400.0


class EventLoop(Protocol):
    """What this loop and asyncio's have in common."""

    def add_reader(self, fd: int, callback: Callback, /) -> None: ...
    def remove_reader(self, fd: int, /) -> Any: ...
    def add_writer(self, fd: int, callback: Callback, /) -> None: ...
    def remove_writer(self, fd: int, /) -> Any: ...


class Timer:
    """A callback that is waiting for its time."""

    __slots__ = ("callback",)

    def __init__(self, callback: Callback) -> None:
        self.callback: Callback | None = callback

    def cancel(self) -> None:
        self.callback = None


class _Watch:
    """The callbacks of one descriptor."""

    __slots__ = ("callbacks", "served")

    def __init__(self) -> None:
        self.callbacks: dict[int, Callback] = {}
        self.served = 0.0


class Loop:
    """Calls back when a descriptor is ready, a timer is due, or another thread asks."""

    def __init__(self, on_fault: Callable[[Exception], None]) -> None:
        self.favoured: int | None = None  # a descriptor that is served before all others
        self._on_fault = on_fault
        self._selector = selectors.DefaultSelector()
        self._watches: dict[int, _Watch] = {}
        self._timers: list[tuple[float, int, Timer]] = []
        self._most_timers = 64
        self._numbers = count()
        self._handed_in: deque[Callback] = deque()
        self._doorbell, self._button = os.pipe()
        os.set_blocking(self._button, False)
        self.add_reader(self._doorbell, self._run_handed_in)

    def add_reader(self, fd: int, callback: Callback) -> None:
        self._set(fd, selectors.EVENT_READ, callback)

    def remove_reader(self, fd: int) -> None:
        self._set(fd, selectors.EVENT_READ, None)

    def add_writer(self, fd: int, callback: Callback) -> None:
        self._set(fd, selectors.EVENT_WRITE, callback)

    def remove_writer(self, fd: int) -> None:
        self._set(fd, selectors.EVENT_WRITE, None)

    def call_later(self, delay: float, callback: Callback) -> Timer:
        if len(self._timers) > self._most_timers:  # a long timeout outlives its cancelled run
            self._timers = sorted(each for each in self._timers if each[2].callback)
            self._most_timers = 2 * len(self._timers) + 64
        timer = Timer(callback)
        heapq.heappush(self._timers, (time.monotonic() + delay, next(self._numbers), timer))
        return timer

    def call_soon_threadsafe(self, callback: Callback) -> None:
        self._handed_in.append(callback)
        with suppress(BlockingIOError):
            os.write(self._button, b"!")

    def run_until(self, done: Callable[[], bool]) -> None:
        while not done():
            while self._timers and not self._timers[0][2].callback:
                heapq.heappop(self._timers)
            wait = self._timers[0][0] - time.monotonic() if self._timers else _LONGEST_SLEEP
            self._serve(self._selector.select(min(wait, _LONGEST_SLEEP)))
            now = time.monotonic()
            while self._timers and self._timers[0][0] <= now:
                self._call(heapq.heappop(self._timers)[2].callback)

    def _serve(self, ready: list[tuple[selectors.SelectorKey, int]]) -> None:
        """Longest unserved first, and for a moment only, so that floods starve nothing."""
        began = time.monotonic()
        ready.sort(key=lambda each: (each[0].fd != self.favoured, each[0].data.served))
        for key, events in ready:
            for event in (selectors.EVENT_READ, selectors.EVENT_WRITE):
                if events & event:
                    self._call(key.data.callbacks.get(event))
            key.data.served = time.monotonic()
            if key.data.served - began > _LONGEST_ROUND and key.fd != self.favoured:
                return

    def _call(self, callback: Callback | None) -> None:
        try:
            if callback:
                callback()
        except Exception as error:
            self._on_fault(error)

    def _run_handed_in(self) -> None:
        os.read(self._doorbell, 65536)
        while self._handed_in:
            self._call(self._handed_in.popleft())

    def _set(self, fd: int, event: int, callback: Callback | None) -> None:
        watch = self._watches.get(fd) or _Watch()
        before = sum(watch.callbacks)
        if callback:
            watch.callbacks[event] = callback
        else:
            watch.callbacks.pop(event, None)
        after = sum(watch.callbacks)
        if after and not before:
            self._selector.register(fd, after, watch)
            self._watches[fd] = watch
        elif before and not after:
            self._selector.unregister(fd)
            del self._watches[fd]
        elif before != after:
            self._selector.modify(fd, after, watch)
