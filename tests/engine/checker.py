"""Holds a simulated history against the four promises, and the pool and overlap limits."""

from collections import Counter
from dataclasses import dataclass, field

from pycron_cli.model.records import Finish, Notice, Skip, Start, instant_of
from pycron_cli.model.slots import due_time


@dataclass
class History:
    records: list = field(default_factory=list)
    owed: dict = field(default_factory=dict)  # job: how often each slot fell due
    timetables: dict = field(default_factory=dict)
    starts: list = field(default_factory=list)  # job, run, when, and whether time ran smoothly
    launches: list = field(default_factory=list)  # job, run, what else was running, config
    bad_reloads: list = field(default_factory=list)  # the spoilt line, and the lines reported
    needless_waits: list = field(default_factory=list)
    refusals: int = 0

    def note_idle_room(self, engine, config, processes):
        running = [(job.name, run.pool) for job, run, _ in processes]
        for entry in engine.entries.values():
            for run in entry.state.runs_in("waiting"):
                held = entry.state.pause and run.trigger != "manual"
                if not held and not excesses(entry.job, running, config):
                    self.needless_waits.append(run.id)


def excesses(job, running, config):
    """The limits that one more run of the job would break."""
    limit = job.max_instances if job.overlap == "allow" else 1
    broken = {
        "overlap": sum(name == job.name for name, _ in running) >= limit,
        "pool": job.pool and sum(pool == job.pool for _, pool in running) >= config.pools[job.pool],
        "max_parallel": len(running) >= config.settings.max_parallel,
    }
    return [name for name, is_broken in broken.items() if is_broken]


def check(history):
    return [*_slots(history), *_runs(history), *_promptness(history), *_reloads(history)]


def _slots(history):
    """Promises 1 and 2: each slot is settled as often as it fell due: all but always once."""
    settled = {name: Counter() for name in history.owed}
    for record in history.records:
        if isinstance(record, Notice) or (record.trigger or "schedule") not in (
            "schedule",
            "catch_up",
        ):
            continue
        if isinstance(record, Skip):
            settled[record.job].update(_covered(record, history))
        elif record.attempt == 1 and (isinstance(record, Start) or _never_started(record)):
            settled[record.job][instant_of(record.scheduled)] += 1
    by_fixed_delay = {
        (job.name, run.scheduled) for job, run, *_ in history.starts if job.fixed_delay is not None
    }
    for name, owed in history.owed.items():
        for slot in owed - settled[name]:
            yield f"{name}: the slot at {slot} has no record"
        for slot in settled[name] - owed:
            if slot in owed or (slot % 60 == 0 and (name, slot) not in by_fixed_delay):
                yield f"{name}: the slot at {slot} was settled too often"


def _never_started(finish):
    return finish.outcome == "cancelled" and finish.signal is None


def _covered(skip, history):
    first, last = instant_of(skip.scheduled), instant_of(skip.last or skip.scheduled)
    if skip.count == 1:
        return [first]
    for timetable in reversed(history.timetables[skip.job]):
        slots = list(timetable.slots(first - 0.0005, last))
        fits = len(slots) == skip.count and (slots[0], slots[-1]) == (first, last)
        same_zone = timetable.zone.iso(first) == skip.scheduled
        if fits and same_zone and all(slot in history.owed[skip.job] for slot in slots):
            return slots
    return []


def _runs(history):
    starts = Counter((r.run, r.attempt) for r in history.records if isinstance(r, Start))
    finishes = Counter((r.run, r.attempt) for r in history.records if isinstance(r, Finish))
    launched = Counter((run.id, run.attempt) for _, run, *_ in history.launches)
    dropped = {r.details["run"] for r in history.records if isinstance(r, Notice)}
    yield from (f"{key} started twice" for key, times in (starts | launched).items() if times > 1)
    yield from (f"{key} ran with no record" for key in launched - starts)
    yield from (f"{key} ended {finishes[key]} times" for key in starts if finishes[key] != 1)
    for record in history.records:
        promised = isinstance(record, Finish) and record.will_retry
        if (
            promised
            and (record.run, record.attempt + 1) not in starts
            and record.run not in dropped
        ):
            yield f"the retry of {record.run} vanished"
    for job, run, others, config in history.launches:
        yield from (f"{run.id} broke its {limit} limit" for limit in excesses(job, others, config))


def _promptness(history):
    """Promise 3: a run starts when it is due, or says what it waited for."""
    yield from (f"{run} waited though there was room" for run in history.needless_waits)
    for job, run, now, undisturbed in history.starts:
        if job.timetable and run.trigger == "schedule" and run.attempt == 1 and not run.waited_for:
            late = now - due_time(job, run.scheduled, "seed")
            if not 0 <= late <= (1e-3 if undisturbed else job.max_late) and run.due == now - late:
                yield f"{run.id} started {late}s after it was due"


def _reloads(history):
    """Promise 4. That the loaded jobs carry on is part of the account of slots."""
    for line, reported in history.bad_reloads:
        if line not in reported:
            yield f"a mistake on line {line} was reported at {reported}"
