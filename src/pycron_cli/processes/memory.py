"""Measuring the jobs that have a `max_memory`. No other job is ever looked at."""

import time
from collections.abc import Callable
from functools import partial

from pycron_cli.processes.family import Families
from pycron_cli.processes.protocol import Kept
from pycron_cli.processes.workers import Workers
from pycron_cli.system.loop import Loop
from pycron_cli.system.process_table import ProcessTable

_LOOK_EVERY = 0.1
_REST_FACTOR, _LONGEST_REST = 10, 1.0  # looking should take a tenth of a processor at most


class MemoryWatch:
    """Adds up each watched job's processes from time to time, in a thread."""

    def __init__(
        self, loop: Loop, workers: Workers, table: ProcessTable, exceeded: Callable[[Kept], None]
    ) -> None:
        self._loop, self._workers, self._table, self._exceeded = loop, workers, table, exceeded
        self._watched: dict[str, Kept] = {}
        self._peaks: dict[str, int] = {}
        self._is_looking = False

    def watch(self, attempt: Kept) -> None:
        self._watched[attempt.terms.key] = attempt
        if not self._is_looking:
            self._is_looking = True
            self._loop.call_later(_LOOK_EVERY / 10, self._look)

    def take_peak(self, key: str) -> int | None:
        """And stop watching. None if it ended before it could be measured."""
        self._watched.pop(key, None)
        return self._peaks.pop(key, None)

    def _look(self) -> None:
        self._is_looking = bool(self._watched)
        if self._is_looking:
            measure = partial(self._measure, list(self._watched.values()))
            self._workers.submit(measure, partial(self._measured, time.monotonic()), urgent=False)

    def _measure(self, attempts: list[Kept]) -> dict[str, int]:
        families = Families(self._table.everything())
        return {
            each.terms.key: self._table.memory([member.pid for member in families.of(each)])
            for each in attempts
        }

    def _measured(self, began: float, sizes: dict[str, int] | Exception) -> None:
        rest = min((time.monotonic() - began) * _REST_FACTOR, _LONGEST_REST)
        self._loop.call_later(max(_LOOK_EVERY, rest), self._look)
        for key, size in sizes.items() if isinstance(sizes, dict) else ():
            if size and (attempt := self._watched.get(key)):
                self._peaks[key] = max(size, self._peaks.get(key, 0))
                if size > (attempt.terms.max_memory or size):
                    self._exceeded(attempt)
