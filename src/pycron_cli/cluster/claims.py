"""Claims that are waiting to be sent to etcd, and how they are batched."""

from collections import deque
from typing import NamedTuple

from pycron_cli.cluster.keyspace import Receipt
from pycron_cli.cluster.session import MOST_CLAIMS, MOST_KEYS_IN_A_CLAIM, Write
from pycron_cli.model.effects import Change

_MOST_BYTES = 500_000  # etcd refuses a request past 1.5 MB


class Proposal(NamedTuple):
    """A job's change as a write to its key. The receipt shows later whether it was committed."""

    change: Change
    receipt: Receipt
    write: Write


class Claim(NamedTuple):
    """Accepted or refused as a whole. Jobs that take places in one pool go together."""

    proposals: list[Proposal]
    writes: list[Write]
    pool: str | None = None


class ClaimQueue:
    """Claims in the order that they were made."""

    def __init__(self) -> None:
        self._queue: deque[Claim] = deque()
        self._open_pools: dict[str | None, Claim] = {}

    def __len__(self) -> int:
        return len(self._queue)

    def add(self, proposal: Proposal, pool_guard: Write | None) -> None:
        pool, guard = proposal.change.pool, [pool_guard] if pool_guard else []
        claim = self._open_pools.get(pool)
        if not claim or claim.writes[:1] != guard or len(claim.writes) == MOST_KEYS_IN_A_CLAIM:
            self._queue.append(claim := Claim([], guard, pool))
            if pool:
                self._open_pools[pool] = claim
        claim.proposals.append(proposal)
        claim.writes.append(proposal.write)

    def add_writes(self, writes: list[Write]) -> None:
        """Such as only tidy up, and change no job's state."""
        self._queue.append(Claim([], writes))

    def clear(self) -> None:
        self._queue.clear()
        self._open_pools.clear()

    def take_batch(self) -> list[Claim]:
        """As many as one request may hold."""
        batch: list[Claim] = []
        keys: set[bytes] = set()  # etcd refuses a request that writes a key twice
        size = 0
        while self._queue and len(batch) < MOST_CLAIMS and size < _MOST_BYTES:
            claim = self._queue[0]
            if any(write.key in keys for write in claim.writes):
                break
            batch.append(self._queue.popleft())
            keys.update(write.key for write in claim.writes)
            size += sum(len(write.value or b"") for write in claim.writes)
            if self._open_pools.get(claim.pool) is claim:
                del self._open_pools[claim.pool]
        return batch
