"""Records in plain words, the same in the terminal, in `history`, in `why` and in alerts."""

from pycron_cli.model.records import Finish, Notice, Record, Skip, Start
from pycron_cli.model.text import plural
from pycron_cli.schedule.spans import format_span, rough_span

OUTCOME_MARKS = {"success": "✓", "cancelled": "■", "unknown": "?"}
OUTCOME_TONES = {"success": "green", "cancelled": "yellow"}

MISS_CAUSES = {
    "down": "no scheduler was running",
    "asleep": "the machine was asleep, or its clock was set forward",
    "cluster": "this node could not use etcd",
    "late": "the scheduler was frozen or busy for longer than max_late, or until the next slot",
    "rescheduled": "the job was rescheduled, disabled or removed first",
    "backlog": "dropped from the catch-up backlog",
}
TRIGGERS = {
    "catch_up": "catching up",
    "start": "as the scheduler started",
    "after_success": "after the jobs it follows",
    "manual": "triggered by hand",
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
        return "red" if "error" in record.details or "errors" in record.details else "default"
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
    words = {"max_parallel": "for a place under max_parallel", "pause": "for the job to be resumed"}
    return words.get(kind, f"for {kind} {name}")


def _ending(finish: Finish) -> str:
    span = "" if finish.duration is None else rough_span(finish.duration)
    after = span and f" after {span}"
    match finish.outcome:
        case "success":
            return f"succeeded{span and f' in {span}'}"
        case "failed" if finish.signal:
            return f"was killed by {finish.signal}{after}"
        case "failed":
            return f"failed with exit code {finish.exit_code}{after}"
        case "timeout":
            return f"timed out{after}"
        case "cancelled":
            when = after if finish.started else " before it started"
            return f"was cancelled{when}: {finish.detail}"
        case "error":
            return f"could not start: {finish.error}"
        case "unknown":
            return f"has no known result: {finish.detail}"


def _skipping(skip: Skip) -> str:
    slots = plural(skip.count, "slot")
    if skip.reason == "missed":
        return f"missed {slots}" + (f": {MISS_CAUSES[skip.cause]}" if skip.cause else "")
    why = (
        "the job was paused" if skip.reason == "paused" else f"run {skip.blocked_by} had not ended"
    )
    return f"skipped{'' if skip.count == 1 else f' {slots}'}: {why}"


def _notice(notice: Notice) -> str:
    details = notice.details
    match notice.what:
        case "started":
            jobs = plural(details["jobs"], "job")
            return f"running {jobs} from {details['file']}\n  with state in {details['state']}"
        case "stopping" if details["running"]:
            names = ", ".join(details["running"][:10])
            return f"stopping, once these have ended: {names} (signal again to end them now)"
        case "stopped" if "next_due" in details:
            due = details["next_due"]
            return f"done; next due at {due}" if due else "done; nothing more is due"
        case "stopped" if details.get("restarting"):
            return "restarting"
        case "paused" | "resumed":
            span = f" for {format_span(details['seconds'])}" if details.get("seconds") else ""
            return f"{notice.what} {', '.join(details['jobs'])}{span}"
        case "reloaded":
            counts = (f"{len(details[kind])} {kind}" for kind in ("added", "changed", "removed"))
            return f"reloaded: {', '.join(counts)}"
        case "reload_failed":
            return "\n  ".join(["reload failed, so the jobs stay as they were", *details["errors"]])
        case "clock_step":
            way = "forward" if details["seconds"] > 0 else "back"
            return f"the clock jumped {way} by {rough_span(details['seconds'])}"
        case "retry_dropped":
            return f"dropped the retry of run {details['run']}: {details['detail']}"
    facts = ", ".join(
        f"{key} {value}" for key, value in details.items() if value and key not in ("job", "error")
    )
    words = notice.what.replace("_", " ") + (facts and f" ({facts})")
    return f"{words}: {details['error']}" if "error" in details else words
