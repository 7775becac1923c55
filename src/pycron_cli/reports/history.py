"""Finished and skipped runs, from the run log."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from pycron_cli.model.records import Finish, Record, Skip, Start, instant_of
from pycron_cli.store.history import History

# The log is in order of time, but for clock steps. A search looks this much further back.
DISORDER = 86400.0


class Query(NamedTuple):
    """Which records are wanted."""

    job: str | None = None
    since: float = -math.inf
    until: float = math.inf
    failed: bool = False

    @property
    def is_timed(self) -> bool:
        return self.since > -math.inf or self.until < math.inf

    def select(self, records: Iterable[Record]) -> Iterator[Finish | Skip]:
        for record in records:
            if (
                isinstance(record, Finish | Skip)
                and self.job in (None, record.job)
                and not (self.failed and not is_failure(record))
                and (not self.is_timed or self.since <= instant_of(record.ts) <= self.until)
            ):
                yield record


def is_failure(record: Finish | Skip) -> bool:
    if isinstance(record, Skip):
        return record.reason == "missed"
    return record.outcome not in ("success", "cancelled")


def past_runs(history: History, query: Query, most: int | None) -> Iterable[Finish | Skip]:
    """Oldest first: the last `most`, or all."""
    if most is None:
        return query.select(history.oldest_first(query.job))
    records = history.newest_first(query.job)
    if query.since > -math.inf:
        records = takewhile(lambda record: instant_of(record.ts) >= query.since - DISORDER, records)
    return list(islice(query.select(records), most))[::-1]


def attempts_of(history: History, job: str, run: str | None) -> list[Start | Finish]:
    """The latest record of each attempt of a run, or of the last run that started."""
    found: dict[tuple[str, int], Start | Finish] = {}
    for record in history.newest_first(run or job):
        if isinstance(record, Start | Finish) and record.job == job and run in (None, record.run):
            found.setdefault((record.run, record.attempt), record)
            if isinstance(record, Start):
                run = record.run
                if record.attempt == 1:
                    break
    return [found[key] for key in sorted(found) if key[0] == run]
