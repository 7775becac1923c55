"""Carrying on from whatever the last scheduler left."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from pycron_cli.engine import EngineView
from pycron_cli.model import events, notices
from pycron_cli.model.events import Event
from pycron_cli.model.exits import Exit, attempt_key
from pycron_cli.model.ledger import Facts
from pycron_cli.model.records import Finish, Notice, Record, Start, instant_of
from pycron_cli.processes.protocol import Inventory
from pycron_cli.runtime.attempts.tracker import NEVER_STARTED, Attempts
from pycron_cli.store.database import Saved

_AHEAD_OF_STATE = 5000  # records: more than are written between two flushes


def recover(
    saved: Saved,
    inventories: Mapping[str, Inventory | None],
    alive: frozenset[str],
    attempts: Attempts,
    jobs: EngineView,
    facts: Facts,
    newest_first: Iterable[Record],
    once: bool,
    is_boot: bool,
) -> list[Event]:
    """The events that bring the engine, with its jobs loaded, up to the present."""
    was_corrupt = saved.set_aside is not None
    is_stale = was_corrupt or saved.unsaved_until > 0
    logged: dict[str, Start | Finish] = {}
    for record in islice(
        newest_first, _AHEAD_OF_STATE if saved.attempts or saved.seen or is_stale else 0
    ):
        if isinstance(record, Start | Finish):
            logged.setdefault(attempt_key(record.run, record.attempt), record)
    attempts.recover(saved.attempts, inventories, alive, is_stale, logged)
    once_shared = {name for name in saved.shared_jobs if not jobs.is_shared(name)}
    for name in sorted(once_shared):
        facts.save("receipt", name, None)
        facts.save("seen", name, None)
    all_accounted_for = inventories and all(each and each.complete for each in inventories.values())
    lost = NEVER_STARTED if all_accounted_for else Exit(detail="pycron died as it started the run")
    started = events.SchedulerStarted(
        once, lost, was_corrupt, once_shared, saved.unsaved_until, is_boot
    )
    # What ended while we were away must be settled before it can block a slot.
    return [*attempts.take_events(), *_unconcluded(logged.values(), jobs), started]


def _unconcluded(newest_first: Iterable[Start | Finish], jobs: EngineView) -> Iterator[Event]:
    """An attempt that could not start leaves only its record, which etcd may not have heard of."""
    latest: dict[str, Start | Finish] = {}
    for record in newest_first:
        latest.setdefault(record.job, record)
    for name, record in latest.items():
        if isinstance(record, Finish) and not record.started and jobs.is_shared(name):
            yield events.FinishLogged(name, record, instant_of(record.ts))


def pauses_in(log: Iterable[Record], jobs: EngineView, now: float) -> Iterator[events.Paused]:
    """A job that someone stopped on purpose must not start because the state was damaged."""
    ends: dict[str, float | None] = {}
    for record in log:
        match record:
            case Notice(body=notices.Paused(names, seconds)):
                end = None if seconds is None else instant_of(record.ts) + seconds
                ends |= dict.fromkeys(names, end)
            case Notice(body=notices.Resumed(names)):
                ends |= dict.fromkeys(names, -math.inf)
    for name, end in ends.items():
        if name in jobs and not jobs.is_shared(name) and (end is None or end > now):
            yield events.Paused(name, end)
