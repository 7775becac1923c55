"""The gateway's messages. It ignores unknown fields, so each request is spelt in one place only.

It omits false and zero, hence all the defaults. `bytes` travel as base64.
"""

from typing import Any

from msgspec import Struct, field

Operation = dict[str, Any]


class Pair(Struct, gc=False):
    """A key and its value."""

    key: bytes
    mod_revision: int = 0
    value: bytes = b""


class Header(Struct):
    """The revision at which etcd answered."""

    revision: int = 0


class Range(Struct):
    """A page of keys."""

    header: Header = field(default_factory=Header)
    kvs: list[Pair] = []
    more: bool = False


class Nested(Struct, gc=False):
    """The result of a transaction inside another."""

    succeeded: bool = False


class Response(Struct, gc=False):
    """The result of one operation."""

    response_txn: Nested = field(default_factory=Nested)


class Txn(Struct):
    """The result of a transaction."""

    header: Header = field(default_factory=Header)
    succeeded: bool = False
    responses: list[Response] = []


class Lease(Struct):
    """A lease, and how long it has left."""

    id: int = field(default=0, name="ID")
    seconds: int = field(default=0, name="TTL")  # a dead lease's keepalive has none


class KeepAlive(Struct):
    """The answer to a keepalive."""

    result: Lease


class Event(Struct, gc=False):
    """One change to a key."""

    kv: Pair  # with no value when it is a deletion


class Watched(Struct):
    """The changes of one revision or more."""

    canceled: bool = False  # as after a compaction, though the stream stays open
    events: list[Event] = []


class WatchLine(Struct):
    """A line of a watch's stream."""

    result: Watched | None = None


def unchanged(key: bytes, revision: int) -> Operation:
    """Revision 0 is a key that does not exist. A test is for equality by default."""
    return {"key": key, "target": "MOD", "mod_revision": str(revision)}


def put(key: bytes, value: bytes, lease: int = 0) -> Operation:
    return {"request_put": {"key": key, "value": value} | ({"lease": str(lease)} if lease else {})}


def delete(key: bytes) -> Operation:
    return {"request_delete_range": {"key": key}}


def txn(tests: list[Operation], then: list[Operation]) -> Operation:
    return {"compare": tests, "success": then}


def nested(transaction: Operation) -> Operation:
    return {"request_txn": transaction}


def under(prefix: bytes, start: bytes | None = None) -> Operation:
    return {"key": start or prefix, "range_end": prefix[:-1] + bytes([prefix[-1] + 1])}
