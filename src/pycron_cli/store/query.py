"""What can be asked of the run log, and the keys by which its index answers."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pycron_cli.model.records import Finish, Notice, Record, Skip, instant_of


class Query(NamedTuple):
    """Which results are wanted, where a result is a finished attempt or a skip."""

    jobs: frozenset[str] | None = None  # None for every job
    since: float = -math.inf
    until: float = math.inf
    failed: bool = False

    @property
    def is_timed(self) -> bool:
        return self.since > -math.inf or self.until < math.inf

    def select(self, records: Iterable[Record]) -> Iterator[Finish | Skip]:
        jobs, since, until, failed = self
        is_timed = self.is_timed
        for record in records:
            if (
                isinstance(record, (Finish, Skip))
                and (jobs is None or record.job in jobs)
                and (not failed or is_failure(record))
                and (not is_timed or since <= written_at(record) <= until)
            ):
                yield record

    def index_keys(self) -> list[str] | None:
        """Each wanted record has one of these keys. None if no key narrows the search."""
        if self.jobs is not None:
            return [_result_key(job, self.failed) for job in self.jobs]
        return [_ANY_FAILURE] if self.failed else None


def is_failure(record: Finish | Skip) -> bool:
    if isinstance(record, Skip):
        return record.reason == "missed"
    return record.outcome not in ("success", "cancelled")


def written_at(record: Record) -> float:
    """NaN if the time is damaged, which puts the record in no span of time."""
    try:
        return instant_of(record.ts)
    except ValueError:
        return math.nan


def subjects_of(record: Record) -> tuple[str | None, ...]:
    """What a record is about: its job, its run, and for a notice "scheduler"."""
    if isinstance(record, Notice):
        return record.job, getattr(record.body, "run", None), "scheduler"
    return record.job, record.run


def index_keys_of(record: Record) -> set[str]:
    keys = set(filter(None, subjects_of(record)))
    if isinstance(record, (Finish, Skip)):
        keys.add(_result_key(record.job, failed=False))
        if is_failure(record):
            keys |= {_result_key(record.job, failed=True), _ANY_FAILURE}
    return keys


# No job or run has a slash in its name.
_ANY_FAILURE = "/failed"


def _result_key(job: str, failed: bool) -> str:
    return f"{job}/failed" if failed else f"{job}/"
