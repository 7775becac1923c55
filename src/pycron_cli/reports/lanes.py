"""Each job's runs, waits and skipped slots over a span of time, as marks on a lane."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from pycron_cli.model.control import JobView
from pycron_cli.model.job import Job
from pycron_cli.model.phrases import waited_phrase
from pycron_cli.model.records import Finish, Notice, Record, Skip, Start, instant_of
from pycron_cli.reports.downtime import Outage
from pycron_cli.reports.forecast import Forecast
from pycron_cli.reports.history import Query, is_failure
from pycron_cli.schedule.dst import effects
from pycron_cli.schedule.spans import rough_span
from pycron_cli.store.history import History

Kind = Literal[
    "success", "failed", "cancelled", "running", "waiting", "skipped", "missed", "dst", "notice"
]

COLUMNS = 240  # marks that lie closer than one of these become one
_MOST_RESULTS, _MOST_WAITS = 30_000, 20
_SHORTEST_WAIT = 0.25  # anything less is the time that a start takes
_RUNS = ("success", "failed", "cancelled", "running")


class Mark(NamedTuple):
    """One thing on a lane, or several of a kind that are too close to tell apart."""

    start: float
    end: float
    kind: Kind
    slot: float
    about: Record | str
    is_forecast: bool = False
    runs: int = 1


def kind_of(record: Record) -> Kind:
    match record:
        case Finish():
            plain: Kind = "success" if record.outcome == "success" else "cancelled"
            return "failed" if is_failure(record) else plain
        case Skip():
            return "missed" if is_failure(record) else "skipped"
    return "notice" if isinstance(record, Notice) else "running"


class Lanes:
    """Gathers the marks of some jobs from the past, the present and a forecast."""

    def __init__(self, views: Sequence[JobView], start: float, end: float, now: float) -> None:
        self.known_from: float | None = None  # if there were too many results to read them all
        self.known_until: dict[str, float] = {}
        self._views = {view.name: view for view in views}
        self._start, self._end, self._now = start, end, now
        self._marks: defaultdict[str, list[Mark]] = defaultdict(list)
        self._ended: set[tuple[str, int]] = set()

    def add_past(self, history: History, outages: Iterable[Outage]) -> None:
        if not self._views or self._start > self._now:
            return
        # A result is written when the run ends, and a missed slot when a scheduler is back.
        longest = max((view.state.longest or (0,))[0] for view in self._views.values())
        until = max([self._end, *(outage.end for outage in outages)]) + 2 * longest + 60
        query = Query(frozenset(self._views), self._start, until)
        results = list(islice(history.results(query, newest_first=True), _MOST_RESULTS))
        if len(results) == _MOST_RESULTS:
            self.known_from = instant_of(results[-1].ts)
        for result in results:
            self._add_result(result, is_forecast=False)
            if isinstance(result, Finish):
                self._ended.add((result.run, result.attempt))
        self._explain_waits(history, results)

    def add_present(self, jobs: Iterable[Job], is_running: bool) -> None:
        now = self._now
        for name, view in self._views.items():
            for run in view.state.runs_in("running", "waiting"):
                if (run.id, run.attempt) in self._ended:
                    continue
                began, slot = (run.phase == "running" and run.started) or now, run.scheduled
                if run.waited_for or run.phase == "waiting":
                    words = f"waiting {waited_phrase(run.waited_for)}"
                    self._add(name, Mark(run.due, began, "waiting", slot, words))
                if run.phase == "running":
                    words = f"running for {rough_span(now - began)}"
                    self._add(name, Mark(began, now, "running", slot, words))
        for job in jobs:
            if job.timetable and job.enabled:
                for effect in effects(job.timetable, self._start, self._end):
                    self._add(job.name, Mark(effect.at, effect.at, "dst", effect.at, effect.words))
                if not is_running:
                    self._add_unsettled(job)

    def add_future(self, forecast: Forecast) -> None:
        self.known_until = forecast.known_until
        going: dict[tuple[str, str | None], Start] = {}  # each simulation numbers its runs from 1
        for record in forecast.records:
            if isinstance(record, Start):
                going[record.job, record.run] = record
            elif isinstance(record, Finish | Skip):
                start = going.pop((record.job, record.run), None)
                if isinstance(record, Finish) and record.started and not start:
                    self._add_rest(record)
                else:
                    self._add_result(record, True, start.waited_for if start else None)
        for start in going.values():
            began, slot = instant_of(start.ts), instant_of(start.scheduled)
            end, words = self.known_until.get(start.job, self._end), "runs on past this view"
            self._add(start.job, Mark(began, end, "success", slot, words, is_forecast=True))
            if start.waited_for:
                words = f"waited {waited_phrase(start.waited_for)}"
                self._add(start.job, Mark(slot, began, "waiting", slot, words, is_forecast=True))

    def marks(self, name: str) -> list[Mark]:
        """In order of time."""
        column = (self._end - self._start) / COLUMNS
        merged: list[Mark] = []
        latest: dict[tuple[Kind, bool], int] = {}  # of each kind, if it is short enough to merge
        for mark in sorted(self._marks[name], key=lambda each: each.start):
            key, is_short = (mark.kind, mark.is_forecast), mark.end - mark.start < column
            if is_short and key in latest and mark.start - merged[latest[key]].end < column:
                last = merged[latest[key]]
                merged[latest[key]] = last._replace(end=max(last.end, mark.end), runs=last.runs + 1)
                continue
            if is_short:
                latest[key] = len(merged)
            merged.append(mark)
        return merged

    def parallel(self) -> list[int]:
        """The most runs at once in each column."""
        peaks, running, column = [0] * COLUMNS, 0, 0
        scale = COLUMNS / (self._end - self._start)
        for at, change in sorted(self._edges()):
            reached = min(max(int((at - self._start) * scale), 0), COLUMNS - 1)
            while column < reached:
                column += 1
                peaks[column] = running
            running += change
            peaks[column] = max(peaks[column], running)
        return peaks

    def _edges(self) -> Iterator[tuple[float, int]]:
        for marks in self._marks.values():
            for mark in marks:
                if mark.kind in _RUNS and mark.end > mark.start:
                    # In milliseconds, so that a run does not overlap the one that it waited for.
                    yield round(mark.start, 3), 1
                    yield max(round(mark.end, 3), round(mark.start, 3) + 0.0001), -1

    def _add(self, name: str, mark: Mark) -> None:
        if name in self._views and mark.end >= self._start and mark.start <= self._end:
            self._marks[name].append(mark)

    def _add_result(
        self, result: Finish | Skip, is_forecast: bool, waited_for: str | None = None
    ) -> None:
        name, slot, kind = result.job, instant_of(result.scheduled), kind_of(result)
        if isinstance(result, Skip):
            last = instant_of(result.last) if result.last else slot
            return self._add(name, Mark(slot, last, kind, slot, result, is_forecast))
        began = instant_of(result.started or result.ts)
        self._add(
            name, Mark(began, began + (result.duration or 0), kind, slot, result, is_forecast)
        )
        if (delay := result.delay or 0) >= _SHORTEST_WAIT:
            words = f"waited {rough_span(delay)} {waited_phrase(waited_for)}"
            self._add(name, Mark(began - delay, began, "waiting", slot, words, is_forecast))
        return None

    def _add_rest(self, finish: Finish) -> None:
        """Of a run that is going, as the present has its part up to now."""
        if (finish.run, finish.attempt) not in self._ended:
            end, slot = max(instant_of(finish.ts), self._now), instant_of(finish.scheduled)
            self._add(finish.job, Mark(self._now, end, kind_of(finish), slot, finish, True))

    def _explain_waits(self, history: History, results: list[Finish | Skip]) -> None:
        """Only a start says what it waited for. Each is a search, so the longest waits get one."""
        late = [e for e in results if isinstance(e, Finish) and (e.delay or 0) >= _SHORTEST_WAIT]
        for finish in sorted(late, key=lambda each: -(each.delay or 0))[:_MOST_WAITS]:
            starts = (e for e in history.newest_first(finish.run) if isinstance(e, Start))
            start = next((each for each in starts if each.attempt == finish.attempt), None)
            if not (start and start.waited_for):
                continue
            words = f"waited {rough_span(finish.delay or 0)} {waited_phrase(start.waited_for)}"
            began, marks = instant_of(finish.started or finish.ts), self._marks[finish.job]
            for index, mark in enumerate(marks):
                if mark.kind == "waiting" and mark.end == began:
                    marks[index] = mark._replace(about=words)

    def _add_unsettled(self, job: Job) -> None:
        """The slots that have come since the scheduler went, which have no record yet."""
        assert job.timetable
        after = max(self._views[job.name].state.cursor, self._start)
        until, words = min(self._now, self._end), "due, with no scheduler running"
        slots = list(islice(job.timetable.slots(after, until), COLUMNS))
        if len(slots) == COLUMNS:
            return self._add(job.name, Mark(slots[0], until, "missed", slots[0], words))
        for slot in slots:
            self._add(job.name, Mark(slot, slot, "missed", slot, words))
        return None
