"""What deserves an alert, and how often. What nobody can hear does not count as told."""

import math

from msgspec.structs import replace

from pycron_cli.engine.context import Subject
from pycron_cli.engine.cursor import EARLIEST
from pycron_cli.model import notices
from pycron_cli.model.alerts import Alert, line_of
from pycron_cli.model.health import STUCK_AFTER, overdue_at, shows_missed, slow_at, stuck_at
from pycron_cli.model.job import AlertKind
from pycron_cli.model.records import Finish, Record, Skip, notice
from pycron_cli.model.state import HEALTHY, Health, Missed, Run

_REMINDER = 3600.0
_RECENT_SUCCESSES = 20
# A job flaps once it has turned 4 times within 8 results, and until 5 in a row are alike.
_WINDOW, _FLAPS_AT, _STEADY = 0b11111111, 4, 0b11111


def judge(subject: Subject, finish: Finish, now: float) -> None:
    """Take note of a run's result, and send the one alert, if any, that it has earned."""
    before = subject.state.health
    kinds: list[AlertKind] = []
    if finish.outcome == "success":
        kinds += _succeed(subject, finish, now)
    elif finish.outcome != "cancelled":
        kinds += _fail(subject, now)
    kinds += ["output"] if finish.output_bytes else []
    if kind := next(filter(subject.job.wants, kinds), None):
        has_settled = before.is_flapping and not subject.state.health.is_flapping
        _alert(subject, kind, finish, now, before.since, has_settled)


def _succeed(subject: Subject, finish: Finish, now: float) -> list[AlertKind]:
    state, before = subject.state, subject.state.health
    longest, age = state.longest or (0.0, _RECENT_SUCCESSES)
    is_longest = age >= _RECENT_SUCCESSES or (finish.duration or 0) >= longest
    state.longest = (round(finish.duration or 0, 3), 0) if is_longest else (longest, age + 1)
    if before is HEALTHY:
        return ["success"]
    health = _turned(subject, Health(slow_told_at=before.slow_told_at), False, now)
    state.health = HEALTHY if health == HEALTHY else health
    if health.is_flapping:
        return ["success"] if before.is_flapping else ["flapping", "success"]
    was_told = before.failure_told_at is not None or before.overdue_told or before.is_flapping
    return ["recovery", "success"] if was_told else ["success"]


def _fail(subject: Subject, now: float) -> list[AlertKind]:
    before = subject.state.health
    health = replace(before, failures=before.failures + 1, since=before.since or now, replaced=0)
    is_failing = health.failures >= subject.job.notify_after_failures
    subject.state.health = health = _turned(subject, health, is_failing, now)
    if health.is_flapping:
        return [] if before.is_flapping else ["flapping"]
    if not is_failing or _is_unheard(subject, now) or _is_recent(health.failure_told_at, now):
        return []
    subject.state.health = replace(health, failure_told_at=now)
    return ["failure"]


def _turned(subject: Subject, health: Health, is_failing: bool, now: float) -> Health:
    before = subject.state.health
    recent = (before.recent << 1 | is_failing) & _WINDOW
    if before.is_flapping:
        is_flapping = recent & _STEADY not in (0, _STEADY)
    else:
        turns = ((recent ^ recent >> 1) & _WINDOW >> 1).bit_count()
        is_flapping = turns >= _FLAPS_AT and not _is_unheard(subject, now)
    told_at = None if is_flapping else health.failure_told_at
    return replace(health, recent=recent, is_flapping=is_flapping, failure_told_at=told_at)


def note_failure_told(subject: Subject, now: float) -> None:
    """The hour until a reminder counts from delivery."""
    if subject.state.health.failure_told_at is not None:
        subject.state.health = replace(subject.state.health, failure_told_at=now)


def note_missed(subject: Subject, skip: Skip, now: float) -> None:
    state = subject.state
    earlier = state.missed.count if state.missed and shows_missed(state, now) else 0
    state.missed = Missed(earlier + skip.count, skip.last or skip.scheduled, now)
    _tell_once(subject, "missed", skip, now, now)


def note_blocked(subject: Subject, blocker: Run, skip: Skip, now: float) -> None:
    blocker.blocked += 1
    is_news = blocker.blocked >= STUCK_AFTER and "stuck" not in blocker.told
    if is_news and not _is_unheard(subject, now):
        blocker.told += ("stuck",)
        _tell_once(subject, "stuck", skip, now, blocker.started or blocker.due)


def note_replaced(subject: Subject, run: Run, now: float) -> None:
    health = subject.state.health
    subject.state.health = replace(health, replaced=health.replaced + 1)
    if health.replaced + 1 >= STUCK_AFTER and not (health.stuck_told or _is_unheard(subject, now)):
        began = run.started or run.due
        stuck = notice(now, notices.Stuck(subject.job.name, run.id, round(now - began, 3), True))
        subject.changed(stuck)
        _tell_once(subject, "stuck", stuck, now, began)


def next_deadline(subject: Subject) -> float:
    """When time alone will next make something worth an alert."""
    job, state = subject.job, subject.state
    if not (job.notify or job.warn_after or job.overdue_after):
        return math.inf
    soonest = math.inf if state.health.overdue_told else overdue_at(job, state)
    for run in state.runs_in("running"):
        soonest = min(soonest, *_deadlines(subject, run).values())
    return max(soonest, state.mute.until or math.inf) if state.mute else soonest


def check_deadlines(subject: Subject, now: float) -> None:
    job, state = subject.job, subject.state
    if state.mute and not state.mute.is_on(now):
        state.mute = None
        subject.changed()
    if job.overdue_after and not (state.last_success or state.watched_since) and now > EARLIEST:
        state.watched_since = now
        subject.changed()
    if next_deadline(subject) > now:
        return
    if not state.health.overdue_told and overdue_at(job, state) <= now:
        since = state.last_success or state.watched_since or now
        overdue = notice(now, notices.Overdue(job.name, round(now - since), bool(state.pause)))
        subject.changed(overdue)
        _tell_once(subject, "overdue", overdue, now, since)
        state.health = replace(state.health, overdue_told=True)  # the record at least has it
    for run in state.runs_in("running"):
        for kind, deadline in _deadlines(subject, run).items():
            if deadline <= now:
                _tell_of_long_run(subject, kind, run, now)


def _deadlines(subject: Subject, run: Run) -> dict[AlertKind, float]:
    job = subject.job
    watches_stuck = job.wants("stuck") and "stuck" not in run.told
    return {
        "slow": math.inf if "slow" in run.told else slow_at(job, run),
        "stuck": stuck_at(job, subject.state, run) if watches_stuck else math.inf,
    }


def _tell_of_long_run(subject: Subject, kind: AlertKind, run: Run, now: float) -> None:
    run.told += (kind,)
    health, began = subject.state.health, run.started or run.due
    body = notices.Stuck if kind == "stuck" else notices.Slow
    record = notice(now, body(subject.job.name, run.id, round(now - began, 3)))
    subject.changed(record)
    if kind == "stuck":
        _tell_once(subject, kind, record, now, began)
    elif not _is_recent(health.slow_told_at, now):
        subject.state.health = replace(health, slow_told_at=now)
        _alert(subject, kind, record, now, began)


def _tell_once(subject: Subject, kind: AlertKind, record: Record, now: float, since: float) -> None:
    """Until the next success."""
    health, flag = subject.state.health, f"{kind}_told"
    if not (getattr(health, flag) or _is_unheard(subject, now)):
        subject.state.health = replace(health, since=health.since or since, **{flag: True})
        _alert(subject, kind, record, now, health.since or since)


def _alert(
    subject: Subject,
    kind: AlertKind,
    record: Record,
    now: float,
    since: float | None,
    has_settled: bool = False,
) -> None:
    job, state = subject.job, subject.state
    if job.wants(kind) and not _is_unheard(subject, now):
        times = (since or state.health.since, state.last_success)
        began, succeeded = (job.zone.iso(each // 1) if each else None for each in times)
        # A result that a failing disk has lost is judged again, and must then get the same id.
        alert_id = (
            f"{record.run}-{record.attempt}-{kind}"
            if isinstance(record, Finish)
            else subject.context.new_id()
        )
        subject.changed(
            Alert(
                alert_id, kind, line_of(record), job.notify, began, succeeded,
                state.health.failures, has_settled,
            )
        )  # fmt: skip


def _is_unheard(subject: Subject, now: float) -> bool:
    mute = subject.state.mute
    return not subject.job.notify or (mute is not None and mute.is_on(now))


def _is_recent(told_at: float | None, now: float) -> bool:
    return told_at is not None and abs(now - told_at) < _REMINDER
