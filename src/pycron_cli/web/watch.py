"""How the jobs stand, kept up to date for all pages at little cost to the scheduler."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence

from pycron_cli.model import notices
from pycron_cli.model.control import JobView
from pycron_cli.model.records import Notice, Record
from pycron_cli.reports.overview import Overview
from pycron_cli.store.history import Source
from pycron_cli.web.cache import pause_after

Ask = Callable[[Sequence[str] | None], Overview]

_THRIFT, _LONGEST = 500, 30.0  # a list of all jobs is kept that many times as long as it took
_MOST_NAMES = 2000  # a request has a limit to its length
_OF_MANY_JOBS = (
    notices.Started,
    notices.Stopped,
    notices.Reloaded,
    notices.ClockStep,
    notices.ZoneChanged,
    notices.ClusterJoined,
)


class Watch:
    """Listing thousands of jobs holds the scheduler up, so it is asked for those that changed.

    They are the jobs that the run log has named, and those that are due or busy. What escapes
    that, such as a pause made through another node, shows in the next full list.
    """

    def __init__(
        self, follow: Callable[[], Source[Record]], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._follow, self._log, self._clock = follow, follow(), clock
        self._lock = threading.Lock()
        self._known: Overview | None = None
        self._next_question = self._next_list = 0.0

    def overview(self, ask: Ask) -> Overview:
        with self._lock:
            if not self._known or self._clock() >= self._next_question:
                known, self._known = self._known, None  # so that a failure loses no change
                began = self._clock()
                self._known = (known and self._updated(known, ask)) or self._listed(ask)
                ended = self._clock()
                self._next_question = ended + pause_after(ended - began)
            return self._known

    def expire(self) -> None:
        self._next_question = 0.0

    def _listed(self, ask: Ask) -> Overview:
        self._log, began = self._follow(), self._clock()
        found, ended = ask(None), self._clock()
        self._next_list = ended + min((ended - began) * _THRIFT, _LONGEST)
        return found

    def _updated(self, known: Overview, ask: Ask) -> Overview | None:
        """None if it takes a full list."""
        if not known.scheduler or self._clock() >= self._next_list:
            return None
        records, now = list(self._log.read()), time.time()
        if any(isinstance(e, Notice) and isinstance(e.body, _OF_MANY_JOBS) for e in records):
            return None
        names = {name for record in records for name in _jobs_named(record)}
        names.update(view.name for view in known.jobs if _is_active(view, now))
        if len(names) > _MOST_NAMES:
            return None
        found = ask(sorted(names))
        fresh = {view.name: view for view in found.jobs}
        return found._replace(jobs=[fresh.get(view.name, view) for view in known.jobs])


def _jobs_named(record: Record) -> Iterable[str]:
    match record:
        case Notice(
            body=notices.Paused(jobs=jobs)
            | notices.Muted(jobs=jobs)
            | notices.Resumed(jobs=jobs)
            | notices.Unmuted(jobs=jobs)
        ):
            return jobs
    job = getattr(record.body if isinstance(record, Notice) else record, "job", None)
    return [job] if job else []


def _is_active(view: JobView, now: float) -> bool:
    state, is_due = view.state, view.next is not None and view.next <= now
    return bool(is_due or state.runs or state.pending or state.backlog or state.backfill)
