"""Alerts, from the engine's decision to their delivery."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pycron_cli.model.records import Record, decode_line, encode_lines


class Alert(Struct, frozen=True, gc=False, omit_defaults=True):
    """Something that notifiers are to be told. It holds all that they need, so it can be stored."""

    id: str
    kind: str  # an `AlertKind`, or what a scheduler record says
    line: str  # the record that it is about
    notify: tuple[str, ...]
    since: str | None = None  # when the job's trouble began
    last_success: str | None = None
    failures: int = 0
    has_settled: bool = False  # the job had been flapping

    @property
    def record(self) -> Record:
        record = decode_line(self.line.encode())
        assert record
        return record


class Letter(Struct, omit_defaults=True):
    """One message for one notifier: an alert, or a digest of many."""

    id: str
    notifier: str
    alerts: tuple[Alert, ...]
    count: int  # a long digest keeps only the latest alert of each job and kind
    written: float
    is_tried: bool = False  # it may have arrived, so it must be sent again just as it is


class Backlog(Struct, frozen=True, omit_defaults=True):
    """What one notifier has not been told, and why."""

    notifier: str
    waiting: int = 0
    oldest: float | None = None
    error: str | None = None
    failed_tries: int = 0
    given_up: int = 0  # since its last delivery


def line_of(record: Record) -> str:
    return encode_lines([record]).decode().rstrip()


def encode_owed(owed: Iterable[Record | Alert]) -> str:
    """For a cluster's receipts. A reader of records alone passes over the alerts."""
    lines = (msgspec.json.encode(e).decode() if isinstance(e, Alert) else line_of(e) for e in owed)
    return "".join(f"{line}\n" for line in lines)


def decode_owed(text: str) -> list[Record | Alert]:
    found = (
        msgspec.json.decode(line, type=Alert) if line.startswith(b'{"id"') else decode_line(line)
        for line in text.encode().splitlines()
    )
    return list(filter(None, found))


class Origin(NamedTuple):
    """The scheduler that sends an alert."""

    node: str
    options: tuple[str, ...]  # that lead a command to it


def backlogs(letters: Iterable[Letter], troubles: Mapping[str, Backlog]) -> list[Backlog]:
    """Of each notifier for which something waits, or has been given up."""
    found = dict(troubles)
    for letter in letters:
        before = found.get(letter.notifier) or Backlog(letter.notifier)
        oldest = min(before.oldest or letter.written, letter.written)
        found[letter.notifier] = replace(
            before, waiting=before.waiting + letter.count, oldest=oldest
        )
    return [each for _, each in sorted(found.items()) if each.waiting or each.given_up]
