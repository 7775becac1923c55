"""Saying when the state folder cannot be written, and when it can again."""

import math
import time
from collections.abc import Callable

from pycron_cli.model import notices
from pycron_cli.store.journal import Journal
from pycron_cli.store.runlog import RunLog

_RECOVERED_AFTER = 5.0


class DiskMonitor:
    """Knows how much has been written to the state folder, and whether writing works."""

    def __init__(self, journal: Journal, log: RunLog, note: Callable[[notices.Body], None]) -> None:
        self.trouble: str | None = None
        self._journal, self._log, self._note = journal, log, note
        self._output_bytes = 0
        self._output_trouble: str | None = None
        self._troubled_at = -math.inf

    @property
    def bytes_written(self) -> int:
        return self._journal.bytes_written + self._output_bytes

    def count_output(self, size: int, trouble: str | None) -> None:
        self._output_bytes += size
        self._output_trouble = trouble

    def check(self) -> None:
        if self._log.replaced:
            self._log.replaced = False
            self._note(notices.LogReopened(error="runs.jsonl was deleted or renamed"))
        if trouble := self._journal.trouble or self._output_trouble:
            if not self.trouble:
                self._note(notices.DiskTrouble(error=trouble))
            self.trouble, self._troubled_at = trouble, time.monotonic()
        elif (
            self.trouble or self._journal.records_lost
        ) and time.monotonic() - self._troubled_at > _RECOVERED_AFTER:
            self.trouble = None
            self._note(notices.DiskRecovered(self._journal.take_records_lost()))
