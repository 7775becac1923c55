"""An attempt's output on disk.

The first half of `max_output` goes to `output/JOB/RUN.ATTEMPT.log`. The rest goes to pieces in
`RUN.ATTEMPT.tail/`, each named by its offset, and old pieces are deleted as new ones come. So
memory stays flat, a reader can follow, and a later scheduler can carry on.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from pycron_cli.model.exits import attempt_key
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.files import open_private

_LARGEST_PIECE = 2 << 20
_SMALLEST_PIECE = 64 << 10
_BLOCK = 1 << 20


class OutputFiles:
    """Where one attempt's output is."""

    def __init__(self, folder: StateFolder, job: str, run: str, attempt: int) -> None:
        self.job_folder = f"{folder.output}/{job}"
        stem = f"{self.job_folder}/{attempt_key(run, attempt)}"
        self.head, self.tail = f"{stem}.log", f"{stem}.tail"

    def pieces(self) -> list[tuple[int, str]]:
        found = [(0, self.head)] if os.path.exists(self.head) else []
        with suppress(OSError):
            names = filter(str.isdigit, os.listdir(self.tail))
            found += sorted((int(name), f"{self.tail}/{name}") for name in names)
        return found

    def size(self) -> int:
        """How much the job wrote, as far as the files show."""
        with suppress(OSError, IndexError):
            offset, path = self.pieces()[-1]
            return offset + os.path.getsize(path)
        return 0


class OutputReader:
    """Reads on from where it stopped, so the same code prints a run and follows one."""

    def __init__(self, files: OutputFiles, position: int = 0) -> None:
        self._files = files
        self._position = position

    def read(self) -> Iterator[bytes]:
        for offset, path in self._files.pieces():
            with suppress(FileNotFoundError), open(path, "rb") as file:
                if offset > self._position:
                    yield f"\n[pycron: {offset - self._position:,} bytes left out]\n".encode()
                    self._position = offset
                file.seek(self._position - offset)
                while block := file.read(_BLOCK):
                    self._position += len(block)
                    yield block


def read_end(files: OutputFiles, most: int | None) -> bytes:
    start = 0 if most is None else max(files.size() - most, 0)
    return b"".join(OutputReader(files, start).read())


class OutputWriter:
    """Writes one attempt's output, keeping its first and last halves."""

    def __init__(self, files: OutputFiles, limit: int, resume: bool = False) -> None:
        self.total = files.size() if resume else 0
        self.limit = limit
        self.failure: OSError | None = None
        self._files = files
        self._head_size = limit // 2
        self._tail_size = limit - self._head_size
        self._piece_size = max(min(self._tail_size, _LARGEST_PIECE), _SMALLEST_PIECE)
        self._offsets = [at for at, path in files.pieces() if path != files.head] if resume else []
        self._descriptor: int | None = None
        self._room = 0

    @property
    def truncated(self) -> bool:
        return self.total > self._head_size + self._tail_size or self.failure is not None

    def write(self, data: bytes | memoryview) -> None:
        """Never raises: what cannot be written is counted, and shows as left out."""
        rest, end = memoryview(data), self.total + len(data)
        try:
            while rest and self._tail_size:
                if self._descriptor is None or not self._room:
                    self._descriptor = self._open_piece()
                written = os.write(self._descriptor, rest[: self._room])
                rest, self._room = rest[written:], self._room - written
                self.total += written
        except OSError as error:
            self.failure = error
            self._head_size = min(self._head_size, self.total)  # what follows a gap needs an offset
            self._close_piece()
        self.total = end

    def close(self) -> None:
        """Cut the tail to size. Writing may go on, for a child left in the background."""
        self._close_piece()
        self._drop_old_pieces()
        start = self.total - self._tail_size
        if self._offsets and self._offsets[0] < start:
            with suppress(OSError):
                old = f"{self._files.tail}/{self._offsets[0]}"
                with (
                    open(old, "rb") as source,
                    open(f"{self._files.tail}/{start}", "wb", opener=open_private) as new,
                ):
                    source.seek(start - self._offsets[0])
                    new.write(source.read())
                os.unlink(old)
                self._offsets[0] = start

    def _open_piece(self) -> int:
        self._close_piece()
        if self.total < self._head_size:
            path, self._room = self._files.head, self._head_size - self.total
        else:
            self._offsets.append(self.total)
            self._drop_old_pieces()
            path, self._room = f"{self._files.tail}/{self.total}", self._piece_size
        try:
            return open_private(path, os.O_WRONLY | os.O_APPEND)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            return open_private(path, os.O_WRONLY | os.O_APPEND)

    def _drop_old_pieces(self) -> None:
        while len(self._offsets) > 1 and self._offsets[1] <= self.total - self._tail_size:
            with suppress(OSError):
                os.unlink(f"{self._files.tail}/{self._offsets.pop(0)}")

    def _close_piece(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
