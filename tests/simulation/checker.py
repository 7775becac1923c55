"""Holds a simulated history against the four promises, and the pool and overlap limits."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

from pycron_cli.model.notices import InternalError, RetryDropped
from pycron_cli.model.records import Finish, Notice, Skip, Start, instant_of
from pycron_cli.model.slots import due_time
from tests.simulation.alerts import identity, untold_troubles
from tests.simulation.joins import bad_joins

BY_SLOT = (None, "schedule", "catch_up")
_places = count()


@dataclass
class Execution:
    """A command that really ran."""

    job: object
    run: object
    node: str
    at: float
    env: dict
    is_over: bool = False
    broke: list = field(default_factory=list)  # the limits that its start went past


@dataclass
class History:
    records: list = field(default_factory=list)
    executions: list = field(default_factory=list)
    running: list = field(default_factory=list)
    owed: dict = field(default_factory=dict)  # job: how often each slot fell due
    timetables: dict = field(default_factory=dict)
    relived: list = field(default_factory=list)  # spans that the clock went back over
    starts: list = field(default_factory=list)  # job, record, and whether time ran smoothly
    off_calendar: set = field(
        default_factory=set
    )  # slots that no timetable owes, as of `fixed_delay`
    bad_reloads: list = field(default_factory=list)  # the spoilt line, and the lines reported
    needless_waits: list = field(default_factory=list)
    held: set = field(
        default_factory=set
    )  # jobs that a pause, or jitter in catching up, holds back
    keepers_lost: int = 0
    delivered: list = field(default_factory=list)  # alerts
    unwatched: set = field(default_factory=set)  # records of jobs that were muted or removed
    made: dict = field(default_factory=dict)  # each record's place in the order of making
    hung: set = field(default_factory=set)  # attempts
    disorder: float = 0
    graph: dict = field(default_factory=dict)  # job: its kind of trigger, and upstreams or period
    graph_until: float = 0  # its slots up to then have had time to end
    unstored: dict = field(default_factory=dict)  # job: until when its schedule was not on the disk
    refused: list = field(default_factory=list)  # records that a failing disk would not take

    def owe(self, job, slots):
        self.owed.setdefault(job, Counter()).update(slots)

    def add(self, execution, config):
        self.running = [each for each in self.running if not each.is_over]
        execution.broke = self._excesses(execution.job, execution.node, config)
        self.running.append(execution)
        self.executions.append(execution)

    def note_starts(self, records, jobs, is_smooth):
        for record in records:
            if isinstance(record, Start):
                on_time = is_smooth and record.job not in self.held
                self.starts.append((jobs.job(record.job), record, on_time))
        self.held = {
            job.name
            for job, state in map(jobs.find, jobs.names())
            if state.catch_up_at or (state.pause and not job.timetable)
        }

    def note_made(self, records):
        """A result that a failing disk has lost is judged again, and the log has the later one."""
        for record in records:
            if isinstance(record, Finish) or identity(record) not in self.made:
                self.made[identity(record)] = next(_places)

    def note_unwatched(self, records, jobs):
        for record in records:
            if record.job and (record.job not in jobs or jobs.find(record.job)[1].mute):
                self.unwatched.add(identity(record))

    def note_hung(self, jobs, now):
        """Ten days is more than ten times any run that does not hang, and two of any period."""
        for job, state in map(jobs.find, jobs.names()):
            is_rare = job.timetable and job.timetable.count(now - 10 * 86400, now) < 5
            has_hung_before = state.longest and state.longest[0] > 86400
            for run in () if is_rare or has_hung_before or state.mute else state.runs_in("running"):
                if now - run.started > 10 * 86400:
                    self.hung.add(run.key)

    def note_idle_room(self, jobs, config):
        for job, state in map(jobs.find, jobs.names()):
            for run in state.runs_in("waiting"):
                held = run.check or (state.pause and run.trigger != "manual")
                if not held and not self._excesses(job, "node", config):
                    self.needless_waits.append(run.id)

    def _excesses(self, job, node, config):
        """The limits that one more run of the job would break."""
        running = [each for each in self.running if not each.is_over]
        limit = job.max_instances if job.overlap == "allow" else 1
        in_pool = sum(each.job.pool == job.pool for each in running)
        broken = {
            "overlap": sum(each.job.name == job.name for each in running) >= limit,
            "pool": job.pool and in_pool >= config.pools[job.pool],
            "max_parallel": sum(each.node == node for each in running)
            >= config.settings.max_parallel,
        }
        return [name for name, is_broken in broken.items() if is_broken]


def check(history):
    checks = (
        _never_twice,
        _slots,
        _runs,
        _results,
        _promptness,
        _reloads,
        untold_troubles,
        bad_joins,
    )
    return [fault for each in checks for fault in each(history)]


def _never_twice(history):
    """Promise 2, by what really ran."""
    slots, attempts = Counter(), Counter(each.run.key for each in history.executions)
    for each in history.executions:
        if each.job.timetable and each.run.trigger in BY_SLOT and each.run.attempt == 1:
            slots[each.job.name, each.job.slot_text(each.run.scheduled)] += 1
    yield from (f"{key} ran twice" for key, times in (slots | attempts).items() if times > 1)
    for record in history.records:
        if isinstance(record, Notice) and isinstance(record.body, InternalError):
            yield record.body.error


def _slots(history):
    """Promise 1: each slot is settled as often as it fell due."""
    settled, runs = {name: Counter() for name in history.timetables}, set()
    for record in history.records:
        if isinstance(record, Notice) or record.trigger not in BY_SLOT:
            continue
        slots = settled.setdefault(record.job, Counter())
        if isinstance(record, Skip):
            covered = _covered(record, history)
            yield from [f"{record} covers no timetable's slots"] * (not covered)
            slots.update(covered)
        elif record.run not in runs:
            runs.add(record.run)
            slots[instant_of(record.scheduled)] += 1
    refused = _refused_slots(history)
    for name, slots in settled.items():
        owed = history.owed.get(name, Counter())
        unstored = history.unstored.get(name, 0)
        guessed = refused[name] | {slot for slot in owed + slots if slot <= unstored}
        for slot in (owed - slots).keys() - guessed:
            yield f"{name}: the slot at {slot} has no record"
        for slot in (slots - owed).keys() - guessed:
            is_off_calendar = (name, slot) in history.off_calendar and slots[slot] == owed[slot] + 1
            if not (
                is_off_calendar or any(after <= slot <= until for after, until in history.relived)
            ):
                yield f"{name}: the slot at {slot} was settled too often"


def _refused_slots(history):
    """The disk would not take their records, so the next scheduler could only guess at them."""
    slots = defaultdict(set)
    for record in history.refused:
        if isinstance(record, Skip) and record.trigger in BY_SLOT:
            slots[record.job].update(_covered(record, history))
        elif not isinstance(record, Notice):
            slots[record.job].add(instant_of(record.scheduled))
    return slots


def _covered(skip, history):
    first, last = instant_of(skip.scheduled), instant_of(skip.last or skip.scheduled)
    if skip.count == 1:
        return [first]
    owed = history.owed.get(skip.job, ())
    candidates = (
        list(timetable.slots(first - 0.0005, last))
        for timetable in dict.fromkeys(history.timetables[skip.job])
    )
    fitting = [s for s in candidates if len(s) == skip.count and (s[0], s[-1]) == (first, last)]
    return max(fitting, key=lambda slots: sum(slot in owed for slot in slots), default=[])


def _runs(history):
    starts = Counter(_key(r) for r in history.records if isinstance(r, Start))
    ends = {}
    for record in history.records:
        if isinstance(record, Finish):
            ends.setdefault(_key(record), []).append(record)
    dropped = {
        r.body.run
        for r in history.records
        if isinstance(r, Notice) and isinstance(r.body, RetryDropped)
    }
    yield from (f"{key} has two starts" for key, times in starts.items() if times > 1)
    refused = {_key(r) for r in history.refused if isinstance(r, Start | Finish)}
    recorded = ends.keys() | refused
    for each in history.executions:
        yield from [f"{each.run.key} ran with no record"] * (each.run.key not in recorded)
        yield from (f"{each.run.key} broke its {limit} limit" for limit in each.broke)
    for key in (starts.keys() | ends.keys()) - refused:
        # A node that was cut off may bring the real result after another has given the run up.
        own = [each for each in ends.get(key, ()) if "left the cluster" not in (each.detail or "")]
        if len(own) > 1 or not 1 <= len(ends.get(key, ())) <= len(own) + 1:
            yield f"{key} ended {len(ends.get(key, ()))} times"
    for finish in (each for finishes in ends.values() for each in finishes if each.will_retry):
        retry = f"{finish.run}.{finish.attempt + 1}"
        if retry not in starts and retry not in recorded and finish.run not in dropped:
            yield f"the retry of {finish.run} vanished"


def _results(history):
    """A result never depends on the scheduler staying alive, and is never made up."""
    ran = {each.run.key for each in history.executions}
    finishes = [r for r in history.records + history.refused if isinstance(r, Finish)]
    real = {_key(each) for each in finishes if each.outcome != "unknown"}
    for finish in finishes:
        if finish.outcome in ("success", "failed") and _key(finish) not in ran and not finish.check:
            yield f"{_key(finish)} has a result, but never ran"
        if "lost track" in (finish.detail or "") and finish.started == finish.ts:
            yield f"{_key(finish)} was given up as it started"
        if finish.outcome == "error" and _key(finish) in ran:
            yield f"{_key(finish)} ran, but is said not to have started"
    if not history.keepers_lost:
        yield from (f"{key} ran, and its result is unknown" for key in ran - real)


def _promptness(history):
    """Promise 3: a run starts when it is due, or says what it waited for."""
    yield from (f"{run} waited though there was room" for run in history.needless_waits)
    for job, start, is_smooth in history.starts:
        if (
            is_smooth
            and start.trigger == "schedule"
            and start.attempt == 1
            and not start.waited_for
        ):
            slot = instant_of(start.scheduled)
            late = instant_of(start.ts) - due_time(job, slot, "seed")
            if not -1e-5 <= late <= 1e-3:
                yield f"{start.run} started {late}s after it was due"


def _reloads(history):
    """Promise 4. That the loaded jobs carry on is part of the account of slots."""
    for line, reported in history.bad_reloads:
        if line not in reported:
            yield f"a mistake on line {line} was reported at {reported}"


def _key(record):
    return f"{record.run}.{record.attempt}"
