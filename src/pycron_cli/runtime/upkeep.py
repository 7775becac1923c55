"""Looking after the disk: flushing, retention, and saying when it cannot be written."""

import asyncio
import math
import time
from contextlib import suppress

from pycron_cli.engine.effects import Alert
from pycron_cli.model.records import Record
from pycron_cli.runtime.identity import own_program
from pycron_cli.runtime.scheduler import Scheduler
from pycron_cli.runtime.tasks import in_background, in_thread

_SYNC_AFTER = 0.2
_SWEEP_EVERY = 3600.0
_FIRST_SWEEP_AFTER = 3.0
_SWEEP_AFTER_SHARE = 0.1  # of `max_disk`, written since the last sweep began
_SLOWEST_SWEEP = 1800.0
_RECOVERED_AFTER = 5.0


class Upkeep:
    def __init__(self, scheduler: Scheduler) -> None:
        self.trouble: str | None = None
        self._scheduler = scheduler
        self._journal = scheduler.journal
        self._troubled_at = -math.inf
        self._synced = 0
        self._syncing = self._sweeping = False
        self._swept_bytes = 0
        self._next_sweep = time.monotonic() + _FIRST_SWEEP_AFTER
        self._settings = scheduler.config.settings

    def observe(self, _records: list[Record], _alerts: list[Alert]) -> None:
        scheduler, journal = self._scheduler, self._journal
        self._report(journal.trouble or scheduler.supervisor.output_trouble)
        if journal.log.replaced:
            journal.log.replaced = False
            scheduler.note("log_reopened", error="runs.jsonl was deleted or renamed")
        if scheduler.console.dropped and scheduler.console.has_caught_up:
            self.report_dropped_lines()
        if journal.database.commits != self._synced and not self._syncing:
            self._syncing = True
            in_background(self._sync())
        if self._sweep_is_due() and not (self._sweeping or scheduler.engine.stopping):
            self._sweeping = True
            in_background(self.sweep())

    def report_dropped_lines(self) -> None:
        console = self._scheduler.console
        if console.dropped:
            self._scheduler.note("output_dropped", lines=console.dropped)
            console.dropped = 0

    async def sweep(self) -> None:
        """In another process, as walking a large folder in a thread would slow the loop."""
        scheduler = self._scheduler
        self._swept_bytes, self._settings = self._bytes_written(), scheduler.config.settings
        self._next_sweep = time.monotonic() + _SWEEP_EVERY
        for name in scheduler.engine.forget_removed(scheduler.now()):
            self._journal.save("job", name, None)
            self._journal.save("receipt", name, None)
        scheduler.system.release_memory()
        limits = (str(self._settings.keep_history), str(self._settings.max_disk))
        argv = own_program("store.retention", scheduler.folder.path, *limits)
        try:
            failed = await scheduler.supervisor.children.run(argv, _SLOWEST_SWEEP, stderr=2)
        except OSError:
            failed = True
        self._sweeping = False
        if failed:
            scheduler.note("sweep_failed", error="old output and history could not be deleted")
        scheduler.stir()

    def _bytes_written(self) -> int:
        return self._journal.bytes_written + self._scheduler.supervisor.output_bytes

    def _sweep_is_due(self) -> bool:
        settings = self._scheduler.config.settings
        return (
            time.monotonic() >= self._next_sweep
            or self._bytes_written() - self._swept_bytes > settings.max_disk * _SWEEP_AFTER_SHARE
            or (settings is not self._settings and settings != self._settings)
        )

    async def _sync(self) -> None:
        try:
            while self._synced != self._journal.database.commits:
                await asyncio.sleep(_SYNC_AFTER)
                self._synced = self._journal.database.commits
                with suppress(RuntimeError):  # out of threads: the next commit tries again
                    await in_thread(self._journal.sync)
        finally:
            self._syncing = False

    def _report(self, trouble: str | None) -> None:
        if trouble:
            if not self.trouble:
                self._scheduler.note("disk_trouble", error=trouble)
            self.trouble, self._troubled_at = trouble, time.monotonic()
        elif self.trouble and time.monotonic() - self._troubled_at > _RECOVERED_AFTER:
            self.trouble = None
            self._scheduler.note("disk_recovered", records_lost=self._journal.records_lost)
            self._journal.records_lost = 0
