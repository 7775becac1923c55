"""The little that a restart needs, as JSON values in one SQLite table."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any

import msgspec
from msgspec.json import Decoder

from pycron_cli.model.alerts import Backlog, Letter
from pycron_cli.model.ledger import FactKind
from pycron_cli.model.schedules import StoredSchedule
from pycron_cli.model.state import Attempt, JobState
from pycron_cli.store.folder import StateFolder, StoreError
from pycron_cli.system.files import flush_to_disk, open_private

FORMAT_VERSION = 1

Writes = Mapping[tuple[FactKind, str], bytes | None]

_PAGE = 4096
_REPORTED = ("attempt", "letter", "backlog")
_SETTINGS = """
    PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA cache_size = -512;
    PRAGMA secure_delete = ON; PRAGMA busy_timeout = 100;
"""
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE facts (kind TEXT, name TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, name))
        WITHOUT ROWID;
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class Saved(msgspec.Struct):
    """What an earlier scheduler left in the database."""

    jobs: dict[str, JobState] = {}
    schedules: dict[str, StoredSchedule] = {}
    attempts: dict[str, Attempt] = {}
    renames: dict[str, bytes] = {}  # the new name of each job whose old one may have a run going
    seen: dict[str, bytes] = {}
    receipts: dict[str, bytes] = {}
    letters: dict[str, Letter] = {}  # by their place in the outbox
    backlogs: dict[str, Backlog] = {}
    meta: dict[str, bytes] = {}
    set_aside: str | None = None  # where a corrupt file was moved
    unsaved_until: float = 0.0  # see `UnsavedMark`

    def take(self, rows: Iterable[tuple[str, str, bytes]]) -> None:
        """A kind that a later version added is passed over."""
        places: dict[str, tuple[dict[str, Any], Callable[[bytes], object]]] = {
            "job": (self.jobs, Decoder(JobState).decode),
            "attempt": (self.attempts, Decoder(Attempt).decode),
            "schedule": (self.schedules, Decoder(StoredSchedule).decode),
            "letter": (self.letters, Decoder(Letter).decode),
            "backlog": (self.backlogs, Decoder(Backlog).decode),
            "rename": (self.renames, bytes),
            "receipt": (self.receipts, bytes),
            "seen": (self.seen, bytes),
            "meta": (self.meta, bytes),
        }
        for kind, name, value in rows:
            if kind in places:
                table, decode = places[kind]
                table[name] = decode(value)

    @property
    def shared_jobs(self) -> set[str]:
        """Those that were a cluster's."""
        return self.receipts.keys() | self.seen.keys()


class _CorruptError(Exception):
    """The file is damaged, or is no database."""


def read_saved(folder: StateFolder, job: str | None = None) -> Saved:
    """For commands that report, whether or not a scheduler is running."""
    if not os.path.exists(folder.database):
        return Saved()
    escaped = folder.database.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    try:
        with closing(sqlite3.connect(f"file:{escaped}?mode=ro", uri=True)) as connection:
            return _load(connection, job) if _version(connection, folder) else Saved()
    except (sqlite3.Error, _CorruptError) as error:
        raise StoreError(f"cannot read {folder.database}: {error}") from None


class Database:
    """The scheduler's one connection to `state.db`.

    Checkpoints share it with writes, under a lock. SQLite up to 3.51.2 can corrupt a database when
    one connection checkpoints as another restarts the WAL.
    """

    def __init__(self, folder: StateFolder) -> None:
        self.wal_bytes = 0  # an estimate, since the last checkpoint
        self._folder = folder
        self._lock = threading.Lock()

    def open(self) -> Saved:
        path = self._folder.database
        try:
            try:
                return self._open()
            except _CorruptError:
                aside = f"{path}.corrupt-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
                for suffix in ("-wal", "-shm", ""):
                    with suppress(FileNotFoundError):
                        os.rename(path + suffix, aside + suffix)
                return msgspec.structs.replace(self._open(), set_aside=aside)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"cannot open {path}: {error}") from None

    def recreate(self) -> None:
        """Start an empty file in place of one that was deleted."""
        with self._lock:
            self._connection.close()
            for suffix in ("-wal", "-shm", ""):
                with suppress(FileNotFoundError):
                    os.unlink(self._folder.database + suffix)
            self.open()

    def write(self, writes: Writes) -> None:
        """All or nothing. Once this returns it survives `kill -9`; `flush` covers a power cut."""
        with self._lock:
            try:
                self._write(writes)
            except sqlite3.OperationalError:  # on a full disk, the WAL's own room can be used again
                self._connection.execute("PRAGMA wal_checkpoint(RESTART)")
                self.wal_bytes = 0
                self._write(writes)

    def _write(self, writes: Writes) -> None:
        rows = [(*key, value) for key, value in writes.items() if value is not None]
        with self._connection as connection:
            if gone := [key for key, value in writes.items() if value is None]:
                connection.executemany("DELETE FROM facts WHERE kind = ? AND name = ?", gone)
            connection.executemany("REPLACE INTO facts VALUES (?, ?, ?)", rows)
        self.wal_bytes += 2 * _PAGE + 2 * sum(len(value) for _, _, value in rows)

    def flush(self) -> None:
        """This is slow, and meant for another thread."""
        flush_to_disk(self._folder.database + "-wal")

    def checkpoint(self) -> None:
        """Move the WAL into the main file. Writes wait for this, so choose a quiet moment."""
        with self._lock:
            self.wal_bytes = 0
            self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
            # The next write restarts the WAL, with a flush: make that write here.
            self._connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def reserve(self, room: int) -> None:
        """Hold that much free in both files, so that commits go on when the disk is full."""
        with self._lock, suppress(sqlite3.Error, OSError):  # it may be full already
            connection = self._connection
            connection.execute(f"PRAGMA journal_size_limit = {room}")
            free = connection.execute("PRAGMA freelist_count").fetchone()[0] * _PAGE
            if min(free, os.path.getsize(self._folder.database + "-wal")) < room * 3 // 4:
                with connection:
                    connection.execute(
                        "REPLACE INTO facts VALUES ('room', '', zeroblob(?))", [room]
                    )
                    connection.execute("DELETE FROM facts WHERE kind = 'room'")
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def scrub(self) -> bool:
        """Leave no trace of what has been replaced or deleted. A reader may prevent that."""
        with self._lock, suppress(sqlite3.Error):
            self.wal_bytes = 0
            return not self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return False

    def wal_holds(self, content: bytes) -> bool:
        with suppress(OSError), open(self._folder.database + "-wal", "rb") as wal:
            return content in wal.read()
        return False

    def _open(self) -> Saved:
        try:
            return self._connect(_SETTINGS)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_IOERR_SHMSIZE":
                raise
        self._connection.close()  # with no room for the WAL's index, keep that in memory
        return self._connect(f"PRAGMA locking_mode = EXCLUSIVE; {_SETTINGS}")

    def _connect(self, settings: str) -> Saved:
        if not os.path.exists(self._folder.database):
            os.close(open_private(self._folder.database, os.O_RDONLY))
        try:
            self._connection = connection = sqlite3.connect(
                self._folder.database, timeout=2, check_same_thread=False
            )
            connection.executescript(settings)
            if not _version(connection, self._folder):
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(_SCHEMA)
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise _CorruptError
            return _load(connection, None, whole=True)
        except sqlite3.DatabaseError as error:
            damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in damage:
                raise _CorruptError from error
            raise


def _version(connection: sqlite3.Connection, folder: StateFolder) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise StoreError(f"{folder.database} was written by a newer pycron; upgrade this one")
    return version


def _load(connection: sqlite3.Connection, job: str | None, whole: bool = False) -> Saved:
    saved = Saved()
    wanted = (
        "1" if whole else f"kind IN {_REPORTED} OR (kind = 'job' AND (?1 IS NULL OR name = ?1))"
    )
    query, values = f"SELECT kind, name, value FROM facts WHERE {wanted}", () if whole else (job,)
    try:
        saved.take(connection.execute(query, values))
    except (ValueError, TypeError) as error:
        raise _CorruptError("it is damaged") from error
    return saved
