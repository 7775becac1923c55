"""When no scheduler was running, from the schedulers' own records."""

from collections.abc import Iterator
from typing import NamedTuple

from pycron_cli.model import notices
from pycron_cli.model.phrases import MISS_CAUSES
from pycron_cli.model.records import Notice, instant_of
from pycron_cli.store.history import History, Query


class Outage(NamedTuple):
    """A stretch of time in which nothing could start."""

    start: float
    end: float
    words: str


def downtime(history: History, start: float, end: float, now: float, is_up: bool) -> list[Outage]:
    """Those that touch the span. `is_up` says whether a scheduler is running now."""
    found = []
    for outage, is_death in _outages(history, now, is_up):
        if outage.end > start and outage.start < end:
            found.append(_from_last_result(history, outage) if is_death else outage)
    return [outage for outage in found if outage.start < end]


def _outages(history: History, now: float, is_up: bool) -> Iterator[tuple[Outage, bool]]:
    """A stop does not name its node, so the schedulers that are up are only counted."""
    nodes: set[str] = set()
    up, last_word = 0, None
    for record in history.oldest_first("scheduler"):
        if not isinstance(record, Notice):
            continue
        at = instant_of(record.ts)
        match record.body:
            case notices.Started(node=node):
                nodes.add(node)
                if last_word and (not up or len(nodes) == 1):
                    yield Outage(last_word, at, MISS_CAUSES["down"]), bool(up)
                up, last_word = min(up + 1, len(nodes)), at
            case notices.Stopped():
                up, last_word = max(up - 1, 0), at
            case notices.ClockStep(seconds) if seconds > 0 and len(nodes) < 2:
                yield Outage(at - seconds, at, MISS_CAUSES["asleep"]), False
    if last_word and not is_up:
        yield Outage(last_word, now, "no scheduler is running"), bool(up)


def _from_last_result(history: History, outage: Outage) -> Outage:
    """A scheduler that died left no word, so its last result is the last that is known of it."""
    # The next one writes the results that it finds just before it says that it has started.
    query = Query(None, outage.start, outage.end - 1)
    last = next(history.results(query, newest_first=True), None)
    words = "the scheduler died at some time in this stretch"
    return Outage(instant_of(last.ts) if last else outage.start, outage.end, words)
