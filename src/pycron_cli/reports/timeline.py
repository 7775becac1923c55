"""A simulated run log, summed up over equal slices of time."""

from collections import Counter
from collections.abc import Iterable

from pycron_cli.model.records import Finish, Record, Skip, Start, instant_of


class Track:
    """One job."""

    def __init__(self, slices: int) -> None:
        self.runs = self.skipped = self.waits = self.cut_short = 0
        self.longest_wait = 0.0
        self.waited_for: Counter[str] = Counter()
        self.busy = [0.0] * slices  # seconds of running, which overlapping runs can add up
        self.started = bytearray(slices)
        self.troubles: dict[int, str] = {}  # `skipped`, `cut_short` or `waited`


class Timeline:
    """Every job over a span of time."""

    def __init__(self, jobs: Iterable[str], start: float, end: float, slices: int) -> None:
        self.start, self.end, self.slices = start, end, slices
        self.slice_length = (end - start) / slices
        self.tracks = {name: Track(slices) for name in jobs}
        self.parallel = [0] * slices
        self.peak, self.peak_at = 0, start
        self._running: dict[str, tuple[Track, float]] = {}
        self._waiters: set[str] = set()  # the running runs that had to wait
        self._index = 0

    def add(self, record: Record, now: float) -> None:
        index = self._move_to(now)
        if isinstance(record, Start):
            self._start(record, index, now)
        elif isinstance(record, Finish):
            if record.run in self._running:
                self._fill(*self._running.pop(record.run), now)
            if record.run in self._waiters:
                self._waiters.remove(record.run)
                track = self.tracks[record.job]
                track.longest_wait = max(track.longest_wait, record.delay or 0)
            if record.outcome != "success":
                self.tracks[record.job].cut_short += 1
                self.tracks[record.job].troubles[index] = "cut_short"
        elif isinstance(record, Skip):
            self.tracks[record.job].skipped += record.count
            self.tracks[record.job].troubles[index] = "skipped"

    def close(self) -> None:
        self._move_to(self.end)
        for track, started in self._running.values():
            self._fill(track, started, self.end)

    def slice_of(self, instant: float) -> int:
        return min(int((instant - self.start) / self.slice_length), self.slices - 1)

    def _move_to(self, now: float) -> int:
        index = self.slice_of(now)
        while self._index < index:
            self._index += 1
            self.parallel[self._index] = len(self._running)
        return index

    def _start(self, record: Start, index: int, now: float) -> None:
        track = self.tracks[record.job]
        track.runs += 1
        track.started[index] = 1
        self._running[record.run] = (track, now)
        running = len(self._running)
        self.parallel[index] = max(self.parallel[index], running)
        if running > self.peak:
            self.peak, self.peak_at = running, now
        if record.waited_for and record.waited_for not in ("only_if", "wait_for"):  # met at once
            self._waiters.add(record.run)
            track.waits += 1
            track.waited_for[record.waited_for.replace("pool:", "pool ").partition(":")[0]] += 1
            if not record.trigger.startswith("after_"):  # a follower is due long after its slot
                track.longest_wait = max(track.longest_wait, now - instant_of(record.scheduled))
            track.troubles.setdefault(index, "waited")

    def _fill(self, track: Track, started: float, ended: float) -> None:
        for index in range(self.slice_of(started), self.slice_of(ended) + 1):
            opens = self.start + index * self.slice_length
            track.busy[index] += min(ended, opens + self.slice_length) - max(started, opens)
