"""Reading the run log across its rotations, in flat memory. Torn lines are passed over."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO, TypeVar

import msgspec

from pycron_cli.model.records import Record, decode_line
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.runlog import rotated_segments
from pycron_cli.system.files import is_same_file

T = TypeVar("T")

_BLOCK = 1 << 16  # a larger one makes the allocator ask the kernel for each


def quoted(name: str) -> bytes:
    """What every line about that job, run or event holds."""
    return msgspec.json.encode(name)


def newest_first(folder: StateFolder, holding: bytes = b"{") -> Iterator[Record]:
    """The records whose lines hold those bytes. Other lines are never parsed."""
    for file in _files(folder, newest_first=True):
        for block in _blocks_backward(file):
            yield from filter(None, map(decode_line, _lines_backward(block, holding)))


def oldest_first(folder: StateFolder, holding: bytes = b"{") -> Iterator[Record]:
    for block in _blocks_forward(folder):
        yield from filter(None, map(decode_line, reversed(list(_lines_backward(block, holding)))))


def _lines_backward(block: bytes, holding: bytes) -> Iterator[bytes]:
    """On text like this, CPython's backward search is twice as fast as its forward one."""
    end = len(block)
    while (found := block.rfind(holding, 0, end)) >= 0:
        start, stop = block.rfind(b"\n", 0, found) + 1, block.find(b"\n", found, end)
        yield block[start : end if stop < 0 else stop]
        end = start


def batches(folder: StateFolder, shape: type[T], holding: bytes = b"{") -> Iterator[list[T]]:
    """All records, oldest first, as a struct that has only the fields that the caller needs."""
    decoder = msgspec.json.Decoder(shape)
    for block in _blocks_forward(folder):
        if block.rfind(holding) >= 0:
            yield _decode_block(decoder, block)


def _decode_block(decoder: msgspec.json.Decoder[Any], block: bytes) -> list[Any]:
    with suppress(ValueError):
        return decoder.decode_lines(block)
    records = []
    for line in block.split(b"\n"):
        with suppress(ValueError):
            records.append(decoder.decode(line))
    return records


def _files(folder: StateFolder, newest_first: bool) -> Iterator[BinaryIO]:
    """The live file is opened first, so that a rotation meanwhile neither hides nor repeats it."""
    with ExitStack() as stack:
        live: list[BinaryIO] = []
        with suppress(FileNotFoundError):
            live.append(stack.enter_context(open(folder.log, "rb")))
        paths = rotated_segments(folder)
        yield from live if newest_first else ()
        for path in reversed(paths) if newest_first else paths:
            with suppress(FileNotFoundError), open(path, "rb") as file:
                if not any(os.path.sameopenfile(file.fileno(), each.fileno()) for each in live):
                    yield file
        yield from () if newest_first else live


def _blocks_forward(folder: StateFolder) -> Iterator[bytes]:
    for file in _files(folder, newest_first=False):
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

    def __init__(self, folder: StateFolder, holding: bytes) -> None:
        self._path = folder.log
        self._holding = holding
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

    def _open(self) -> int | None:
        try:
            return os.open(self._path, os.O_RDONLY)
        except FileNotFoundError:
            return None
