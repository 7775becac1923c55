"""State and records, committed as one.

A commit saves its log lines in the same transaction as its state, and only then appends them to
the run log. They stay in the database until the log has been flushed. So whenever a crash or power
cut comes, the next scheduler can make the log agree with the state.
"""

import sqlite3
from collections import deque
from contextlib import suppress

import msgspec

from pycron_cli.model.ledger import FactKind
from pycron_cli.model.records import Record, encode_lines
from pycron_cli.store.database import Database, Saved
from pycron_cli.store.runlog import RunLog

_MOST_UNLOGGED = 1_000_000
_LINES = "outbox"  # the names of the facts that hold log lines start so
_encode = msgspec.json.Encoder().encode


class Journal:
    """Collects a turn's facts and records, and writes them in one transaction."""

    def __init__(self, database: Database, log: RunLog) -> None:
        self.commits = 0
        self.flushed = 0  # the commits that would outlast a power cut
        self.bytes_written = 0
        self.records_lost = 0
        self._database = database
        self._log = log
        self._errors: dict[str, str] = {}
        self._writes: dict[tuple[FactKind, str], bytes | None] = {}
        self._records: list[Record] = []
        self._committed: list[Record] = []
        self._unlogged = bytearray()
        self._copies: deque[str] = deque()  # the facts that hold log lines, oldest first
        self._copies_made = 0
        self._copies_logged = 0
        self._copies_flushed = 0

    def open(self) -> Saved:
        saved = self._database.open()
        names = sorted(name for name in saved.meta if name.startswith(_LINES))
        self._writes |= {("meta", name): None for name in names}
        lines = b"".join(map(saved.meta.pop, names))
        self._queue_lines(lines)
        self._unlogged[:] = self._log.lacking(lines)
        return saved

    @property
    def trouble(self) -> str | None:
        """Why the last write failed. What it held is kept, and tried again with each commit."""
        return "; ".join(self._errors.values()) or None

    @property
    def is_failing(self) -> bool:
        """Whether waiting for the disk to hold a commit is hopeless for now."""
        return "state" in self._errors or "flush" in self._errors

    def save(self, kind: FactKind, name: str, value: msgspec.Struct | bytes | None) -> None:
        self._writes[kind, name] = _encode(value) if isinstance(value, msgspec.Struct) else value

    def record(self, record: Record) -> None:
        self._records.append(record)

    def commit(self) -> None:
        if self._records:
            if "log" in self._errors and len(self._unlogged) > _MOST_UNLOGGED:
                self.records_lost += len(self._records)
            else:
                self._queue_lines(encode_lines(self._records))
            self._committed += self._records
            self._records = []
        if self._writes:
            self._drop_flushed_copies()
            try:
                self._database.write(self._writes)
            except sqlite3.Error as error:
                self._errors["state"] = f"cannot save state: {error}"
            else:
                self._errors.pop("state", None)
                self._writes.clear()
                self.commits += 1

    def publish(self) -> list[Record]:
        """Append what was committed to the run log, and return those records."""
        if self._unlogged:
            self.bytes_written += len(self._unlogged)
            try:
                self._log.append(self._unlogged)
            except OSError as error:
                self._errors["log"] = f"cannot write the run log: {error.strerror}"
            else:
                self._errors.pop("log", None)
        if not self._unlogged:
            self._copies_logged = self._copies_made
        records, self._committed = self._committed, []
        return records

    def flush_state(self) -> None:
        """This is slow, and meant for another thread."""
        commits = self.commits
        try:
            self._database.flush()
        except OSError as error:
            self._errors["flush"] = f"cannot flush the state: {error.strerror}"
        else:
            self._errors.pop("flush", None)
            self.flushed = commits

    def flush_log(self) -> None:
        """The same for the log. If it fails, the database keeps its copy of the lines."""
        logged = self._copies_logged
        if logged > self._copies_flushed:
            with suppress(OSError):
                self._log.flush()
                self._copies_flushed = logged

    def close(self) -> None:
        """SQLite stays open, and so keeps its index file, which a full disk could not remake."""
        self.flush_log()
        self._drop_flushed_copies()
        self.commit()
        with suppress(sqlite3.Error):
            self._database.checkpoint()  # so that a copy of the main file is whole
        self.flush_state()

    def _queue_lines(self, lines: bytes) -> None:
        if lines:
            self._unlogged += lines
            self._copies_made += 1
            self._copies.append(f"{_LINES}-{self._copies_made:012}")
            self._writes["meta", self._copies[-1]] = lines

    def _drop_flushed_copies(self) -> None:
        while len(self._copies) > self._copies_made - self._copies_flushed:
            self._writes["meta", self._copies.popleft()] = None
