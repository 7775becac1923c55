"""Finished and skipped runs, from the run log."""

from collections.abc import Iterable
from itertools import islice

from pycron_cli.model.records import Finish, Skip, Start, instant_of
from pycron_cli.store.history import History, Query, is_failure

__all__ = [
    "DISORDER",
    "Query",
    "attempts_of",
    "is_failure",
    "last_unmended",
    "past_runs",
    "recent_results",
]

# The log is in order of time, but for clock steps. A search looks this much further back.
DISORDER = 86400.0
_RECENT = 1000


def past_runs(history: History, query: Query, most: int | None) -> Iterable[Finish | Skip]:
    """Oldest first: the last `most`, or all."""
    if most is None:
        return history.results(query, newest_first=False)
    return list(islice(history.results(query, newest_first=True), most))[::-1]


def attempts_of(history: History, job: str, run: str | None) -> list[Start | Finish]:
    """The latest record of each attempt of a run, or of the last run that started anything."""
    found: dict[tuple[str, int], Start | Finish] = {}
    for record in history.newest_first(run or job):
        if isinstance(record, Start | Finish) and record.job == job and run in (None, record.run):
            found.setdefault((record.run, record.attempt), record)
            if isinstance(record, Start) or record.check:
                run = record.run
                if record.attempt == 1:
                    break
    return [found[key] for key in sorted(found) if key[0] == run]


def last_unmended(history: History, job: str) -> Finish | None:
    """Among the job's recent results, the newest failure that is still its slot's last word."""
    seen = set()
    for result in islice(history.results(Query(frozenset([job])), newest_first=True), _RECENT):
        slot = instant_of(result.scheduled)
        if slot not in seen and isinstance(result, Finish):
            if is_failure(result) and not result.will_retry:
                return result
            seen.add(slot)
    return None


def recent_results(
    history: History, jobs: Iterable[str], most: int
) -> dict[str, list[Finish | Skip]]:
    return history.recent(jobs, most)
