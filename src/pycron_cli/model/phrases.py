"""Records in plain words, the same in the terminal, in `history`, in `why` and in alerts."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import asdict

from pycron_cli.model import notices
from pycron_cli.model.alerts import Backlog
from pycron_cli.model.health import Concern
from pycron_cli.model.records import Finish, Notice, Record, Skip, Start, instant_of
from pycron_cli.model.state import Hold, JobState
from pycron_cli.model.text import plural, some_of
from pycron_cli.schedule.spans import format_span, rough_span

OUTCOME_MARKS = {"success": "✓", "cancelled": "■", "unknown": "?"}
OUTCOME_TONES = {"success": "green", "cancelled": "yellow"}

MISS_CAUSES = {
    "down": "no scheduler was running",
    "asleep": "the machine was asleep, or its clock was set forward",
    "cluster": "this node could not use etcd",
    "late": "the scheduler was frozen or busy for longer than max_late, or until the next slot",
    "rescheduled": "the job was rescheduled, disabled or removed first",
    "backlog": "dropped from the backlog",
    "unsaved": "the state could not be saved then, so what may have run is not run again",
}
TRIGGERS = {
    "catch_up": "catching up",
    "start": "as the scheduler started",
    "after_success": "after the jobs it follows",
    "after_failure": "after a failure",
    "after_done": "after the jobs it follows",
    "manual": "triggered by hand",
    "rerun": "as a rerun",
    "backfill": "in a backfill",
}


def mark(record: Record) -> str:
    if isinstance(record, Finish):
        return OUTCOME_MARKS.get(record.outcome, "✗")
    return "▶" if isinstance(record, Start) else "↷" if isinstance(record, Skip) else "·"


def tone(record: Record) -> str:
    """The name of a terminal colour, or of no colour."""
    if isinstance(record, Finish):
        return OUTCOME_TONES.get(record.outcome, "red")
    if isinstance(record, Notice):
        return (
            "red" if isinstance(record.body, notices.Trouble | notices.ReloadFailed) else "default"
        )
    return "blue" if isinstance(record, Start) else "yellow"


def phrase(record: Record) -> str:
    match record:
        case Start():
            notes = [
                f"started run {record.run}",
                TRIGGERS.get(record.trigger),
                f"attempt {record.attempt}" if record.attempt > 1 else None,
                record.waited_for and f"after waiting {waited_phrase(record.waited_for)}",
            ]
            return ", ".join(filter(None, notes))
        case Finish():
            return _ending(record) + (", will retry" if record.will_retry else "")
        case Skip():
            return _skipping(record)
        case Notice():
            return _notice(record)


def waited_phrase(waited_for: str | None) -> str:
    if not waited_for:
        return "to start"
    kind, _, name = waited_for.partition(":")
    words = {
        "max_parallel": "for a place under max_parallel",
        "only_if": "for its only_if",
        "wait_for": "for its wait_for",
        "pause": "for the job to be resumed",
        "cluster": "for the nodes to agree after etcd went back",
    }
    return words.get(kind, f"for {kind} {name}")


def silence_phrase(nodes: list[str]) -> str:
    return f"there was no answer from {some_of(nodes)}, so this history is partial"


def who_and_why(by: str | None, reason: str | None) -> str:
    return (f", by {by}" if by else "") + (f": {reason}" if reason else "")


def hold_phrase(verb: str, hold: Hold, at: Callable[[float], str]) -> str:
    """`at` spells a time."""
    since = f" since {at(hold.at)}" if hold.at else ""
    until = f" until {at(hold.until)}" if hold.until else ""
    return f"{verb}{since}{until}{who_and_why(hold.by, hold.reason)}"


def concern_phrase(concern: Concern, state: JobState, at: Callable[[float], str]) -> str:
    running = state.runs_in("running")
    match concern:
        case "failing":
            since = f" since {at(state.health.since)}" if state.health.since else ""
            return f"failing, with {plural(state.health.failures, 'failure')} in a row{since}"
        case "flapping":
            return "flapping between failure and success"
        case "stuck" if state.health.replaced > 1:
            return f"stuck, as {state.health.replaced:,} runs in a row were replaced"
        case "stuck" | "slow" if running:
            run = running[0]
            return f"{concern}, as run {run.id} has been going since {at(run.started or run.due)}"
        case "overdue":
            began = state.last_success or state.watched_since or 0
            return f"overdue, with no success since {at(began)}"
        case "missed" if state.missed:
            last = at(instant_of(state.missed.slot))
            return f"missed {plural(state.missed.count, 'slot')}, the last at {last}"
    return concern


def backlog_phrase(backlog: Backlog, now: float) -> str:
    age = f" for up to {rough_span(round(now - backlog.oldest) or 1)}" if backlog.oldest else ""
    facts = [
        f"{plural(backlog.waiting, 'alert')} undelivered{age}" * bool(backlog.waiting),
        f"{plural(backlog.given_up, 'alert')} given up" * bool(backlog.given_up),
    ]
    cause = backlog.error or "no scheduler has tried yet"
    return f"notifier {backlog.notifier} has {' and '.join(filter(None, facts))}: {cause}"


def clock_behind_phrase(seconds: float, waiting: int) -> str:
    opening = f"the clock is {rough_span(seconds)} behind a slot that is already settled"
    if not waiting:
        return f"{opening}; jobs go on by it, and pass over the slots that have run"
    advice = "set it right, or if it is right, run `pycron resume --all --reset`"
    return f"{opening}, so {plural(waiting, 'job')} must wait; {advice}"


def rename_phrases(renamed: Mapping[str, str], pauses_lost: Iterable[str]) -> list[str]:
    kept = (
        f"{old} is now {new}, which keeps its pause, its runs and its place in the schedule"
        for old, new in renamed.items()
    )
    lost = (
        f"{name} was paused; if it is among the added jobs, it no longer is" for name in pauses_lost
    )
    return [*kept, *lost]


def _ending(finish: Finish) -> str:
    span = "" if finish.duration is None else rough_span(finish.duration)
    after = span and f" after {span}"
    match finish.outcome:
        case "success":
            return f"succeeded{span and f' in {span}'}"
        case "failed" if finish.detail:
            return f"failed{after}: {finish.detail}"
        case "failed" if finish.signal:
            return f"was killed by {finish.signal}{after}"
        case "failed":
            return f"failed with exit code {finish.exit_code}{after}"
        case "timeout":
            return f"was ended{after}: {finish.detail}" if finish.detail else f"timed out{after}"
        case "cancelled":
            when = after if finish.started else " before it started"
            return f"was cancelled{when}: {str(finish.detail).removeprefix('cancelled ')}"
        case "error":
            return f"could not start: {finish.error}"
        case "unknown":
            return f"has no known result: {finish.detail}"


def _skipping(skip: Skip) -> str:
    slots = plural(skip.count, "slot")
    if skip.reason == "missed":
        return f"missed {slots}" + (f": {MISS_CAUSES[skip.cause]}" if skip.cause else "")
    needed = "run" if skip.trigger == "after_done" else "succeeded"
    why = {
        "paused": "the job was paused",
        "overlap": f"run {skip.blocked_by} had not ended",
        "upstream": f"{skip.upstream} had not {needed}",
        "condition": "its only_if said no",
    }[skip.reason]
    return f"skipped{'' if skip.count == 1 else f' {slots}'}: {why}"


def _notice(notice: Notice) -> str:  # noqa: C901 - a flat table
    match notice.body:
        case notices.Started(jobs=count, file=file, state=state):
            return f"running {plural(count, 'job')} from {file}\n  with state in {state}"
        case notices.Stopping(running) if running:
            names = some_of(running, 10)
            return f"stopping, once these have ended: {names} (signal again to end them now)"
        case notices.Stopped(next_due=str() | None as due):
            return f"done; next due at {due}" if due else "done; nothing more is due"
        case notices.Stopped(restarting=True):
            return "restarting"
        case notices.Revived(deaths, error=error):
            return f"was started again: {error}" + (f" ({deaths} in a row)" if deaths > 1 else "")
        case notices.Paused(jobs, seconds, by, reason) | notices.Muted(jobs, seconds, by, reason):
            length = f" for {format_span(seconds)}" if seconds else ""
            return f"{notice.what} {', '.join(jobs)}{length}{who_and_why(by, reason)}"
        case notices.Resumed(jobs) | notices.Unmuted(jobs):
            return f"{notice.what} {', '.join(jobs)}"
        case notices.Stuck(replaced=True):
            return "is stuck: two runs in a row were replaced before they could end"
        case notices.Stuck(_, run, seconds) | notices.Slow(_, run, seconds):
            return f"is {notice.what}: run {run} is still going after {rough_span(seconds)}"
        case notices.Overdue(_, seconds, paused):
            return f"is overdue: no success for {rough_span(seconds)}" + ", and paused" * paused
        case notices.AlertDelayed(name, count, error=error):
            return f"cannot reach the notifier {name}, and holds {plural(count, 'alert')}: {error}"
        case notices.AlertFailed(name, count, error=error):
            return f"gave up {plural(count, 'alert')} for the notifier {name}: {error}"
        case notices.BackfillBegun(_, first, last, count):
            return f"began a backfill of {plural(count, 'slot')}, from {first} to {last}"
        case notices.BackfillEnded(_, detail):
            return f"gave up its backfill: {detail}" if detail else "has finished its backfill"
        case notices.AlertTest():
            return "is testing this notifier, and nothing is wrong"
        case notices.Reloaded(added, changed, removed, renamed, pauses_lost):
            counts = f"{len(added)} added, {len(changed)} changed, {len(removed)} removed"
            return "\n  ".join([f"reloaded: {counts}", *rename_phrases(renamed, pauses_lost)])
        case notices.ReloadFailed(errors, partial=True):
            return "\n  ".join(["these files are left out, and the others run", *errors])
        case notices.ReloadFailed(errors):
            return "\n  ".join(["reload failed, so the jobs stay as they were", *errors])
        case notices.ClockStep(seconds):
            way = "forward" if seconds > 0 else "back"
            return f"the clock jumped {way} by {rough_span(seconds)}"
        case notices.ClockBehind(error=error) | notices.ClusterWentBack(error=error):
            return error
        case notices.ZoneChanged():
            return "the time zone or its rules have changed, and the jobs follow the new ones"
        case notices.BootAwaited():
            return "waits for the next boot, as the machine was up long before the job was added"
        case notices.Adopted(runs):
            return f"adopted {plural(runs, 'run')} from the last scheduler"
        case notices.NodesChanged(nodes):
            return f"the live nodes are now {', '.join(nodes)}"
        case notices.RetryDropped(run=run, detail=detail):
            return f"dropped the retry of run {run}: {detail}"
    return _spelt_out(notice)


def _spelt_out(notice: Notice) -> str:
    details = asdict(notice.body)
    facts = ", ".join(
        f"{key} {value}" for key, value in details.items() if value and key not in ("job", "error")
    )
    words = notice.what.replace("_", " ") + (facts and f" ({facts})")
    return f"{words}: {details['error']}" if "error" in details else words
