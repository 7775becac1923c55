"""Carrying on from whatever the last scheduler left."""

import math
from collections.abc import Iterable, Iterator, Mapping

from pycron_cli.engine import EngineView
from pycron_cli.model import events, notices
from pycron_cli.model.events import Event
from pycron_cli.model.exits import Exit
from pycron_cli.model.ledger import Facts
from pycron_cli.model.records import Notice, Record, instant_of
from pycron_cli.processes.protocol import Inventory
from pycron_cli.runtime.attempts.tracker import NEVER_STARTED, Attempts
from pycron_cli.store.database import Saved


def recover(
    saved: Saved,
    inventories: Mapping[str, Inventory | None],
    alive: frozenset[str],
    attempts: Attempts,
    jobs: EngineView,
    facts: Facts,
    once: bool,
) -> list[Event]:
    """The events that bring the engine, with its jobs loaded, up to the present."""
    attempts.recover(saved.attempts, inventories, alive, saved.set_aside is not None)
    once_shared = {name for name in saved.receipts if not jobs.is_shared(name)}
    for name in sorted(once_shared):
        facts.save("receipt", name, None)
    all_accounted_for = inventories and all(each and each.complete for each in inventories.values())
    lost = NEVER_STARTED if all_accounted_for else Exit(detail="pycron died as it started the run")
    started = events.SchedulerStarted(once, lost, saved.set_aside is not None, once_shared)
    # What ended while we were away must be settled before it can block a slot.
    return [*attempts.take_events(), started]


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
