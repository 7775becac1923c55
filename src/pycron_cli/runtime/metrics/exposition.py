"""The metrics. The loop counts them, and another thread renders them from copies."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from itertools import accumulate
from typing import TYPE_CHECKING

from pycron_cli import __version__
from pycron_cli.engine import EngineView
from pycron_cli.model.alerts import Backlog
from pycron_cli.model.health import concerns
from pycron_cli.model.records import Finish, Record, Skip
from pycron_cli.model.state import JobState

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_DELAY_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 60.0, 600.0)
_JOB_GAUGES: dict[str, tuple[str, Callable[[JobState], float | None]]] = {
    "runs_running": ("Runs that are running.", lambda state: len(state.runs_in("running"))),
    "runs_waiting": ("Runs that are waiting.", lambda state: len(state.runs_in("waiting"))),
    "job_paused": ("1 while the job is paused.", lambda state: state.pause is not None),
    "job_muted": (
        "1 while its alerts are muted.",
        lambda state: state.mute is not None and state.mute.is_on(time.time()),
    ),
    "last_success_timestamp_seconds": ("When it last succeeded.", lambda state: state.last_success),
    "last_duration_seconds": (
        "How long its last attempt took.",
        lambda state: state.last.duration if state.last else None,
    ),
}


class Metrics:
    """A collector for prometheus-client, which is loaded only when one is made."""

    def __init__(
        self,
        jobs: EngineView,
        is_healthy: Callable[[], bool],
        undelivered: Callable[[], list[Backlog]],
    ) -> None:
        import_module("prometheus_client.core")  # now, before an upgrade can be replacing it
        self._jobs, self._is_healthy, self._undelivered = jobs, is_healthy, undelivered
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

    def render(self) -> bytes:
        from prometheus_client import generate_latest

        return generate_latest(self)

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import (
            CounterMetricFamily,
            GaugeMetricFamily,
            HistogramMetricFamily,
        )

        def family(
            kind: type[CounterMetricFamily | GaugeMetricFamily],
            name: str,
            meaning: str,
            labels: list[str],
            samples: Iterable[tuple[tuple[str, ...], float | None]],
        ) -> "Metric":
            made = kind(f"pycron_{name}", meaning, labels=labels)
            for values, value in samples:
                if value is not None:
                    made.add_metric(values, value)
            return made

        gauge, counter = GaugeMetricFamily, CounterMetricFamily
        found = list(filter(None, map(self._jobs.find, self._jobs.names())))
        states = {job.name: state for job, state in found}
        # A counter that first appears at 1 shows no increase, so these start at 0.
        runs = {(name, kind): 0 for name in states for kind in ("success", "failed")}
        runs |= dict(self._runs)
        yield family(gauge, "info", "The version of pycron.", ["version"], [((__version__,), 1)])
        yield family(gauge, "healthy", "1 while /healthz passes.", [], [((), self._is_healthy())])
        meaning = "Attempts that have ended on this node."
        yield family(counter, "runs", meaning, ["job_name", "outcome"], runs.items())
        meaning = "Slots that did not start."
        yield family(
            counter, "slots_skipped", meaning, ["job_name", "reason"], dict(self._skips).items()
        )
        bounds = [*map(str, _DELAY_BUCKETS), "+Inf"]
        buckets = list(zip(bounds, accumulate(self._delays), strict=True))
        yield HistogramMetricFamily(
            "pycron_start_delay_seconds", "From due to started.", buckets, self._delay_sum
        )
        for name, (meaning, read) in _JOB_GAUGES.items():
            values = (((job,), read(state)) for job, state in states.items())
            yield family(gauge, name, meaning, ["job_name"], values)
        slots = (((job,), self._jobs.next_slot(job)) for job in states)
        yield family(
            gauge, "next_slot_timestamp_seconds", "When it is next due.", ["job_name"], slots
        )
        now = time.time()
        held = (((job.name, each), 1) for job, state in found for each in concerns(job, state, now))
        meaning = "1 for each way in which a job needs attention."
        yield family(gauge, "job_concern", meaning, ["job_name", "concern"], held)
        backlogs = {(each.notifier, each.error or ""): each for each in self._undelivered()}
        for name, meaning, counts in (
            ("undelivered", "wait for it", [each.waiting for each in backlogs.values()]),
            ("given_up", "were given up", [each.given_up for each in backlogs.values()]),
        ):
            meaning = f"While a notifier fails, the alerts that {meaning}."
            by_notifier = zip(backlogs, counts, strict=True)
            yield family(gauge, f"alerts_{name}", meaning, ["notifier", "error"], by_notifier)
