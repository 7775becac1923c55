"""This node's copy of the cluster's keys, and the claims that would change them."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from pycron_cli.cluster.errors import EtcdError
from pycron_cli.cluster.keyspace import (
    FORMAT_VERSION,
    RECEIPT_KEPT,
    Keyspace,
    Kind,
    Member,
    Receipt,
    SharedJob,
    decode_job,
    decode_member,
)
from pycron_cli.cluster.session import Write
from pycron_cli.cluster.wire import Pair
from pycron_cli.model.schedules import Likeness
from pycron_cli.model.state import JobState

_encode = msgspec.json.Encoder().encode


class Mirror:
    """The keys as the snapshot, the watch and our own accepted claims have shown them."""

    def __init__(self, cluster_name: str, node: str) -> None:
        self.members: dict[str, Member] = {}
        self.aliases: dict[str, str] = {}  # by job, the other name that its key has
        self._keyspace = Keyspace(cluster_name)
        self.node = node
        self._pairs: dict[bytes, Pair] = {}

    def reset(self, snapshot: Iterable[Pair]) -> None:
        self._pairs, self.members = {}, {}
        self.follow(snapshot)

    def follow(self, pairs: Iterable[Pair]) -> list[str]:
        """Take in what the watch reported. Returns the names of the job keys that are newer."""
        jobs = []
        for pair in pairs:
            kind, name = self._keyspace.split(pair.key)
            if kind == "nodes" and pair.value:
                self.members[name] = decode_member(pair.value)
            elif kind == "nodes":
                self.members.pop(name, None)
            elif kind != "messages" and self._store(pair) and kind == "jobs":
                jobs.append(name)
        return jobs

    def accepted(self, writes: Iterable[Write], revision: int) -> None:
        """Our own claim, which is known before the watch reports it."""
        for write in writes:
            self._store(Pair(write.key, revision, write.value or b""))

    def is_outdated(self, write: Write) -> bool:
        return self._revision(write.key) != write.revision

    def job(self, name: str) -> SharedJob | None:
        return self._value(self.aliases.get(name, name))

    def writers(self) -> set[str]:
        """The nodes that have lately changed a job, whether or not they are still there."""
        nodes: set[str] = set()
        for key in self.job_keys():
            with suppress(EtcdError):
                nodes.update(shared.receipts if (shared := self._value(key)) else ())
        return nodes

    def job_keys(self) -> list[str]:
        named = (
            self._keyspace.split(key) for key, pair in self._pairs.copy().items() if pair.value
        )
        return [name for kind, name in named if kind == "jobs"]

    def likeness(self, key: str) -> Likeness | None:
        """None unless that key holds a job that is switched on."""
        with suppress(EtcdError):
            if (shared := self._value(key)) and shared.state.schedule_key:
                return shared.state.schedule_key, shared.command
        return None

    def names_of(self, keys: Iterable[str]) -> list[str]:
        names = {key: name for name, key in self.aliases.items()}
        return [names.get(key, key) for key in dict.fromkeys(keys)]

    def own_receipt(self, name: str) -> Receipt | None:
        shared = self.job(name)
        return shared.receipts.get(self.node) if shared else None

    def write_job(
        self, name: str, state: JobState, command: int, receipt: Receipt, before: SharedJob | None
    ) -> Write:
        receipts = {
            node: kept
            for node, kept in (before.receipts.items() if before else ())
            if node in self.members or kept.at > receipt.at - RECEIPT_KEPT
        }
        if last := receipts.get(self.node):  # it must rise, whatever the clock does
            receipt = replace(receipt, at=max(receipt.at, round(last.at + 0.001, 3)))
        value = _encode(SharedJob(FORMAT_VERSION, state, receipts | {self.node: receipt}, command))
        return self._write("jobs", self.aliases.get(name, name), value)

    def move_job(self, name: str) -> list[Write]:
        """From its alias to its own name."""
        old = self._write("jobs", self.aliases[name], None)
        return [old, self._write("jobs", name, self._pairs[old.key].value)]

    def write_pool(self, name: str) -> Write:
        """Whoever takes a place rewrites the pool's key, so two cannot both count it as free."""
        return self._write("pools", name, _encode({"v": FORMAT_VERSION}))

    def leftovers(
        self, jobs: Container[str], pools: Container[str], cutoff: float
    ) -> Iterator[Write]:
        """Deletions of what the jobfile no longer has."""
        for key, pair in self._pairs.items():
            kind, name = self._keyspace.split(key)
            if kind == "jobs" and name not in jobs:
                yield from self.leftover_job(name, cutoff)
            elif pair.value and kind == "pools" and name not in pools:
                yield Write(key, pair.mod_revision, None)

    def leftover_job(self, name: str, cutoff: float) -> Iterator[Write]:
        """A job that no node has seen removed may belong to one that is down, so it waits."""
        try:
            shared = self.job(name)
        except EtcdError:  # what we cannot read is not ours to delete
            return
        if shared and name not in self.aliases.values():
            state = shared.state
            if not state.runs and (not state.schedule_key or state.cursor < cutoff):
                yield self._write("jobs", name, None)

    def _value(self, key: str) -> SharedJob | None:
        pair = self._pairs.get(self._keyspace.key("jobs", key))
        return decode_job(key, pair.value) if pair and pair.value else None

    def _write(self, kind: Kind, name: str, value: bytes | None) -> Write:
        key = self._keyspace.key(kind, name)
        return Write(key, self._revision(key), value)

    def _revision(self, key: bytes) -> int:
        pair = self._pairs.get(key)
        return pair.mod_revision if pair and pair.value else 0

    def _store(self, pair: Pair) -> bool:
        known = self._pairs.get(pair.key)
        is_news = not known or known.mod_revision < pair.mod_revision
        if is_news:
            self._pairs[pair.key] = pair
        return is_news
