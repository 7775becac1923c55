"""Searching one file of the run log, through its index if it has a sound one."""

import math
from collections.abc import Iterator
from typing import BinaryIO

from pycron_cli.model.records import Finish, Record, Skip, decode_line
from pycron_cli.store.index import find_lines
from pycron_cli.store.query import Query, subjects_of
from pycron_cli.store.reading import scan


class Segment:
    """One open file of the run log, which is read in one direction.

    The index only proposes lines. Each is then tested just as it is without an index.
    """

    def __init__(self, file: BinaryIO, newest_first: bool) -> None:
        self._file, self._newest_first = file, newest_first

    def records(self, about: str | None) -> Iterator[Record]:
        if not about:
            return scan(self._file, self._newest_first)
        candidates = self._read(find_lines(self._file, [about], -math.inf, math.inf), about)
        return (record for record in candidates if about in subjects_of(record))

    def results(self, query: Query) -> Iterator[Finish | Skip]:
        offsets = find_lines(self._file, query.index_keys(), query.since, query.until)
        only_job = min(query.jobs) if query.jobs and len(query.jobs) == 1 else None
        return query.select(self._read(offsets, only_job))

    def _read(self, offsets: list[int] | None, naming: str | None) -> Iterator[Record]:
        if offsets is None:
            return scan(self._file, self._newest_first, naming)
        lines = map(self._line_at, reversed(offsets) if self._newest_first else offsets)
        return filter(None, map(decode_line, lines))

    def _line_at(self, offset: int) -> bytes:
        self._file.seek(offset)
        return self._file.readline()
