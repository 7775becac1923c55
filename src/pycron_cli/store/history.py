"""What happened, as reports read it: the run log and the jobs' output."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

from pycron_cli.model.exits import CHECK
from pycron_cli.model.records import Finish, Record, Skip, Start
from pycron_cli.store.figures import JobStats
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.output import OutputFiles, OutputReader, read_end
from pycron_cli.store.query import Query, is_failure
from pycron_cli.store.reading import LogFollower, log_files
from pycron_cli.store.segment import Segment
from pycron_cli.store.totals import read_totals

__all__ = ["History", "Query", "Source", "is_failure"]


T = TypeVar("T", covariant=True)


class Source(Protocol[T]):
    """Something that grows. Each read gives what has come since the last."""

    def read(self) -> Iterable[T]: ...


class History:
    """The one way in which reports read the past.

    `about` chooses the records whose own `job` or `run` it is, or with "scheduler" the notices.
    A job can be named like either, so a caller still checks the records that it gets.
    """

    def __init__(self, folder: StateFolder) -> None:
        self.poll_every = 0.05  # for whoever follows it
        self.unreached: list[str] = []  # nodes whose part of it is missing, as they did not answer
        self._folder = folder

    def newest_first(self, about: str | None = None) -> Iterator[Record]:
        for segment in self._segments(newest_first=True):
            yield from segment.records(about)

    def oldest_first(self, about: str | None = None) -> Iterator[Record]:
        for segment in self._segments(newest_first=False):
            yield from segment.records(about)

    def results(self, query: Query, newest_first: bool) -> Iterator[Finish | Skip]:
        for segment in self._segments(newest_first):
            yield from segment.results(query)

    def recent(self, jobs: Iterable[str], most: int) -> dict[str, list[Finish | Skip]]:
        """The last `most` results of each job, oldest first, in one pass over the log."""
        found: dict[str, list[Finish | Skip]] = {job: [] for job in jobs}
        wanting = set(found) if most else set()
        for segment in self._segments(newest_first=True):
            for result in segment.results(Query(frozenset(wanting))):
                if result.job in wanting:
                    found[result.job].append(result)
                    if len(found[result.job]) == most:
                        wanting.remove(result.job)
                if not wanting:
                    break
            if not wanting:
                break
        return {job: results[::-1] for job, results in found.items()}

    def _segments(self, newest_first: bool) -> Iterator[Segment]:
        """For a search that narrows as it goes. Each is open until the next is asked for."""
        return (Segment(file, newest_first) for file in log_files(self._folder, newest_first))

    def totals(self, jobs: frozenset[str] | None) -> dict[str, JobStats]:
        return read_totals(self._folder, jobs)

    def follow(self, about: str | None) -> Source[Record]:
        return LogFollower(self._folder, about)

    def output(self, attempt: Start | Finish) -> Source[bytes]:
        return OutputReader(self._files(attempt))

    def end_of_output(self, attempt: Start | Finish, most: int | None) -> bytes:
        return read_end(self._files(attempt), most)

    def _files(self, attempt: Start | Finish) -> OutputFiles:
        number = CHECK if isinstance(attempt, Finish) and attempt.check else attempt.attempt
        return OutputFiles(self._folder, attempt.job, attempt.run, number)
