"""Flushing commits to the disk, in a thread: at once if a job waits for it, and else soon."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from pycron_cli.store.database import Database
from pycron_cli.store.journal import Journal

_FLUSH_AFTER = 0.2
_QUIET_FOR = 0.25  # a checkpoint holds up commits, so it wants this long with nothing due


class Flusher:
    """Makes the journal's commits outlast a power cut. Commits that wait share one flush."""

    def __init__(self, journal: Journal, database: Database, flushed: Callable[[], None]) -> None:
        self._journal, self._database, self._flushed = journal, database, flushed
        self._loop = asyncio.get_running_loop()
        self._requests: SimpleQueue[bool] = SimpleQueue()
        self._is_busy = self._is_put_off = False
        self._needed = self._tried = self._tidied = 0  # counts of commits
        self._next_turn = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._progress = asyncio.Event()
        threading.Thread(target=self._work, daemon=True).start()

    def after_turn(self, needed: int, next_turn: float) -> None:
        """`needed` is the commit that something waits for."""
        self._needed, self._next_turn = max(self._needed, needed), next_turn
        self._schedule()

    async def flush(self) -> None:
        """Returns once all that is committed has been flushed, or flushing has failed."""
        self._needed = wanted = max(self._needed, self._journal.commits)
        while self._tried < min(wanted, self._journal.commits):
            self._schedule()
            self._progress.clear()
            await self._progress.wait()

    def _schedule(self) -> None:
        commits = self._journal.commits
        if self._tried < min(self._needed, commits):
            self._start(tidy=False)
        elif self._tidied < self._journal.scrub_after <= commits:
            self._start(tidy=True)
        elif (self._tidied < commits or self._journal.scrub_after) and not self._timer:
            self._timer = self._loop.call_later(_FLUSH_AFTER, self._tidy_or_put_off)

    def _tidy_or_put_off(self) -> None:
        """With a job nearly due, a slow disk has most time to spare just after its gate's flush."""
        self._timer = None
        if self._is_quiet() or self._is_put_off:
            self._start(tidy=True)
        else:
            self._is_put_off = True
            self._schedule()

    def _is_quiet(self) -> bool:
        return self._next_turn - time.time() > _QUIET_FOR

    def _start(self, tidy: bool) -> None:
        if not self._is_busy:
            self._is_busy = True
            self._requests.put(tidy)

    def _work(self) -> None:
        while True:
            tidy, commits = self._requests.get(), self._journal.commits
            if self._journal.flushed < commits:
                self._journal.flush_state()
            if tidy:
                self._journal.flush_log()
                self._journal.scrub()
                self._checkpoint_if_due()
            self._loop.call_soon_threadsafe(self._done, commits, tidy)

    def _checkpoint_if_due(self) -> None:
        if self._database.wal_bytes > self._journal.room // (2 if self._is_quiet() else 1):
            with suppress(sqlite3.Error):  # a disk that fails here fails the next commit too
                self._database.checkpoint()
            self._database.reserve(self._journal.room)

    def _done(self, commits: int, tidy: bool) -> None:
        self._is_busy, self._tried = False, commits
        self._tidied = commits if tidy else self._tidied
        self._is_put_off &= not tidy
        self._progress.set()
        self._flushed()
        if self._is_put_off:
            self._start(tidy=True)
