"""State and records, committed as one.

A commit saves its log lines in the same transaction as its state, and only then appends them to
the run log. They stay in the database until the log has been flushed. So whenever a crash or power
cut comes, the next scheduler can make the log agree with the state.
"""

import math
import sqlite3
from collections import deque
from contextlib import suppress

import msgspec

from pycron_cli.model.ledger import FactKind
from pycron_cli.model.records import Record, encode_lines
from pycron_cli.model.state import JobState
from pycron_cli.store.database import Database, Saved
from pycron_cli.store.runlog import RunLog
from pycron_cli.store.unsaved import UnsavedMark

_MOST_UNLOGGED = 1_000_000
_LEAST_ROOM, _MOST_ROOM, _ROOM_PER_JOB = 1 << 16, 1 << 20, 200
_LOST = "records_lost"
_VARIABLES = b'"env":'  # in a run that was triggered with some
_LINES = "outbox"  # the names of the facts that hold log lines start so
_encode = msgspec.json.Encoder().encode


class Journal:
    """Collects a turn's facts and records, and writes them in one transaction."""

    def __init__(self, database: Database, log: RunLog, mark: UnsavedMark) -> None:
        self.room = _MOST_ROOM  # reserved in the database
        self.scrub_after = 0  # the commit after which the database holds a secret that has gone
        self.commits = 0
        self.flushed = 0  # the commits that would outlast a power cut
        self.bytes_written = 0
        self.records_lost = 0
        self._database = database
        self._log = log
        self._mark = mark
        self._marked_at: float = (
            0  # the commit that will make the mark needless, once it is flushed
        )
        self._uncopied = 0  # records that wait for the log in memory alone
        self._secrets: dict[str, set[tuple[str, float]]] = {}  # by job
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
        saved.unsaved_until, self._marked_at = self._mark.until, math.inf
        self.records_lost = int(saved.meta.pop(_LOST, 0))
        self.scrub_after = int(self._database.wal_holds(_VARIABLES))
        for name, state in saved.jobs.items():
            self._watch_secrets(name, state)
        names = sorted(name for name in saved.meta if name.startswith(_LINES))
        self._writes |= {("meta", name): None for name in names}
        lines = b"".join(map(saved.meta.pop, names))
        self._queue_lines(lines)
        self._unlogged[:] = self._log.lacking(lines)
        self.publish()  # recovery reads the log
        return saved

    @property
    def trouble(self) -> str | None:
        """Why the last write failed. What it held is kept, and tried again with each commit."""
        return "; ".join(self._errors.values()) or None

    @property
    def is_failing(self) -> bool:
        """Whether waiting for the disk to hold a commit is hopeless for now."""
        return "state" in self._errors or "flush" in self._errors

    @property
    def waited_out(self) -> float:
        return math.inf if self.is_failing else self.flushed

    def save(self, kind: FactKind, name: str, value: msgspec.Struct | bytes | None) -> None:
        if isinstance(value, JobState):
            self._watch_secrets(name, value)
        self._writes[kind, name] = _encode(value) if isinstance(value, msgspec.Struct) else value

    def record(self, record: Record) -> None:
        self._records.append(record)

    def commit(self, now: float = 0.0) -> None:
        """Jobs that are due by `now` may be started next, whether or not this works."""
        if self._records:
            self._queue_records()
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
        if now and self.is_failing:
            self._mark.extend(now)
            self._marked_at = self.commits + 1
        elif now and self._marked_at == math.inf:  # the first turn has settled what was in doubt
            self._marked_at = self.commits
        elif self.flushed >= self._marked_at:
            self._mark.clear()

    def try_commit(self) -> str | None:
        """Why a request could not be stored now, if it could not."""
        self._writes["meta", "probe"] = str(self.commits).encode()
        self.commit()
        return self._errors.get("state") or self._errors.get("flush")

    def take_records_lost(self) -> int:
        lost, self.records_lost = self.records_lost, 0
        self._writes["meta", _LOST] = None
        return lost

    def set_room(self, max_disk: int, free: int, jobs: int) -> None:
        self.room = (
            max(min(_MOST_ROOM, max_disk // 16, free // 8), _LEAST_ROOM) + jobs * _ROOM_PER_JOB
        )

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
        if self._uncopied and not self._unlogged:
            self._uncopied = 0
            self._writes["meta", _LOST] = str(self.records_lost).encode()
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

    def scrub(self) -> None:
        """Remove the variables of runs that have ended. This too is meant for another thread."""
        if 0 < (commit := self.scrub_after) <= self.commits and self._database.scrub():
            self.scrub_after = 0 if commit == self.scrub_after else self.scrub_after
            self._database.reserve(self.room)

    def close(self) -> None:
        """SQLite stays open, and so keeps its index file, which a full disk could not remake."""
        self.flush_log()
        self._drop_flushed_copies()
        self.commit()
        self.scrub()
        with suppress(sqlite3.Error):
            self._database.checkpoint()  # so that a copy of the main file is whole
        self.flush_state()
        self.commit()

    def _queue_records(self) -> None:
        records, self._records = self._records, []
        self._committed += records
        waiting = len(self._unlogged) if "log" in self._errors else 0
        if waiting < self.room // 2:  # the rest of the room is the state's
            self._queue_lines(encode_lines(records))
            return
        if waiting < _MOST_UNLOGGED:
            self._unlogged += encode_lines(records)
            self._uncopied += len(records)
        else:
            self.records_lost += len(records)
        self._writes["meta", _LOST] = str(self.records_lost + self._uncopied).encode()

    def _watch_secrets(self, name: str, state: JobState) -> None:
        holders = state.secret_holders()
        if self._secrets.pop(name, set()) - holders:
            self.scrub_after = self.commits + 1
        if holders:
            self._secrets[name] = holders

    def _queue_lines(self, lines: bytes) -> None:
        if lines:
            self._unlogged += lines
            self._copies_made += 1
            self._copies.append(f"{_LINES}-{self._copies_made:012}")
            self._writes["meta", self._copies[-1]] = lines

    def _drop_flushed_copies(self) -> None:
        while len(self._copies) > self._copies_made - self._copies_flushed:
            self._writes["meta", self._copies.popleft()] = None
