"""Prometheus's text format. The loop counts; the HTTP thread renders, from copies."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate

from pycron_cli import __version__
from pycron_cli.engine.engine import Engine
from pycron_cli.model.records import Finish, Record, Skip

Samples = Iterable[tuple[str, float | None]]  # what follows the metric's name, and the value

_DELAY_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 60.0, 600.0)


class Metrics:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._runs: Counter[tuple[str, str]] = Counter()
        self._skips: Counter[tuple[str, str]] = Counter()
        self._delays = [0] * (len(_DELAY_BUCKETS) + 1)
        self._delay_sum = 0.0

    def count(self, records: list[Record]) -> None:
        for record in records:
            if isinstance(record, Skip):
                self._skips[record.job, record.reason] += record.count
            elif isinstance(record, Finish):
                self._runs[record.job, record.outcome] += 1
                if record.delay is not None:
                    self._delays[bisect_left(_DELAY_BUCKETS, record.delay)] += 1
                    self._delay_sum += max(record.delay, 0)

    def render(self, healthy: bool) -> str:
        lines = []
        for name, kind, meaning, samples in self._families(healthy):
            lines += [f"# HELP pycron_{name} {meaning}", f"# TYPE pycron_{name} {kind}"]
            lines += [
                f"pycron_{name}{rest} {value}" for rest, value in samples if value is not None
            ]
        return "\n".join(lines) + "\n"

    def _families(self, healthy: bool) -> Iterator[tuple[str, str, str, Samples]]:
        # Job names are letters, digits, _ and -, so none needs escaping as a label.
        entries = [entry for entry in list(self._engine.entries.values()) if not entry.removed]
        jobs = [(f'{{job="{entry.job.name}"}}', entry.state) for entry in entries]
        # A counter that first appears at 1 shows no increase, so these start at 0.
        counts = {(entry.job.name, kind): 0 for entry in entries for kind in ("success", "failed")}
        counts |= dict(self._runs)
        runs = [(f'{{job="{job}",outcome="{kind}"}}', n) for (job, kind), n in counts.items()]
        skips = [(f'{{job="{job}",reason="{r}"}}', n) for (job, r), n in dict(self._skips).items()]
        yield "info", "gauge", "The version of pycron.", [(f'{{version="{__version__}"}}', 1)]
        yield "healthy", "gauge", "1 while /healthz passes.", [("", int(healthy))]
        yield "runs_total", "counter", "Attempts that have ended on this node.", runs
        yield "slots_skipped_total", "counter", "Slots that did not start.", skips
        yield "start_delay_seconds", "histogram", "From due to started.", self._delay_samples()
        for phase in ("running", "waiting"):
            active = [(label, len(state.runs_in(phase))) for label, state in jobs]
            yield f"runs_{phase}", "gauge", f"Runs that are {phase}.", active
        paused = [(label, int(state.pause is not None)) for label, state in jobs]
        yield "job_paused", "gauge", "1 while the job is paused.", paused
        successes = [(label, state.last_success) for label, state in jobs]
        yield "last_success_timestamp_seconds", "gauge", "When it last succeeded.", successes
        durations = [(label, last.duration) for label, state in jobs if (last := state.last)]
        yield "last_duration_seconds", "gauge", "How long its last attempt took.", durations
        slots = [(label, entry.slot) for (label, _), entry in zip(jobs, entries, strict=True)]
        yield "next_slot_timestamp_seconds", "gauge", "When it is next due.", slots

    def _delay_samples(self) -> Samples:
        totals = list(accumulate(self._delays))
        bounds = (*_DELAY_BUCKETS, "+Inf")
        buckets = [(f'_bucket{{le="{le}"}}', n) for le, n in zip(bounds, totals, strict=True)]
        return [*buckets, ("_sum", self._delay_sum), ("_count", totals[-1])]
