"""State and records, committed as one.

A commit saves its log lines in the same transaction as its state, and only then appends them to
the run log. So whenever a crash comes, the next scheduler can make the log agree with the state.
"""

import sqlite3
from contextlib import suppress

import msgspec

from pycron_cli.model.records import Record
from pycron_cli.store.database import Database, Kind, Saved
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.runlog import RunLog, encode_lines

_MOST_UNLOGGED = 1_000_000
_OUTBOX: tuple[Kind, str] = ("meta", "outbox")
_encode = msgspec.json.Encoder().encode


class Journal:
    def __init__(self, folder: StateFolder) -> None:
        self.log = RunLog(folder)
        self.database = Database(folder)
        self.bytes_written = 0
        self.records_lost = 0
        self._errors: dict[str, str] = {}
        self._writes: dict[tuple[Kind, str], bytes | None] = {}
        self._records: list[Record] = []
        self._committed: list[Record] = []
        self._unlogged = bytearray()

    def open(self) -> Saved:
        saved = self.database.open()
        self._unlogged += self.log.lacking(saved.meta.pop(_OUTBOX[1], b""))
        return saved

    @property
    def trouble(self) -> str | None:
        """Why the last write failed. What it held is kept, and tried again with each commit."""
        return "; ".join(self._errors.values()) or None

    def save(self, kind: Kind, name: str, value: msgspec.Struct | bytes | None) -> None:
        self._writes[kind, name] = _encode(value) if isinstance(value, msgspec.Struct) else value

    def record(self, record: Record) -> None:
        self._records.append(record)

    def commit(self) -> None:
        if self._records:
            self._queue_lines()
        if self._writes:
            try:
                self.database.write(self._writes)
            except sqlite3.Error as error:
                self._errors["state"] = f"cannot save state: {error}"
            else:
                self._errors.pop("state", None)
                self._writes.clear()

    def publish(self) -> list[Record]:
        """Append what was committed to the run log, and return those records."""
        if self._unlogged:
            self.bytes_written += len(self._unlogged)
            try:
                self.log.append(self._unlogged)
            except OSError as error:
                self._errors["log"] = f"cannot write the run log: {error.strerror}"
            else:
                self._errors.pop("log", None)
        records, self._committed = self._committed, []
        return records

    def sync(self) -> None:
        """Meant for another thread. A disk that fails here fails the next commit too."""
        with suppress(OSError, sqlite3.Error):
            self.log.sync()
            self.database.sync()

    def close(self) -> None:
        """SQLite stays open, and so keeps its index file, which a full disk could not remake."""
        if not self._unlogged:
            self._writes[_OUTBOX] = None
        self.commit()
        self.sync()
        with suppress(sqlite3.Error):
            self.database.settle()

    def _queue_lines(self) -> None:
        if "log" in self._errors and len(self._unlogged) > _MOST_UNLOGGED:
            self.records_lost += len(self._records)
        else:
            self._unlogged += encode_lines(self._records)
            self._writes[_OUTBOX] = bytes(self._unlogged)
        self._committed += self._records
        self._records = []
