"""A job's running figures, in memory that does not grow with its runs."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from msgspec import Struct, field

from pycron_cli.model.records import Finish, Skip

RECENT = 20

_EXACT_UP_TO = 2000
_PRECISION = 1.02  # of a percentile, once there are too many values to keep
_SMALLEST, _LARGEST = 1e-6, 1e12


class Spread(Struct, array_like=True, gc=False):
    """Percentiles of a stream: exact while it is short, then from a logarithmic histogram.

    They depend only on the values, and not on when `compact` was called.
    """

    values: list[float] = []  # the latest, oldest first
    packed: bytes = b""  # the earlier ones as sorted doubles, while the stream is short
    bins: dict[int, int] = {}  # and their histogram after that

    def compact(self) -> None:
        if len(self.values) <= RECENT:
            return
        earlier = self._sorted_with(self.values[:-RECENT])
        if self._is_long(len(earlier) + RECENT):
            self.packed, self.bins = b"", self._bins_with(earlier)
        else:
            self.packed = array("d", earlier).tobytes()
        del self.values[:-RECENT]

    def add(self, other: "Spread") -> None:
        """Another node's. The latest values then stand in no true order."""
        self.values += other.values
        self.packed = array("d", self._sorted_with(other._sorted_with([]))).tobytes()
        self.bins = dict(Counter(self.bins) + Counter(other.bins))

    def percentiles(self, *shares: float) -> list[float | None]:
        values = self._sorted_with(self.values)
        if not self._is_long(len(values)):
            return [values[math.ceil(s * len(values)) - 1] if values else None for s in shares]
        bins = sorted(self._bins_with(values).items())
        ranks = list(accumulate(count for _, count in bins))
        chosen = (bins[bisect_left(ranks, share * ranks[-1])][0] for share in shares)
        return [round(_PRECISION ** (index - 0.5), 6) for index in chosen]

    def _is_long(self, unbinned: int) -> bool:
        return bool(self.bins) or unbinned > _EXACT_UP_TO

    def _sorted_with(self, values: list[float]) -> list[float]:
        return sorted(array("d", self.packed).tolist() + values)

    def _bins_with(self, ordered: list[float]) -> dict[int, int]:
        bins, start = dict(self.bins), 0
        while start < len(ordered):
            index = _bin_of(ordered[start])
            # At a bin's very edge, where rounding decides, each value is placed on its own.
            end = bisect_right(ordered, _PRECISION**index * (1 - 1e-9), start + 1)
            bins[index] = bins.get(index, 0) + end - start
            start = end
        return bins


def _bin_of(value: float) -> int:
    return math.ceil(math.log(min(max(value, _SMALLEST), _LARGEST), _PRECISION))


class JobStats(Struct, array_like=True, gc=False):
    """One job's figures, in which a run is an attempt that ended.

    One that was cancelled before it could start counts as skipped.
    """

    runs: int = 0
    successes: int = 0
    skipped: int = 0
    durations: Spread = field(default_factory=Spread)
    delays: Spread = field(default_factory=Spread)

    def compact(self) -> None:
        self.durations.compact()
        self.delays.compact()

    def add(self, other: "JobStats") -> None:
        self.runs += other.runs
        self.successes += other.successes
        self.skipped += other.skipped
        self.durations.add(other.durations)
        self.delays.add(other.delays)


def tally(stats: dict[str, JobStats], results: Iterable[Finish | Skip]) -> None:
    """Add the results, which come oldest first, to each job's figures."""
    for result in results:
        job = stats.get(result.job) or stats.setdefault(result.job, JobStats())
        if isinstance(result, Skip):
            job.skipped += result.count
            continue
        if result.outcome == "cancelled" and not result.started:
            job.skipped += 1
            continue
        job.runs += 1
        job.successes += result.outcome == "success"
        if result.duration is not None:
            job.durations.values.append(result.duration)
        if result.delay is not None:
            job.delays.values.append(result.delay)
        if job.runs % _EXACT_UP_TO == 0:
            job.compact()
