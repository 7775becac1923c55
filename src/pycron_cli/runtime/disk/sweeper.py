"""When retention runs, and when the run log is indexed."""

import time
from contextlib import suppress

from pycron_cli.model import events, notices
from pycron_cli.model.config import Settings
from pycron_cli.runtime.driver import Driver
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.runlog import rotated_segments
from pycron_cli.system import libc
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.programs import own_program
from pycron_cli.system.tasks import in_background

_SWEEP_EVERY = 3600.0
_FIRST_SWEEP_AFTER = 3.0
_SWEEP_AFTER_SHARE = 0.1  # of `max_disk`, written since the last sweep began
_SLOWEST_SWEEP = 1800.0
_LOOK_FOR_ROTATION_EVERY = 1_000_000  # bytes written


class Sweeper:
    """Runs retention hourly, when much has been written, and when its limits change."""

    def __init__(self, folder: StateFolder, driver: Driver, helpers: Helpers) -> None:
        self._folder, self._driver, self._helpers = folder, driver, helpers
        self._limits = (0.0, 0)
        self._is_sweeping = self._has_failed = False
        self._swept_bytes = 0
        self._next_sweep = 0.0
        self._indexer = _Indexer(folder, helpers)

    def configure(self, settings: Settings) -> None:
        if self._limits != (settings.keep_history, settings.max_disk):
            self._limits = (settings.keep_history, settings.max_disk)
            self._next_sweep = time.monotonic() + _FIRST_SWEEP_AFTER

    def sweep_if_due(self, bytes_written: int) -> None:
        has_grown = bytes_written - self._swept_bytes > self._limits[1] * _SWEEP_AFTER_SHARE
        if (has_grown or time.monotonic() >= self._next_sweep) and not self._is_sweeping:
            self._is_sweeping, self._swept_bytes = True, bytes_written
            in_background(self.sweep())
        self._indexer.update_if_rotated(bytes_written)

    async def sweep(self) -> None:
        """In another process, as walking a large folder in a thread would slow the loop."""
        self._next_sweep = time.monotonic() + _SWEEP_EVERY
        self._driver.submit(events.RemovedJobsExpired())
        libc.release_memory()
        argv = own_program("store.retention", self._folder.path, *map(str, self._limits))
        try:
            failed = await self._helpers.run(argv, _SLOWEST_SWEEP) != 0
        except OSError:
            failed = True
        if failed and not self._has_failed:
            self._driver.note(
                notices.SweepFailed(error="old output and history could not be deleted")
            )
        self._is_sweeping, self._has_failed = False, failed
        self._driver.request_turn()
        await self._indexer.update()


class _Indexer:
    """Has a helper update the index, apart from the sweep so that a long build delays none."""

    def __init__(self, folder: StateFolder, helpers: Helpers) -> None:
        self._folder, self._helpers = folder, helpers
        self._is_running = self._is_wanted = False
        self._looked_at_bytes = 0
        self._indexed_up_to: str | None = None

    def update_if_rotated(self, bytes_written: int) -> None:
        if bytes_written - self._looked_at_bytes > _LOOK_FOR_ROTATION_EVERY:
            self._looked_at_bytes = bytes_written
            if self._newest_segment() != self._indexed_up_to:
                in_background(self.update())

    async def update(self) -> None:
        """A failure goes unreported: it costs readers only time, and the next sweep tries again."""
        self._indexed_up_to = self._newest_segment()
        self._is_wanted = self._indexed_up_to is not None
        while self._is_wanted and not self._is_running:
            self._is_running, self._is_wanted = True, False
            argv = own_program("store.indexer", self._folder.path)
            with suppress(OSError):
                await self._helpers.run(argv, _SLOWEST_SWEEP)
            self._is_running = False

    def _newest_segment(self) -> str | None:
        with suppress(OSError):
            return max(rotated_segments(self._folder), default=None)
        return None
