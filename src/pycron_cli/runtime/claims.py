"""Claims on their way to etcd: batched, sent, and answered."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from pycron_cli.cluster.gateway import TIMEOUT, EtcdError
from pycron_cli.cluster.mirror import Mirror
from pycron_cli.cluster.session import MOST_CLAIMS, MOST_KEYS_IN_A_CLAIM, Session, Write
from pycron_cli.engine.effects import Change
from pycron_cli.runtime.link import Link
from pycron_cli.runtime.tasks import in_background, in_thread

_REQUESTS_AT_ONCE = 4
_MOST_BYTES = 500_000  # etcd refuses a request past 1.5 MB


class Proposal(NamedTuple):
    change: Change
    token: str
    write: Write


class _Claim(NamedTuple):
    """Accepted or refused as a whole. Jobs that take places in one pool go together."""

    proposals: list[Proposal]
    writes: list[Write]
    pool: str | None = None


class Claims:
    def __init__(
        self,
        link: Link,
        mirror: Mirror,
        resolve: Callable[[Proposal, bool], None],
        turn: Callable[[], None],
    ) -> None:
        self._link = link
        self._mirror = mirror
        self._resolve = resolve
        self._turn = turn
        self._queue: deque[_Claim] = deque()
        self._open_pools: dict[str, _Claim] = {}
        self._beaten: list[_Claim] = []  # until the watch shows what beat them
        self._senders = 0

    def submit(self, proposal: Proposal) -> None:
        pool = proposal.change.pool
        guard = [self._mirror.write_pool(pool)] if pool else []
        claim = self._open_pools.get(pool or "")
        if not claim or claim.writes[:1] != guard or len(claim.writes) == MOST_KEYS_IN_A_CLAIM:
            claim = _Claim([], guard, pool)
            self._enqueue(claim)
            if pool:
                self._open_pools[pool] = claim
        claim.proposals.append(proposal)
        claim.writes.append(proposal.write)

    def discard(self, deletions: Iterable[Write]) -> None:
        for deletion in deletions:
            self._enqueue(_Claim([], [deletion]))

    def clear(self) -> None:
        """A new session's snapshot answers for everything that was under way."""
        self._queue.clear()
        self._open_pools.clear()
        self._beaten.clear()

    def catch_up(self) -> None:
        beaten, self._beaten = self._beaten, []
        for claim in beaten:
            if any(map(self._mirror.is_outdated, claim.writes)):
                for proposal in claim.proposals:
                    self._resolve(proposal, False)
            else:
                self._beaten.append(claim)

    def _enqueue(self, claim: _Claim) -> None:
        self._queue.append(claim)
        if self._needs_more_than(self._senders):
            self._senders += 1
            in_background(self._send_all())

    def _needs_more_than(self, senders: int) -> bool:
        """A short queue waits for requests under way, so a burst's starts go before its ends."""
        return senders < min(len(self._queue) / MOST_CLAIMS, _REQUESTS_AT_ONCE)

    async def _send_all(self) -> None:
        while self._needs_more_than(self._senders - 1) and (session := self._link.session):
            try:
                await self._send(session, self._next_batch())
            except EtcdError as error:
                self._link.drop(session, error)
        self._senders -= 1

    def _next_batch(self) -> list[_Claim]:
        batch: list[_Claim] = []
        keys: set[bytes] = set()  # etcd refuses a request that writes a key twice
        size = 0
        while self._queue and len(batch) < MOST_CLAIMS and size < _MOST_BYTES:
            claim = self._queue[0]
            if any(write.key in keys for write in claim.writes):
                break
            batch.append(self._queue.popleft())
            keys.update(write.key for write in claim.writes)
            size += sum(len(write.value or b"") for write in claim.writes)
            if self._open_pools.get(claim.pool or "") is claim:
                del self._open_pools[claim.pool or ""]
        return batch

    async def _send(self, session: Session, batch: list[_Claim]) -> None:
        verdicts = await in_thread(partial(session.claim, [claim.writes for claim in batch]))
        if session is not self._link.session:
            return
        for claim, accepted in zip(batch, verdicts.accepted, strict=True):
            if accepted:
                self._mirror.accepted(claim.writes, verdicts.revision)
                for proposal in claim.proposals:
                    self._resolve(proposal, True)
            else:
                self._beaten.append(claim)
        self.catch_up()
        if self._beaten:
            awaited = {id(claim): claim for claim in self._beaten}
            asyncio.get_running_loop().call_later(2 * TIMEOUT, self._check_watch, session, awaited)
        self._turn()

    def _check_watch(self, session: Session, awaited: dict[int, _Claim]) -> None:
        if any(id(claim) in awaited for claim in self._beaten):
            silence = EtcdError(f"the watch on {session.gateway.name} has gone silent")
            self._link.drop(session, silence)
