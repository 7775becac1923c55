"""A job's output as it is written, from the run log and the output files alone."""

import time
from collections.abc import Callable, Iterator

from pycron_cli.model.notices import RetryDropped
from pycron_cli.model.records import Finish, Notice, Record, Skip, Start
from pycron_cli.store.history import History, OutputReader

Event = Record | tuple[Start | Finish, bytes]  # output comes with the attempt that wrote it

_POLL = 0.05


class Follower:
    """Follows one job's records and output.

    Make it before starting or looking up a run, so that no record can slip between the two.
    """

    def __init__(self, history: History, job: str) -> None:
        self._history = history
        self._job = job
        self._log = history.follow(job)
        self._readers: dict[tuple[str, int], tuple[Start | Finish, OutputReader]] = {}
        self._ended: set[tuple[str, int]] = set()

    def show(self, attempt: Start | Finish) -> Iterator[Event]:
        """Its output so far. If it has not ended, `events` brings the rest."""
        key = (attempt.run, attempt.attempt)
        if key in self._ended:
            return
        _, reader = self._readers.setdefault(key, (attempt, self._history.output(attempt)))
        yield from ((attempt, block) for block in reader.read())
        if isinstance(attempt, Finish):
            del self._readers[key]
            self._ended = {key}

    def events(self, run: str | None, keep_going: Callable[[], bool]) -> Iterator[Event]:
        """Of one run until it is over, or else of every run."""
        while True:
            going = keep_going()
            for record in self._log.read():
                if self._concerns(record, run):
                    yield from self.show(record) if isinstance(record, Start | Finish) else ()
                    yield record
                    if run and is_last_word(record):
                        return
            for attempt, _ in list(self._readers.values()):
                yield from self.show(attempt)
            if not going:
                return
            time.sleep(_POLL)

    def _concerns(self, record: Record, run: str | None) -> bool:
        if isinstance(record, Notice):
            return isinstance(record.body, RetryDropped) and record.body.run == run
        return record.job == self._job and run in (None, record.run)


def is_last_word(record: Record) -> bool:
    """Whether a run's record is the last that it will have."""
    return isinstance(record, Skip | Notice) or (
        isinstance(record, Finish) and not record.will_retry
    )
