"""The pipes that carry jobs' output.

Each is a FIFO in the state folder that the job holds open for reading as well as writing. So the
job gets no SIGPIPE if its keeper dies, and the next keeper can open the same pipe.
"""

import os
from collections import deque
from contextlib import suppress
from itertools import count
from typing import NamedTuple

_MOST_SPARE = 1000


class Pipe(NamedTuple):
    """Our end of one job's output."""

    name: str | None  # None for a plain pipe, where no FIFO could be made
    reader: int
    private: bool = True  # no other user has had access


class Pipes:
    """Makes FIFOs, and keeps the spent ones for reuse."""

    def __init__(self, folder: str, keeper: str) -> None:
        self.folder = folder
        self._spare: deque[str] = deque()  # making a FIFO is a disk write; opening one is not
        self._prefix = keeper
        self._numbers = count()

    def take(self, owner: int | None) -> tuple[Pipe, int]:
        """Our end, and the job's. Any thread may call this."""
        name: str | None
        try:
            name = self._spare.pop()
        except IndexError:
            name = None
        try:
            name = name or self._make()
            pipe = self.reopen(name)
        except OSError:  # a full disk must stop no job
            reader, writer = os.pipe()
            os.set_blocking(reader, False)
            pipe = Pipe(None, reader)
        else:
            try:
                writer = os.open(f"{self.folder}/{name}", os.O_RDWR)
            except OSError:
                self.close(pipe, reusable=False)
                raise
        if owner is not None:
            with suppress(OSError):  # `> /dev/stderr` opens the pipe again, as that user
                os.fchown(writer, owner, -1)
            pipe = pipe._replace(private=False)
        return pipe, writer

    def reopen(self, name: str) -> Pipe:
        return Pipe(name, os.open(f"{self.folder}/{name}", os.O_RDONLY | os.O_NONBLOCK))

    def close(self, pipe: Pipe, reusable: bool) -> None:
        """`reusable` once every writer has gone."""
        os.close(pipe.reader)
        if pipe.name and reusable and pipe.private and len(self._spare) < _MOST_SPARE:
            self._spare.append(pipe.name)
        else:
            self.remove(pipe)

    def remove(self, pipe: Pipe) -> None:
        with suppress(OSError):
            os.unlink(f"{self.folder}/{pipe.name}")

    def remove_spares(self) -> None:
        while self._spare:
            self.remove(Pipe(self._spare.pop(), -1))

    def _make(self) -> str:
        name = f"{self._prefix}-{next(self._numbers)}"
        os.mkfifo(f"{self.folder}/{name}", 0o600)
        return name
