"""The heap that says which job needs attention next. A job has one live timer."""

import heapq
import math
from collections.abc import Mapping

from pycron_cli.engine.entry import Entry


class Timers:
    """When each job next needs attention."""

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self._entries = entries
        self._heap: list[tuple[float, str]] = []

    def set(self, entry: Entry, wake: float) -> None:
        if wake == entry.wake:
            return
        entry.wake = wake
        if wake < math.inf:
            heapq.heappush(self._heap, (wake, entry.job.name))
        # Superseded timers stay in the heap until they outnumber the live ones.
        if len(self._heap) > 2 * len(self._entries) + 64:
            self._heap = sorted({timer for timer in self._heap if self._is_live(timer)})

    def soonest(self) -> float:
        while self._heap and not self._is_live(self._heap[0]):
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def expire(self, now: float) -> list[Entry]:
        expired = []
        while self.soonest() <= now:
            entry = self._entries[heapq.heappop(self._heap)[1]]
            entry.wake = math.inf
            expired.append(entry)
        return expired

    def _is_live(self, timer: tuple[float, str]) -> bool:
        entry = self._entries.get(timer[1])
        return entry is not None and entry.wake == timer[0]
