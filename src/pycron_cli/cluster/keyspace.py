"""What pycron keeps in etcd: one key for each job, pool and live node, under `/pycron/NAME/`."""

from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec import Struct

from pycron_cli.cluster.errors import EtcdError
from pycron_cli.model.state import JobState

FORMAT_VERSION = 1
RECEIPT_KEPT = 7 * 86400.0  # for a node that has gone

Kind = Literal["jobs", "pools", "nodes", "messages"]


class Receipt(Struct, frozen=True, omit_defaults=True, gc=False):
    """A node's last change to a job. Other nodes keep it, so a lost reply can be made up for."""

    token: str
    at: float
    lines: str = ""  # the records and alerts that the node owed once the change was accepted
    earlier: tuple[tuple[str, str], ...] = ()  # the tokens and lines that its disk may yet lose
    # Just after a restore, when the last was that its node heard of. It may have made one since.
    follows: float | None = None


class SharedJob(Struct, gc=False):
    """The value of a job's key."""

    v: int
    state: JobState
    receipts: dict[str, Receipt] = {}
    command: int = 0  # a checksum, by which a node knows the job under another name


class Member(Struct, frozen=True):
    """The value of a node's key. It is held by a lease, so it goes when its node does."""

    v: int
    identity: str  # of its state folder: a restart may take the name over, and nobody else
    incarnation: str
    digest: str
    skew: float


class Keyspace:
    """Spells one cluster's keys."""

    def __init__(self, cluster_name: str) -> None:
        self.prefix = f"/pycron/{quote(cluster_name, safe='')}/".encode()

    def key(self, kind: Kind, name: str) -> bytes:
        return self.prefix + f"{kind}/{name}".encode()

    def split(self, key: bytes) -> tuple[str, str]:
        kind, _, name = key.removeprefix(self.prefix).decode(errors="replace").partition("/")
        return kind, name


_job_decoder = msgspec.json.Decoder(SharedJob)


def decode_job(name: str, value: bytes) -> SharedJob:
    try:
        shared = _job_decoder.decode(value)
    except ValueError:
        raise EtcdError(f"etcd's value for {name} is damaged; delete its key") from None
    if shared.v > FORMAT_VERSION:
        raise EtcdError(f"a newer pycron wrote etcd's value for {name}; upgrade this node")
    return shared


def decode_member(value: bytes) -> Member:
    try:
        return msgspec.json.decode(value, type=Member)
    except ValueError:
        return Member(FORMAT_VERSION, "", "", "unreadable", 0)
