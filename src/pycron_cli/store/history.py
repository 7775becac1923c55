"""What happened, as reports read it: the run log and the jobs' output."""

from collections.abc import Iterator
from typing import TypeVar

from pycron_cli.model.records import Finish, Record, Start
from pycron_cli.store import reading
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.output import OutputFiles, OutputReader, read_end

__all__ = ["History", "OutputReader"]

T = TypeVar("T")


class History:
    """The one way in which reports read the past.

    `about` is a job, a run or a kind of record. It is a hint that saves parsing the other lines,
    so a caller still checks the records that it gets.
    """

    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder

    def newest_first(self, about: str | None = None) -> Iterator[Record]:
        return reading.newest_first(self._folder, _needle(about))

    def oldest_first(self, about: str | None = None) -> Iterator[Record]:
        return reading.oldest_first(self._folder, _needle(about))

    def batches(self, shape: type[T], about: str | None = None) -> Iterator[list[T]]:
        """Oldest first, as a struct that has only the fields that the caller needs."""
        return reading.batches(self._folder, shape, _needle(about))

    def follow(self, about: str) -> reading.LogFollower:
        return reading.LogFollower(self._folder, _needle(about))

    def output(self, attempt: Start | Finish) -> OutputReader:
        return OutputReader(self._files(attempt))

    def end_of_output(self, attempt: Start | Finish, most: int | None) -> bytes:
        return read_end(self._files(attempt), most)

    def _files(self, attempt: Start | Finish) -> OutputFiles:
        return OutputFiles(self._folder, attempt.job, attempt.run, attempt.attempt)


def _needle(about: str | None) -> bytes:
    return reading.quoted(about) if about else b"{"
