"""The index of one rotated segment: the span of its times, and which lines have each key."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

from msgspec import Struct, msgpack

from pycron_cli.model.records import decode_line
from pycron_cli.store.query import index_keys_of, written_at
from pycron_cli.store.table import Table, UnusableIndexError, open_table, write_table


class Fingerprint(NamedTuple):
    """Tells whether a segment is still the one that was indexed."""

    name: str
    size: int
    modified: int


class _Label(Struct):
    """The segment that an index describes."""

    segment: Fingerprint
    earliest: float
    latest: float


_label_decoder = msgpack.Decoder(_Label)
_offsets_decoder = msgpack.Decoder(list[int])


def fingerprint(segment: BinaryIO) -> Fingerprint:
    info = os.fstat(segment.fileno())
    return Fingerprint(os.path.basename(segment.name), info.st_size, info.st_mtime_ns)


def index_path(segment_path: str) -> str:
    return segment_path.removesuffix(".jsonl") + ".index"


def find_lines(
    segment: BinaryIO, keys: Iterable[str] | None, since: float, until: float
) -> list[int] | None:
    """The offsets of the lines that can match, in order. None if every line has to be read."""
    try:
        with open_table(index_path(segment.name)) as table:
            label = _label(table, segment)
            if label.latest < since or label.earliest > until:
                return []
            if keys is None:
                return None
            found = (_offsets_decoder.decode(offsets) for _, offsets in table.items(keys))
            return sorted({offset for offsets in found for offset in offsets})
    except UnusableIndexError:
        return None


def update_index(segment: BinaryIO, draft: str) -> None:
    try:
        with open_table(index_path(segment.name)) as table:
            _label(table, segment)
            table.verify()
    except UnusableIndexError:
        _build(segment, draft)


def _label(table: Table, segment: BinaryIO) -> _Label:
    label = _label_decoder.decode(table.label)
    if label.segment != fingerprint(segment):
        raise UnusableIndexError
    return label


def _build(segment: BinaryIO, draft: str) -> None:
    label = _Label(fingerprint(segment), math.inf, -math.inf)
    offsets: defaultdict[str, list[int]] = defaultdict(list)
    offset = 0
    for line in segment:
        if record := decode_line(line):
            for key in index_keys_of(record):
                offsets[key].append(offset)
            at = written_at(record)
            label.earliest, label.latest = min(label.earliest, at), max(label.latest, at)
        offset += len(line)
    write_table(index_path(segment.name), draft, label, offsets)
