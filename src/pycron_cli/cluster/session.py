"""One spell of a node's membership, through one endpoint. It speaks only through an `Endpoint`.

Every claim also tests that this node's key is as the session wrote it. So joining again fences
off whatever an earlier session sent and never heard back about: by then it has happened, and the
snapshot shows it, or it never will.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol, TypeVar

import msgspec

from pycron_cli.cluster import wire
from pycron_cli.cluster.errors import DuplicateNodeError, EtcdError
from pycron_cli.cluster.keyspace import Keyspace, Member, decode_member

T = TypeVar("T")

LEASE = 10
# A claim made by a clock far ahead would block its job until that time came.
MOST_SKEW = 2.0
# etcd allows 128 operations, counting those of the transaction inside.
MOST_CLAIMS, MOST_KEYS_IN_A_CLAIM = 100, 25

_PAGE = 1000
_SLOWEST_PAGE = 10.0


def fence_span(lost_after: float) -> float:
    """How long after its last keepalive a node ends the runs that others may then take over.

    They wait for the lease and `lost_after`, which leaves half a lease for the runs to end in.
    """
    return lost_after + LEASE / 2


class Endpoint(Protocol):
    """One member of etcd. Calls block, and fail with `EtcdError`."""

    name: str
    skew: float

    def call(self, path: str, request: object, answer: type[T], timeout: float = ...) -> T: ...
    def stream(self, path: str, request: object, answer: type[T]) -> Iterator[T]: ...
    def log_in(self) -> None: ...
    def close(self) -> None: ...


class Write(NamedTuple):
    """A change to one key, if nobody else has changed it."""

    key: bytes
    revision: int  # that the key must still have
    value: bytes | None  # None deletes it


class Verdicts(NamedTuple):
    """etcd's answer to a batch of claims."""

    accepted: list[bool]
    revision: int  # that the accepted claims' keys now have


class Session:
    """A node that has joined: its lease, its key, and a snapshot from that moment."""

    def __init__(
        self, gateway: Endpoint, cluster: str, node: str, member: Member, first: bool
    ) -> None:
        """`first` lets it take over the name from an earlier scheduler of the same state folder."""
        self.gateway = gateway
        self._keyspace = Keyspace(cluster)
        self._key = self._keyspace.key("nodes", node)
        try:
            gateway.log_in()
            self._lease = gateway.call("lease/grant", {"TTL": LEASE}, wire.Lease).id
            self._check_clock()
            self.member = msgspec.structs.replace(member, skew=round(gateway.skew, 1))
            self._joined_at = self._register(node, first)
            self.snapshot = self._read_everything()
        except EtcdError:
            gateway.close()
            raise

    def claim(self, claims: list[list[Write]]) -> Verdicts:
        """One round trip, in which each claim succeeds or fails by itself."""
        fence = wire.unchanged(self._key, self._joined_at)
        request = wire.txn([fence], list(map(_compare_and_write, claims)))
        answer = self.gateway.call("kv/txn", request, wire.Txn)
        if not answer.succeeded:
            raise EtcdError("this node's lease ran out")
        accepted = [each.response_txn.succeeded for each in answer.responses]
        return Verdicts(accepted, answer.header.revision)

    def changes(self) -> Iterator[list[wire.Pair]]:
        """All that is written after the snapshot, in order."""
        request = wire.under(self._keyspace.prefix) | {"start_revision": str(self._joined_at + 1)}
        for line in self.gateway.stream("watch", {"create_request": request}, wire.WatchLine):
            if line.result is None or line.result.canceled:
                raise EtcdError(f"etcd at {self.gateway.name} ended the watch")
            yield [event.kv for event in line.result.events]

    def post(self, message: bytes, name: str) -> None:
        """For the watches alone. Should this node die in between, the lease deletes it."""
        key = self._keyspace.key("messages", name)
        for operation in (wire.put(key, message, self._lease), wire.delete(key)):
            self.gateway.call("kv/txn", wire.txn([], [operation]), wire.Txn)

    def is_message(self, pair: wire.Pair) -> bool:
        return pair.key.startswith(self._keyspace.key("messages", ""))

    def keep_alive(self) -> None:
        answer = self.gateway.call("lease/keepalive", {"ID": str(self._lease)}, wire.KeepAlive)
        if not answer.result.seconds:
            raise EtcdError("this node's lease ran out")
        self._check_clock()

    def leave(self) -> None:
        self.gateway.call("lease/revoke", {"ID": str(self._lease)}, wire.Header)

    def _check_clock(self) -> None:
        if (skew := self.gateway.skew) > MOST_SKEW:
            raise EtcdError(f"this node's clock is about {skew:.0f}s ahead of etcd's; set it right")

    def _register(self, node: str, first: bool) -> int:
        found = self.gateway.call("kv/range", {"key": self._key}, wire.Range).kvs
        if found:
            holder = decode_member(found[0].value)
            successor = first and holder.identity == self.member.identity
            if not (successor or holder.incarnation == self.member.incarnation):
                fix = f"set node or PYCRON_NODE, or if that one has just died, wait {LEASE}s"
                raise DuplicateNodeError(f'a live node is already named "{node}"; {fix}', "node")
        test = wire.unchanged(self._key, found[0].mod_revision if found else 0)
        write = wire.put(self._key, msgspec.json.encode(self.member), self._lease)
        answer = self.gateway.call("kv/txn", wire.txn([test], [write]), wire.Txn)
        if not answer.succeeded:
            raise EtcdError("this node's key changed as it was joining")
        return answer.header.revision

    def _read_everything(self) -> list[wire.Pair]:
        pairs: list[wire.Pair] = []
        while True:
            request = wire.under(self._keyspace.prefix, pairs[-1].key + b"\0" if pairs else None)
            request |= {"revision": str(self._joined_at), "limit": _PAGE}
            page = self.gateway.call("kv/range", request, wire.Range, _SLOWEST_PAGE)
            pairs += page.kvs
            if not page.more:
                return pairs


def _compare_and_write(claim: list[Write]) -> wire.Operation:
    tests = [wire.unchanged(write.key, write.revision) for write in claim]
    writes = [
        wire.delete(key) if value is None else wire.put(key, value) for key, _, value in claim
    ]
    return wire.nested(wire.txn(tests, writes))
