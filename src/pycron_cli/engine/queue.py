"""Runs that are ready to start, and the limits that they wait behind."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping

from pycron_cli.engine.entry import Entry
from pycron_cli.model.state import Run

# Who starts first: a backfill last, and then by priority, slot and file order. Then run and job.
Ticket = tuple[bool, int, float, int, str, str]


class ReadyQueue:
    """Admits waiting runs in order, as `max_parallel` and the pools have room."""

    def __init__(self, node: str, entries: Mapping[str, Entry]) -> None:
        self.max_parallel = 1000
        self.pools: Mapping[str, int] = {}
        self.running_here = 0
        self._node = node
        self._entries = entries
        self._in_use: Counter[str | None] = Counter()
        self._queues: dict[str | None, list[Ticket]] = {}
        self._tickets: dict[str, tuple[str | None, Ticket]] = {}  # the one valid for each job
        self._newcomers: list[Entry] = []

    def update(self, entry: Entry) -> None:
        """Take note of what the job now holds, and of what it is ready to start."""
        runs, node = entry.state.runs, self._node
        places = tuple([(run.pool, run.node == node) for run in runs if run.phase == "running"])
        if places != entry.places:
            self._count(entry.places, -1)
            self._count(places, +1)
            entry.places = places
        job, run = entry.job, self._ready(entry)
        if run is None:
            self._tickets.pop(job.name, None)
            return
        ticket = (
            run.trigger == "backfill",
            job.priority,
            run.scheduled,
            entry.order,
            run.id,
            job.name,
        )
        if self._tickets.get(job.name) != (job.pool, ticket):
            self._tickets[job.name] = (job.pool, ticket)
            heapq.heappush(self._queues.setdefault(job.pool, []), ticket)
            self._newcomers.append(entry)

    def forget(self, name: str) -> None:
        self._tickets.pop(name, None)

    def admissions(self) -> Iterator[tuple[Entry, Run]]:
        """Each run that there is room for. The caller starts it, and updates its entry."""
        while self._queues and self.running_here < self.max_parallel:
            heads = [
                (queue[0], pool) for pool, queue in self._queues.items() if self._has_room(pool)
            ]
            if not heads:
                break
            ticket, pool = min(heads, key=lambda head: head[0])
            heapq.heappop(self._queues[pool])
            if not self._queues[pool]:
                del self._queues[pool]
            name = ticket[-1]
            if self._tickets.get(name) == (pool, ticket):
                del self._tickets[name]
                if run := self._ready(self._entries[name]):
                    yield self._entries[name], run
        self._note_waits()

    def _ready(self, entry: Entry) -> Run | None:
        for run in () if entry.held or entry.removed else entry.state.runs:
            if run.phase == "waiting" and run.node in (None, self._node):
                obstacle = entry.obstacle(run)
                if obstacle is None:
                    return run
                run.waited_for = obstacle
        return None

    def _note_waits(self) -> None:
        for entry in self._newcomers:
            if entry.job.name in self._tickets and (run := self._ready(entry)):
                pool = entry.job.pool
                run.waited_for = "max_parallel" if self._has_room(pool) else f"pool:{pool}"
        self._newcomers.clear()

    def _has_room(self, pool: str | None) -> bool:
        return pool is None or self._in_use[pool] < self.pools.get(pool, 1)

    def _count(self, places: tuple[tuple[str | None, bool], ...], sign: int) -> None:
        for pool, here in places:
            self._in_use[pool] += sign
            self.running_here += sign * here
