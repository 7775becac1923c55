"""Reading the run log across its rotations, in flat memory. Torn lines are passed over."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import BinaryIO

import msgspec

from pycron_cli.model.records import Finish, Record, Skip, Start, decode_line
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.runlog import rotated_segments
from pycron_cli.system.files import is_same_file

_BLOCK = 1 << 16  # a larger one makes the allocator ask the kernel for each

_runs_decoder = msgspec.json.Decoder(Start | Finish | Skip)


def log_files(folder: StateFolder, newest_first: bool) -> Iterator[BinaryIO]:
    """The live file is opened first, so that a rotation meanwhile neither hides nor repeats it."""
    with ExitStack() as stack:
        live: list[BinaryIO] = []
        with suppress(FileNotFoundError):
            live.append(stack.enter_context(open(folder.log, "rb")))
        rotated = rotated_files(folder, newest_first)
        yield from live if newest_first else ()
        for file in rotated:
            if not any(os.path.sameopenfile(file.fileno(), each.fileno()) for each in live):
                yield file
        yield from () if newest_first else live


def rotated_files(folder: StateFolder, newest_first: bool = False) -> Iterator[BinaryIO]:
    """Those that there are now. Each is open until the next is asked for."""
    paths = rotated_segments(folder)
    return _opened(paths[::-1] if newest_first else paths)


def _opened(paths: list[str]) -> Iterator[BinaryIO]:
    for path in paths:
        with suppress(FileNotFoundError), open(path, "rb") as file:
            yield file


def scan(file: BinaryIO, newest_first: bool, naming: str | None = None) -> Iterator[Record]:
    """A file's records. Given a name, the lines that do not hold it are never parsed."""
    for block in _blocks_backward(file) if newest_first else _blocks_forward(file):
        if naming:
            lines = _lines_backward(block, _quoted(naming))
            yield from filter(None, map(decode_line, lines if newest_first else [*lines][::-1]))
        else:
            records = _decode_block(block)
            yield from reversed(records) if newest_first else records


def _quoted(name: str) -> bytes:
    """What every line about that job, run or event holds."""
    return msgspec.json.encode(name)


def _lines_backward(block: bytes, holding: bytes) -> Iterator[bytes]:
    """On text like this, CPython's backward search is twice as fast as its forward one."""
    end = len(block)
    while (found := block.rfind(holding, 0, end)) >= 0:
        start, stop = block.rfind(b"\n", 0, found) + 1, block.find(b"\n", found, end)
        yield block[start : end if stop < 0 else stop]
        end = start


def _decode_block(block: bytes) -> list[Record]:
    """Most blocks hold no notice and no damage, and are decoded in one call."""
    with suppress(ValueError):
        records: list[Record] = _runs_decoder.decode_lines(block)
        if len(records) == block.count(b"\n"):  # it also takes two records from one line
            return records
    return list(filter(None, map(decode_line, block.split(b"\n"))))


def _blocks_forward(file: BinaryIO) -> Iterator[bytes]:
    file.seek(0)
    while block := file.read(_BLOCK) + file.readline():
        yield block


def _blocks_backward(file: BinaryIO) -> Iterator[bytes]:
    """Whole lines, a block at a time from the end."""
    end, size = os.fstat(file.fileno()).st_size, _BLOCK
    while end:
        start = max(end - size, 0)
        block = os.pread(file.fileno(), end - start, start)
        cut = block.find(b"\n", 0, -1) + 1 if start else 0
        if start and not cut:
            size *= 2
            continue
        yield block[cut:]
        end, size = start + cut, _BLOCK


class LogFollower:
    """The records appended from now on. It keeps the file open, and so reads past a rotation."""

    def __init__(self, folder: StateFolder, naming: str | None) -> None:
        self._path = folder.log
        self._holding = _quoted(naming) if naming else b""
        self._unfinished = b""
        self._descriptor = self._open()
        if self._descriptor is not None:
            os.lseek(self._descriptor, 0, os.SEEK_END)

    def read(self) -> list[Record]:
        descriptor = self._descriptor
        replaced = descriptor is None or not is_same_file(descriptor, self._path)
        while descriptor is not None and (block := os.read(descriptor, _BLOCK)):
            self._unfinished += block
        *lines, self._unfinished = self._unfinished.split(b"\n")
        if replaced:
            self.close()
            self._descriptor, self._unfinished = self._open(), b""
        records = [
            record for line in lines if self._holding in line and (record := decode_line(line))
        ]
        return records + self.read() if replaced and self._descriptor is not None else records

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    __del__ = close  # a server makes many, and simply drops them

    def _open(self) -> int | None:
        try:
            return os.open(self._path, os.O_RDONLY)
        except FileNotFoundError:
            return None
