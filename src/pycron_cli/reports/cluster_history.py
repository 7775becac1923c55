"""The history of a whole cluster: this node's own, merged with what the others answer."""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from typing import Any, Generic, TypeVar

from msgspec import msgpack

from pycron_cli.model.control import OTHER_NODES, AskNodes, NodeAnswer
from pycron_cli.model.records import Finish, Record, Skip, Start, decode_line, encode_lines
from pycron_cli.runtime.control.client import NoAnswerError, NotRunningError, RequestError, ask
from pycron_cli.store.figures import JobStats
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History, Query, Source
from pycron_cli.store.questions import Page, Question

T = TypeVar("T")
R = TypeVar("R", bound=Record)


class ClusterHistory(History):
    """It asks through this node's scheduler. A node that is once silent is not asked again."""

    def __init__(
        self,
        folder: StateFolder,
        node: str,
        only: str | None = None,
        on_unreached: Callable[[list[str]], None] = lambda nodes: None,
    ) -> None:
        super().__init__(folder)
        self.poll_every = 0.5  # each look is a few writes to etcd
        self._node, self._on_unreached = node, on_unreached
        self._has_own = only in (None, node)
        self._others: tuple[str, ...] | None = (
            None if only is None else () if only == node else (only,)
        )

    def newest_first(self, about: str | None = None) -> Iterator[Record]:
        others = self._open("records", about=about, newest_first=True)
        return self._merged(super().newest_first(about), others, newest_first=True)

    def oldest_first(self, about: str | None = None) -> Iterator[Record]:
        return self._merged(super().oldest_first(about), self._open("records", about=about), False)

    def results(self, query: Query, newest_first: bool) -> Iterator[Finish | Skip]:
        others = self._open("results", query=query, newest_first=newest_first)
        return self._merged(super().results(query, newest_first), others, newest_first)

    def recent(self, jobs: Iterable[str], most: int) -> dict[str, list[Finish | Skip]]:
        found = super().recent(jobs, most)
        results: list[Any] = list(chain(*found.values())) if self._has_own else []
        for stream in self._open("recent", query=Query(frozenset(found)), most=most):
            results += _records(stream.read())
        found = {job: [] for job in found}
        for result in _distinct(sorted(results, key=_written)):
            found[result.job].append(result)
        return {job: each[-most:] for job, each in found.items()}

    def totals(self, jobs: frozenset[str] | None) -> dict[str, JobStats]:
        by_node = {self._node: super().totals(jobs).items()} if self._has_own else {}
        for stream in self._open("totals", query=Query(jobs)):
            pairs = (msgpack.decode(item, type=tuple[str, JobStats]) for item in stream.read())
            by_node[stream.node] = dict(pairs).items()
        totals: dict[str, JobStats] = {}
        for job, stats in chain(*(by_node[node] for node in sorted(by_node))):
            totals.setdefault(job, JobStats()).add(stats)
        return totals

    def follow(self, about: str | None) -> Source[Record]:
        own, others = super().follow(about), self._open("follow", about=about)

        def read() -> Iterator[Record]:
            return self._merged(own.read(), others, newest_first=False)

        return _Reading(read)

    def output(self, attempt: Start | Finish) -> Source[bytes]:
        if attempt.node == self._node:
            return super().output(attempt)
        streams = self._open("output", (attempt.node,), attempt=attempt)
        return _Reading(lambda: chain.from_iterable(stream.read() for stream in streams))

    def end_of_output(self, attempt: Start | Finish, most: int | None) -> bytes:
        if attempt.node == self._node:
            return super().end_of_output(attempt, most)
        streams = self._open("end", (attempt.node,), attempt=attempt, most=most)
        return b"".join(chain.from_iterable(stream.read() for stream in streams))

    def _merged(self, own: Iterable[R], others: "list[_Stream]", newest_first: bool) -> Iterator[R]:
        logs: list[Iterable[Any]] = [_records(stream.read()) for stream in others]
        merged = heapq.merge(
            *logs, own if self._has_own else (), key=_written, reverse=newest_first
        )
        return _distinct(merged)

    def _open(
        self, kind: Any, nodes: tuple[str, ...] | None = None, **details: Any
    ) -> "list[_Stream]":
        question = Question(os.urandom(8).hex(), kind, **details)
        pages = self._ask(question, nodes or self._others)
        if nodes is None:
            self._others = tuple(pages)
        return [_Stream(node, question.stream, page, self._ask) for node, page in pages.items()]

    def _ask(self, question: Question, nodes: tuple[str, ...] | None) -> dict[str, Page]:
        if nodes is not None and not (nodes := tuple(n for n in nodes if n not in self.unreached)):
            return {}
        try:
            replies = ask(self._folder, AskNodes(msgpack.encode(question), nodes))
            answers = {each.node: each.answer for each in replies if isinstance(each, NodeAnswer)}
        except (NotRunningError, NoAnswerError, RequestError):
            answers = dict.fromkeys(nodes or [OTHER_NODES])
        if silent := [node for node, answer in answers.items() if answer is None]:
            self.unreached += silent
            self._on_unreached(silent)
        return {node: msgpack.decode(each, type=Page) for node, each in answers.items() if each}


class _Stream:
    """One node's answer to one question."""

    def __init__(
        self,
        node: str,
        name: str,
        first: Page,
        ask_for: Callable[[Question, tuple[str, ...]], dict[str, Page]],
    ) -> None:
        self.node = node
        self._name, self._ask_for = name, ask_for
        self._first: Page | None = first

    def read(self) -> Iterator[bytes]:
        """All that it has for now."""
        page, self._first = self._first or self._next_page(), None
        while page:
            yield from page.items
            page = self._next_page() if page.has_more else None

    def _next_page(self) -> Page | None:
        return self._ask_for(Question(self._name), (self.node,)).get(self.node)


class _Reading(Generic[T]):
    """A function as a `Source`."""

    def __init__(self, read: Callable[[], Iterable[T]]) -> None:
        self._read = read

    def read(self) -> Iterable[T]:
        return self._read()


def _records(lines: Iterable[bytes]) -> Iterator[Record]:
    return filter(None, map(decode_line, lines))


def _written(record: Record) -> str:
    return record.ts


def _distinct(records: Iterable[R]) -> Iterator[R]:
    """After a restore of etcd, one record can stand in two logs."""
    for _, together in groupby(records, _written):
        yield from {encode_lines([record]): record for record in together}.values()
