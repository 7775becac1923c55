"""What became of a slot, in plain words."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pycron_cli.model.job import Job
from pycron_cli.model.phrases import hold_phrase, phrase, waited_phrase
from pycron_cli.model.records import Finish, Record, Skip, Start, instant_of
from pycron_cli.model.state import JobState, Run
from pycron_cli.model.triggers import After
from pycron_cli.model.workflow import awaited, covers, is_slot, slot_for
from pycron_cli.reports.history import attempts_of, is_failure
from pycron_cli.reports.slotsearch import Background, background, nearest
from pycron_cli.schedule.dst import effects, note_on
from pycron_cli.schedule.english import describe
from pycron_cli.schedule.spans import format_span, rough_span
from pycron_cli.schedule.zone import DAY, Zone
from pycron_cli.store.history import History

_SAME_TIME = 60.0
_LONGEST_CHAIN = 100
_OUTPUT_BYTES, _OUTPUT_LINES = 2000, 10


class Subject(NamedTuple):
    """The job that is asked about."""

    name: str
    job: Job | None  # None when the jobfile no longer has it, or cannot be read
    state: JobState
    zone: Zone
    scheduler_running: bool


class Explanation(NamedTuple):
    """What became of one slot."""

    slot: float | None
    fate: str  # an outcome, a skip's reason, a run's phase, `upcoming`, `unsettled` or `none`
    preface: list[str]  # why there was no slot at the very time that was asked about
    records: list[Record]
    remarks: list[str]
    output: str
    upstream: str | None = None  # the job that it waits for, or that did not succeed


def explain(
    history: History,
    subject_named: Callable[[str], Subject],
    name: str,
    time: float | None,
    now: float,
) -> list[tuple[Subject, Explanation]]:
    """The job's own, and then each upstream's on the way to the cause.

    With no time, the slot is the last one that has come.
    """
    chain: list[tuple[Subject, Explanation]] = []
    subject = subject_named(name)
    while len(chain) < _LONGEST_CHAIN:
        holder = partial(_holder, subject_named, subject.name)
        explainer = _Explainer(history, subject, holder, now if time is None else time, now)
        found = explainer.explain(time is not None)
        chain.append((subject, found))
        if not (found.upstream and found.slot):
            break
        on_slot = subject.job and is_slot(subject.job.rhythm, found.slot)
        subject = subject_named(found.upstream)
        time = (on_slot and subject.job and slot_for(subject.job, found.slot)) or found.slot
    return chain


def _holder(subject_named: Callable[[str], Subject], name: str, slot: float) -> str | None:
    """The job, of this one and those above it, that has yet to end that slot."""
    subjects: dict[str, Subject] = {}

    def find(name: str) -> tuple[Job, JobState] | None:
        if name not in subjects and len(subjects) < _LONGEST_CHAIN:
            subjects[name] = subject_named(name)
        subject = subjects.get(name)
        is_loaded = subject and subject.state.schedule_key
        return (subject.job, subject.state) if subject and subject.job and is_loaded else None

    return awaited(find, name, slot)


class _Explainer:
    """Works out one explanation."""

    def __init__(
        self,
        history: History,
        subject: Subject,
        holder: Callable[[float], str | None],
        time: float,
        now: float,
    ) -> None:
        self._holder = holder
        self._history, self._subject, self._time, self._now = history, subject, time, now
        self._job, self._state = subject.job, subject.state
        self._upstream: str | None = None
        self._background: Background = background(history, subject.name, time)

    def explain(self, time_given: bool) -> Explanation:
        eras = self._background.eras
        since = eras[-1].since if eras else -math.inf if self._state.schedule_key else self._now
        name, job, state = self._subject.name, self._job, self._state
        slot, records = nearest(self._history, name, job, state, self._time, since, not time_given)
        is_early = self._time < since and job and is_slot(job.rhythm, self._time)
        if is_early and slot != self._time and self._holder(self._time):
            slot, records = self._time, []  # a backfill reaches back to before the job was added
        elsewhere = slot is None or (time_given and abs(slot - self._time) >= _SAME_TIME)
        preface = self._no_slot_then(since, time_given) if elsewhere else []
        if slot is None:
            return Explanation(None, "none", preface + self._holds(), [], [], "")
        fate, remarks = self._fate(slot, records)
        remarks += self._holds()
        if self._job and self._job.timetable and (note := note_on(self._job.timetable, slot)):
            remarks.append(f"Daylight saving: {note}.")
        return Explanation(
            slot, fate, preface, records, remarks, self._output(records), self._upstream
        )

    def _at(self, instant: float) -> str:
        return f"{self._subject.zone.local(instant):%a %Y-%m-%d %H:%M:%S %Z}"

    def _holds(self) -> list[str]:
        holds = {"paused": self._state.pause, "muted": self._state.mute}
        return [
            f"It has been {hold_phrase(verb, hold, self._at)}."
            for verb, hold in holds.items()
            if hold and hold.is_on(self._now)
        ]

    def _no_slot_then(self, since: float, time_given: bool) -> list[str]:
        name, job, time = self._subject.name, self._job, self._time
        opening = f"had no slot at {self._at(time)}" if time_given else "has had no slot yet"
        lines = [f"{name} {opening}."]
        eras = self._background.eras
        era = next((each for each in reversed(eras) if each.since <= time), None)
        if era and era.when in ("disabled", "removed"):
            return [*lines, f"It had been {era.when} since {self._at(era.since)}."]
        if era and time < since:
            return [*lines, f'Its schedule then was "{era.when}", until a later change.']
        if time < since and eras:
            return [*lines, f"The history has this schedule only from {self._at(eras[0].since)}."]
        if not self._state.schedule_key and not eras and time <= self._now:
            lines.append("No scheduler has loaded it yet: `pycron run` or `pycron start` does.")
        return [*lines, *self._what_the_jobfile_says(job)]

    def _what_the_jobfile_says(self, job: Job | None) -> list[str]:
        if job is None:
            return ["The jobfile does not have this job now, or cannot be read."]
        if not job.enabled:
            return ["It has enabled = false."]
        time, limits = self._time, job.limits
        lines = [
            f"It runs {describe(job.timetable)} ({job.zone.name})."
            if job.timetable
            else f"Its trigger is: {job.when}."
        ]
        if job.on_boot and self._state.boot and not self._state.last:
            lines.append("It was first seen long after the boot, so it waits for the next one.")
        if limits.excepts(job.zone.day_at(time)):
            lines.append("That date is in its except_dates.")
        if time < limits.first:
            lines.append("That is before its not_before.")
        if time > limits.last:
            lines.append("That is after its not_after.")
        if job.timetable:
            nearby = effects(job.timetable, time - DAY / 8, time + DAY / 8)
            lines += [f"Daylight saving: {effect.words}." for effect in nearby]
        return lines

    def _fate(self, slot: float, records: list[Record]) -> tuple[str, list[str]]:
        unfinished = next(
            (run for run in self._state.runs if abs(run.scheduled - slot) < 0.001), None
        )
        if unfinished:
            return unfinished.phase, self._still_going(unfinished)
        if pending := next((e for e in self._state.pending if abs(e.slot - slot) < 0.001), None):
            self._upstream = pending.awaits
            return "waiting", [f"It is waiting for {pending.awaits or 'the runs before it'}."]
        verdicts = [record for record in records if isinstance(record, Start | Finish | Skip)]
        if not verdicts:
            return self._unrecorded(slot)
        last = verdicts[-1]
        if isinstance(last, Skip):
            return last.reason, self._about_skip(last)
        if isinstance(last, Start):
            return "running", ["No end has been recorded for it yet."]
        if is_failure(last) and self._job and self._job.has_followers:
            again = f"`pycron rerun {last.job} {last.scheduled}`"
            return last.outcome, [f"{again} runs it again, and its followers go on from there."]
        return last.outcome, []

    def _still_going(self, run: Run) -> list[str]:
        if run.phase == "running":
            words = (
                f"Run {run.id} is still going, after {rough_span(self._now - (run.started or 0))}."
            )
        elif run.phase == "waiting":
            words = f"Run {run.id} is waiting {waited_phrase(run.waited_for)}."
        else:
            words = f"Attempt {run.attempt} of run {run.id} is due at {self._at(run.due)}."
        caveat = [] if self._subject.scheduler_running else ["But no scheduler is running now."]
        return [words, *caveat]

    def _about_skip(self, skip: Skip) -> list[str]:
        job, self._upstream = self._job, skip.upstream
        if skip.blocked_by:
            attempts = attempts_of(self._history, skip.job, skip.blocked_by)
            policy = [f'Its overlap is "{job.overlap}".'] if job else []
            return [self._about_blocker(skip.blocked_by, attempts), *policy]
        lines = []
        if skip.last:
            first, last = (self._at(instant_of(each)) for each in (skip.scheduled, skip.last))
            lines.append(f"That record covers {first} to {last}.")
        pause = self._background.paused
        if skip.reason == "paused" and pause and not self._state.pause:
            lines.append(f"At {self._at(instant_of(pause.ts))}, someone {phrase(pause)}.")
        if skip.cause == "down" and (stopped := self._background.stopped):
            lines.append(f"The last scheduler had stopped at {self._at(instant_of(stopped.ts))}.")
        if skip.reason == "missed" and job and job.catch_up == "none":
            lines.append('With catch_up = "last" or "all", a missed slot still runs, late.')
        return lines

    def _about_blocker(self, run: str, attempts: list[Start | Finish]) -> str:
        if (live := self._state.find(run)) and live.phase == "waiting":
            return f"Run {run} is still waiting {waited_phrase(live.waited_for)}."
        if not attempts:
            return f"Run {run} is not in this history."
        last = attempts[-1]
        ending = phrase(last) if isinstance(last, Finish) else "has not ended"
        return (
            f"Run {run} was for the slot at {self._at(instant_of(last.scheduled))}, and {ending}."
        )

    def _unrecorded(self, slot: float) -> tuple[str, list[str]]:
        job, state, running = self._job, self._state, self._subject.scheduler_running
        if slot in state.backlog:
            place = f"{state.backlog.index(slot) + 1} of {len(state.backlog)}"
            return "waiting", [f"It is waiting in the catch-up backlog, at place {place}."]
        if state.backfill and covers(state.backfill.slots, slot):
            return "waiting", ["A backfill has yet to reach it."]
        if job and isinstance(job.trigger, After) and slot <= self._now:
            return self._not_reached(job.trigger, slot)
        if slot > self._now or (running and slot > state.cursor):
            return "upcoming", self._still_to_come(slot)
        if slot > state.cursor:
            next_step = "record it as missed" if not job or job.catch_up == "none" else "catch up"
            words = f"It has not run, as no scheduler is running. The next one will {next_step}."
            return "unsettled", [words]
        if silent := self._history.unreached:
            return "none", [f"Its record may be with {', '.join(silent)}."]
        oldest = next(self._history.oldest_first(), None)
        begins = f", which begins at {self._at(instant_of(oldest.ts))}" if oldest else ""
        return "none", [f"It is not in the history{begins}. The jobfile may have differed then."]

    def _not_reached(self, after: After, slot: float) -> tuple[str, list[str]]:
        if covers(self._state.succeeded, slot):
            return "success", ["It succeeded, though this history has no record of that."]
        if after.kind == "after_failure":
            return "none", [f"It runs only after a failure of {' or '.join(after.jobs)}."]
        if (holder := self._holder(slot)) not in (None, self._subject.name):
            self._upstream = holder
            return "waiting", [f"It is waiting for {holder}."]
        self._upstream = after.leader
        if slot in self._state.joined or slot < max(self._state.joined, default=0):
            return "none", ["It is not in this history."]
        return "waiting", [f"It is waiting for {after.leader}."]

    def _still_to_come(self, slot: float) -> list[str]:
        if slot > self._now:
            lines = [f"It is still to come, in {rough_span(slot - self._now)}."]
        else:
            lines = ["It is due, and has not been settled yet."]
        if self._job and self._job.jitter:
            lines.append(f"Jitter holds it back by up to {format_span(self._job.jitter)}.")
        if self._state.pause:
            lines.append("The job is paused, so it would be skipped.")
        if not self._subject.scheduler_running:
            lines.append("No scheduler is running now.")
        return lines

    def _output(self, records: list[Record]) -> str:
        last = next((record for record in reversed(records) if isinstance(record, Finish)), None)
        if not (last and is_failure(last)):
            return ""
        end = self._history.end_of_output(last, _OUTPUT_BYTES)
        return "\n".join(end.decode(errors="replace").splitlines()[-_OUTPUT_LINES:])
