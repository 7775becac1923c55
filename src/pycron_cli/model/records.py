"""The records of the run log. Times are ISO 8601 text with an offset; spans are seconds."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from pycron_cli.model import notices

FORMAT_VERSION = 1

TriggerName = Literal[
    "schedule", "catch_up", "start", "manual", "rerun", "backfill",
    "after_success", "after_failure", "after_done",
]  # fmt: skip
Check = Literal["only_if", "wait_for"]
Outcome = Literal["success", "failed", "timeout", "cancelled", "error", "unknown"]
SkipReason = Literal["overlap", "missed", "paused", "upstream", "condition"]
# No scheduler ran; a suspend or a forward clock step; etcd gave no answer; the scheduler was
# frozen or too busy; the schedule changed first; the catch-up backlog had no room or time left;
# the state could not be saved, so it may have run.
MissCause = Literal["down", "asleep", "cluster", "late", "rescheduled", "backlog", "unsaved"]


@lru_cache(maxsize=4)  # the records of one turn share their time
def stamp(instant: float) -> str:
    """An instant as the log's `ts` and `started` spell it."""
    return datetime.fromtimestamp(instant, UTC).isoformat(timespec="microseconds")


def instant_of(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


class _Record(Struct, frozen=True, gc=False, tag_field="event", omit_defaults=True):
    """What every record has: the format version, and when it was written."""

    v: int
    ts: str


class Start(_Record, frozen=True, tag="start"):
    """An attempt has started."""

    job: str
    run: str
    attempt: int
    trigger: TriggerName
    scheduled: str
    node: str
    waited_for: str | None = None  # `pool:NAME`, `run:ID`, `max_parallel` or `pause`
    variables: tuple[str, ...] = ()  # the names of those that a request gave it


class Finish(_Record, frozen=True, tag="finish"):
    """An attempt has ended, or a run was cancelled before it started."""

    job: str
    run: str
    attempt: int
    trigger: TriggerName
    scheduled: str
    node: str
    started: str | None  # None for a run that was cancelled while it waited
    delay: float | None
    duration: float | None
    outcome: Outcome
    exit_code: int | None
    signal: str | None
    cpu: float | None
    output_bytes: int
    truncated: bool
    will_retry: bool
    error: str | None = None  # why it could not start
    detail: str | None = None  # why it was cancelled, or why its outcome is unknown
    check: Check | None = None  # the condition that failed, so that the command never ran
    peak_memory: int | UnsetType | None = UNSET  # version 0.1.0 wrote none
    values: int = 0  # how many it passed on


class Skip(_Record, frozen=True, tag="skip"):
    """One slot, or several in a row, did not start."""

    job: str
    reason: SkipReason
    scheduled: str
    count: int
    last: str | None = None
    blocked_by: str | None = None  # a run id
    cause: MissCause | None = None
    trigger: TriggerName | None = None  # absent for a slot of the job's own schedule
    run: str | None = None  # the id that a booked run was given
    upstream: str | None = None  # the job that did not succeed


class Notice(Struct, frozen=True):
    """A `scheduler` record. In the log, the fields of its body stand beside `ts`."""

    v: int
    ts: str
    body: notices.Body

    @property
    def what(self) -> str:
        return str(self.body.__struct_config__.tag)

    @property
    def job(self) -> str | None:
        return getattr(self.body, "job", None)


class _NoticeHead(_Record, frozen=True, tag="scheduler"):
    """What every notice's line has."""


Record = Start | Finish | Skip | Notice


class Output(_Record, frozen=True, tag="output"):
    """A line that a job printed. `--json` shows these; the run log never holds them."""

    job: str
    run: str
    line: str


def output_events(now: float, job: str, run: str, lines: str) -> list[Output]:
    ts = stamp(now)
    return [Output(FORMAT_VERSION, ts, job, run, line) for line in lines.split("\n")]


def notice(now: float, body: notices.Body) -> Notice:
    return Notice(FORMAT_VERSION, stamp(now), body)


def flattened(record: Record) -> Record | dict[str, Any]:
    """The record in the shape that its JSON has."""
    if isinstance(record, Notice):
        fields: dict[str, Any] = msgspec.to_builtins(record.body)
        return {"event": "scheduler", "v": record.v, "ts": record.ts} | fields
    return record


_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(Start | Finish | Skip | _NoticeHead)
_body_decoder = msgspec.json.Decoder(notices.Body)


def encode_lines(records: Iterable[Record]) -> bytes:
    return _encoder.encode_lines(map(flattened, records))


def decode_line(line: bytes) -> Record | None:
    """None for a line that is torn, or of a kind that a later version added."""
    try:
        found: Start | Finish | Skip | _NoticeHead = _decoder.decode(line)
        if isinstance(found, _NoticeHead):
            return Notice(found.v, found.ts, _body_decoder.decode(line))
    except ValueError:
        return None
    return found
