"""The file format of the index: a hash table that is written once, and checked as it is read.

A file holds its header's length and checksum, the header, and then the buckets. A look-up reads
only the header and one bucket. Nothing is flushed, as the checksums expose a torn file.
"""

import os
import struct
from binascii import crc32
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import BinaryIO

from msgspec import Raw, Struct, msgpack

from pycron_cli import __version__
from pycron_cli.system.files import open_private

# Another release may understand other records. Raise the number when keys or values change.
_VERSION = f"2 {__version__}"
_PREFIX = struct.Struct("<II")
_KEYS_PER_BUCKET = 64


class UnusableIndexError(Exception):
    """A file of the index is missing, unreadable, damaged or out of date."""


class _Header(Struct):
    """What a table describes, and where its buckets are."""

    version: str
    label: Raw
    bounds: list[int]
    checksums: list[int]


_header_decoder = msgpack.Decoder(_Header)
_bucket_decoder = msgpack.Decoder(dict[str, Raw])


class Table:
    """An open table, whose label and values are MessagePack."""

    def __init__(self, file: BinaryIO) -> None:
        self._descriptor = file.fileno()
        length, checksum = _PREFIX.unpack(os.pread(self._descriptor, _PREFIX.size, 0))
        self._buckets_start = _PREFIX.size + length
        if self._buckets_start > os.fstat(self._descriptor).st_size:
            raise UnusableIndexError
        self._header = _header_decoder.decode(self._read(_PREFIX.size, length, checksum))
        if self._header.version != _VERSION:
            raise UnusableIndexError
        self.label = self._header.label

    def items(self, keys: Iterable[str] | None = None) -> Iterator[tuple[str, Raw]]:
        """Those of the keys that it has, or all that it has, in no order."""
        count = len(self._header.checksums)
        if keys is None:
            for number in range(count):
                yield from _bucket_decoder.decode(self._bucket(number)).items()
            return
        for number, wanted in _by_bucket(keys, count).items():
            bucket = _bucket_decoder.decode(self._bucket(number))
            yield from ((key, bucket[key]) for key in wanted if key in bucket)

    def verify(self) -> None:
        for number in range(len(self._header.checksums)):
            self._bucket(number)

    def _bucket(self, number: int) -> bytes:
        start, end = self._header.bounds[number : number + 2]
        return self._read(self._buckets_start + start, end - start, self._header.checksums[number])

    def _read(self, start: int, length: int, checksum: int) -> bytes:
        data = os.pread(self._descriptor, length, start)
        if crc32(data) != checksum:
            raise UnusableIndexError
        return data


@contextmanager
def open_table(path: str) -> Iterator[Table]:
    """Whatever is wrong with the file, now or while it is read, raises `UnusableIndexError`."""
    try:
        with open(path, "rb", buffering=0) as file:
            yield Table(file)
    except (OSError, ValueError, struct.error) as error:
        raise UnusableIndexError from error


def write_table(path: str, draft: str, label: object, entries: Mapping[str, object]) -> None:
    count = len(entries) // _KEYS_PER_BUCKET + 1
    keys = _by_bucket(entries, count)
    buckets = [msgpack.encode({key: entries[key] for key in keys[n]}) for n in range(count)]
    bounds = [0, *accumulate(map(len, buckets))]
    header = msgpack.encode(
        _Header(_VERSION, Raw(msgpack.encode(label)), bounds, list(map(crc32, buckets)))
    )
    try:
        with open(draft, "wb", opener=open_private) as file:
            file.writelines([_PREFIX.pack(len(header), crc32(header)), header, *buckets])
        os.replace(draft, path)
    finally:
        with suppress(OSError):  # on a full disk, half a file would hold the last of the room
            os.unlink(draft)


def _by_bucket(keys: Iterable[str], count: int) -> defaultdict[int, list[str]]:
    buckets = defaultdict(list)
    for key in keys:
        buckets[crc32(key.encode()) % count].append(key)
    return buckets
