"""A job's output as it is written, from the run log and the output files alone."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterator

from pycron_cli.model.notices import RetryDropped
from pycron_cli.model.records import Finish, Notice, Record, Skip, Start
from pycron_cli.store.history import History, Source

Event = Record | tuple[Start | Finish, bytes]  # output comes with the attempt that wrote it


class Follower:
    """Follows some jobs' records and output.

    Make it before starting or looking up a run, so that no record can slip between the two.
    """

    def __init__(self, history: History, jobs: Collection[str]) -> None:
        self._history = history
        self._jobs = frozenset(jobs)
        self._log = history.follow(next(iter(jobs)) if len(jobs) == 1 else None)
        self._readers: dict[tuple[str, int], tuple[Start | Finish, Source[bytes]]] = {}
        self._ended: deque[tuple[str, int]] = deque(maxlen=len(jobs))

    def show(self, attempt: Start | Finish) -> Iterator[Event]:
        """Its output so far. If it has not ended, `events` brings the rest."""
        key = (attempt.run, attempt.attempt)
        if key in self._ended:
            return
        _, reader = self._readers.setdefault(key, (attempt, self._history.output(attempt)))
        yield from ((attempt, block) for block in reader.read())
        if isinstance(attempt, Finish):
            del self._readers[key]
            self._ended.append(key)

    def events(
        self, is_wanted: Callable[[Record], bool], keep_going: Callable[[], bool]
    ) -> Iterator[Event]:
        while True:
            going = keep_going()
            for record in self._log.read():
                if record.job in self._jobs and is_wanted(record):
                    yield from self.show(record) if isinstance(record, Finish) else ()
                    yield record
                    yield from self.show(record) if isinstance(record, Start) else ()
            for attempt, _ in list(self._readers.values()):
                yield from self.show(attempt)
            if not going:
                return
            time.sleep(self._history.poll_every)

    def events_of_run(self, run: str, keep_going: Callable[[], bool]) -> Iterator[Event]:
        """Until it is over."""
        for event in self.events(lambda record: _run_of(record) == run, keep_going):
            yield event
            if not isinstance(event, tuple) and is_last_word(event):
                return


def _run_of(record: Record) -> str | None:
    if isinstance(record, Notice):
        return record.body.run if isinstance(record.body, RetryDropped) else None
    return record.run


def is_last_word(record: Record) -> bool:
    """Whether a run's record is the last that it will have."""
    return isinstance(record, Skip | Notice) or (
        isinstance(record, Finish) and not record.will_retry
    )
