"""What one node asks another about its history, and how that one answers.

An answer is a stream of items, a page at a time. Between pages the stream stays open, so that a
log which grows meanwhile neither hides nor repeats a record. Nodes of two versions may speak, so a
new field needs a default.
"""

import re
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

from msgspec import Struct, msgpack

from pycron_cli.model.records import Finish, Record, Start, encode_lines
from pycron_cli.store.history import History, Query, Source

_FIRST_PAGE, _LARGEST_PAGE = 8_000, 500_000  # etcd refuses a request past 1.5 MB
_MOST_STREAMS, _KEPT_FOR = 64, 60.0
_NAME = re.compile(r"[^/.\0]+")

# None says that nothing more has come yet.
Items = Iterator[bytes | None]


class Question(Struct, frozen=True, omit_defaults=True):
    """Opens a stream, or with no `kind` asks for its next page."""

    stream: str
    kind: Literal["records", "results", "recent", "totals", "follow", "output", "end"] | None = None
    about: str | None = None
    query: Query | None = None
    newest_first: bool = False
    attempt: Start | Finish | None = None
    most: int | None = None


class Page(Struct, frozen=True):
    """Some items of a stream. `has_more` says that the next page can be asked for at once."""

    items: list[bytes]
    has_more: bool


class Answerer:
    """Answers from this node's own history. It blocks, and any thread may call it."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._streams: dict[str, tuple[Items, int, float]] = {}  # the least lately used first
        self._lock = threading.Lock()

    def answer(self, encoded: bytes) -> bytes | None:
        """None for a stream that is not known, or a question that is not understood."""
        try:
            question = msgpack.decode(encoded, type=Question)
        except ValueError:
            return None
        with self._lock:
            known = self._streams.pop(question.stream, None)
        if not (known or question.kind):
            return None
        items, room, _ = known or (self._open(question), _FIRST_PAGE, 0)
        page: list[bytes] = []
        size, is_open = 0, False
        for item in items:
            is_open = item is None or (size := size + len(item)) >= room
            page += filter(None, [item])
            if is_open:
                break
        if is_open:
            self._keep(question.stream, items, min(8 * room, _LARGEST_PAGE))
        return msgpack.encode(Page(page, size >= room))

    def _keep(self, stream: str, items: Items, room: int) -> None:
        with self._lock:
            self._streams[stream] = (items, room, now := time.monotonic())
            fresh = [each for each in self._streams.items() if each[1][2] > now - _KEPT_FOR]
            self._streams = dict(fresh[-_MOST_STREAMS:])

    def _open(self, question: Question) -> Items:
        history, query, attempt = self._history, question.query or Query(), question.attempt
        match question.kind:
            case "records":
                read = history.newest_first if question.newest_first else history.oldest_first
                return _lines(read(question.about))
            case "results":
                return _lines(history.results(query, question.newest_first))
            case "recent":
                return _lines(chain(*history.recent(query.jobs or (), question.most or 0).values()))
            case "totals":
                return map(msgpack.encode, history.totals(query.jobs).items())
            case "follow":
                return _endless(history.follow(question.about))
        if not (attempt and _NAME.fullmatch(attempt.job) and _NAME.fullmatch(attempt.run)):
            return iter(())
        if question.kind == "output":
            return _endless(history.output(attempt))
        return _pieces(history.end_of_output(attempt, question.most))


def _lines(records: Iterable[Record]) -> Iterator[bytes]:
    return (encode_lines([record]) for record in records)


def _pieces(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _LARGEST_PAGE] for start in range(0, len(data), _LARGEST_PAGE))


def _endless(source: Source[Record] | Source[bytes]) -> Items:
    while True:
        for each in source.read():
            yield from _pieces(each) if isinstance(each, bytes) else _lines([each])
        yield None
