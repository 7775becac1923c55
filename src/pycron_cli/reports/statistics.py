"""Per-job figures over the whole run log, in memory that does not grow with it."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import accumulate

from msgspec import Struct

from pycron_cli.model.records import instant_of
from pycron_cli.reports.history import Query
from pycron_cli.store.history import History

RECENT = 20

_EXACT_UP_TO = 2000
_PRECISION = 1.02  # of a percentile, once there are too many values to keep
_SMALLEST = 1e-6


class _Line(Struct, gc=False):
    """The fields needed, from any kind of record: decoding is most of the cost."""

    ts: str = ""
    job: str = ""
    outcome: str = ""
    duration: float | None = None
    delay: float | None = None
    reason: str = ""
    count: int = 0


class Spread:
    """Percentiles of a stream: exact while it is short, then from a logarithmic histogram."""

    def __init__(self) -> None:
        self.values: list[float] = []
        self._bins: Counter[int] = Counter()

    def compact(self) -> None:
        if len(self.values) > _EXACT_UP_TO:
            self._bin(self.values[:-RECENT])
            del self.values[:-RECENT]

    def percentiles(self, *shares: float) -> list[float | None]:
        weighted = [(value, 1) for value in self.values]
        weighted += [(round(_PRECISION ** (index - 0.5), 6), n) for index, n in self._bins.items()]
        if not weighted:
            return [None] * len(shares)
        weighted.sort()
        ranks = list(accumulate(count for _, count in weighted))
        return [weighted[bisect_left(ranks, share * ranks[-1])][0] for share in shares]

    def _bin(self, values: list[float]) -> None:
        values.sort()
        start = 0
        while start < len(values):
            index = math.ceil(math.log(max(values[start], _SMALLEST), _PRECISION))
            end = max(bisect_left(values, _PRECISION**index, start), start + 1)
            self._bins[index] += end - start
            start = end


class JobStats:
    """One job's figures."""

    def __init__(self) -> None:
        self.runs = self.successes = self.skipped = 0
        self.durations = Spread()
        self.delays = Spread()


def statistics(history: History, query: Query) -> dict[str, JobStats]:
    """A run here is an attempt that ended."""
    stats: defaultdict[str, JobStats] = defaultdict(JobStats)
    for number, lines in enumerate(history.batches(_Line, query.job)):
        for line in _selected(lines, query):
            if line.outcome:
                job = stats[line.job]
                job.runs += 1
                job.successes += line.outcome == "success"
                if line.duration is not None:
                    job.durations.values.append(line.duration)
                if line.delay is not None:
                    job.delays.values.append(line.delay)
            elif line.reason:
                stats[line.job].skipped += line.count
        if number % 256 == 0:
            for job in stats.values():
                job.durations.compact()
                job.delays.compact()
    return dict(sorted(stats.items()))


def _selected(lines: list[_Line], query: Query) -> list[_Line]:
    if query.job:
        lines = [line for line in lines if line.job == query.job]
    if query.failed:
        fine = ("", "success", "cancelled")
        lines = [line for line in lines if line.outcome not in fine or line.reason == "missed"]
    if query.is_timed:
        lines = [
            line for line in lines if line.ts and query.since <= instant_of(line.ts) <= query.until
        ]
    return lines
