"""Writing the run log: appends that survive a torn line, a deleted file and a full disk."""

import os
import re
import time
from contextlib import suppress

from pycron_cli.model.config import Settings
from pycron_cli.model.records import instant_of
from pycron_cli.store.folder import SEGMENT, StateFolder
from pycron_cli.system.files import flush_to_disk, is_same_file, open_private

# The last runs of jobs, carried out of segments that retention deleted. It sorts first.
KEPT = "runs-00000000T000000.000000Z.jsonl"

_LARGEST_SEGMENT = 8_000_000


def rotated_segments(folder: StateFolder) -> list[str]:
    """Oldest first."""
    try:
        names = sorted(filter(SEGMENT.fullmatch, os.listdir(folder.path)))
    except FileNotFoundError:
        return []
    return [f"{folder.path}/{name}" for name in names]


class RunLog:
    """The live file of the run log, which is rotated as it grows."""

    def __init__(self, folder: StateFolder) -> None:
        self.settings = Settings()
        self.replaced = False  # someone deleted or renamed the file
        self._folder = folder
        self._descriptor: int | None = None
        self._size = 0
        self._begun = 0.0
        self._unflushed: list[str] = []  # beside the live file

    def append(self, lines: bytearray) -> None:
        """Write the lines and empty `lines`. On an error, those not written whole stay in it."""
        written = 0
        try:
            descriptor = self._current()
            while written < len(lines):
                written += os.write(descriptor, lines[written:] if written else lines)
        except OSError:
            # A line that lacks only its newline is whole: reopening ends it.
            written = lines.rfind(b"\n", 0, written + 1) + 1
            self._close()
            raise
        finally:
            self._size += written
            del lines[:written]

    def lacking(self, lines: bytes) -> bytes:
        """Those of the last lines that a crash or power cut kept from reaching the log."""
        present: set[bytes] = set()
        for path in (self._folder.log, *rotated_segments(self._folder)[-1:]) if lines else ():
            with suppress(OSError), open(path, "rb") as file:
                file.seek(max(os.fstat(file.fileno()).st_size - 2 * len(lines) - 65536, 0))
                present.update(file.read().split(b"\n"))
        return b"".join(line + b"\n" for line in lines.splitlines() if line not in present)

    def flush(self) -> None:
        """Make all that has been appended outlast a power cut. Any thread may call this."""
        flush_to_disk(self._folder.log)
        while self._unflushed:
            with suppress(FileNotFoundError):
                flush_to_disk(self._unflushed.pop())

    def _current(self) -> int:
        if self._descriptor is not None and not is_same_file(self._descriptor, self._folder.log):
            self.replaced = True
            self._close()
        descriptor = self._open() if self._descriptor is None else self._descriptor
        # Retention deletes whole segments, so each is a small share of either limit.
        full = self._size >= min(_LARGEST_SEGMENT, self.settings.max_disk // 20)
        if full or (self._size and time.time() - self._begun > self.settings.keep_history / 10):
            self._unflushed.append(segment := self._next_segment())
            os.rename(self._folder.log, segment)
            self._close()
            return self._open()
        return descriptor

    def _next_segment(self) -> str:
        now = time.time()
        name = time.strftime(f"runs-%Y%m%dT%H%M%S.{int(now % 1 * 1e6):06}Z", time.gmtime(now))
        path = f"{self._folder.path}/{name}.jsonl"
        newest = max(rotated_segments(self._folder), default="")
        if path > newest:
            return path
        # The clock went back, and the names must still sort in the order written.
        stem, _, count = newest.removesuffix(".jsonl").rpartition("Z")
        return f"{stem}Z_{int(count[1:] or 0) + 1:06}.jsonl"

    def _open(self) -> int:
        descriptor = self._descriptor = open_private(self._folder.log, os.O_RDWR | os.O_APPEND)
        self._size, self._begun = os.fstat(descriptor).st_size, time.time()
        self._unflushed.append(self._folder.path)
        if self._size:
            if match := re.search(rb'"ts":"([^"]+)"', os.pread(descriptor, 200, 0)):
                with suppress(ValueError):
                    self._begun = instant_of(match[1].decode())
            if os.pread(descriptor, 1, self._size - 1) != b"\n":
                os.write(descriptor, b"\n")
        return descriptor

    def _close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
