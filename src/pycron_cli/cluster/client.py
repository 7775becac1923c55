"""Staying joined to etcd: sessions one after another, each with its watch and its keepalive."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from pycron_cli.cluster.errors import DuplicateNodeError, EtcdError
from pycron_cli.cluster.exchange import Exchange
from pycron_cli.cluster.gateway import Gateway
from pycron_cli.cluster.keyspace import FORMAT_VERSION, Member
from pycron_cli.cluster.ledger import ClusterLedger
from pycron_cli.cluster.session import LEASE, MOST_CLAIMS, Session, fence_span
from pycron_cli.model import notices
from pycron_cli.model.config import Cluster, Config
from pycron_cli.model.control import ClusterView, Node
from pycron_cli.model.faults import describe_fault
from pycron_cli.system.tasks import in_background, in_thread, wait_until

T = TypeVar("T")

_RETRY_AFTER = 0.3
_CLOCK_DRIFT = 1.0
_REQUESTS_AT_ONCE = 4
_SLOWEST_FAREWELL = 3.0


class EtcdClient:
    """Carries the ledger's claims to etcd and the answers back, through any endpoint that works."""

    def __init__(
        self,
        cluster: Cluster,
        node: str,
        identity: str,
        ledger: ClusterLedger,
        turn: Callable[[], None],
        note: Callable[[notices.Body], None],
        fence: Callable[[float], None],
        answer: Callable[[bytes], bytes | None],
    ) -> None:
        """`fence` is told until when, on the monotonic clock, this node's runs may go on.

        `answer` is for other nodes' questions.
        """
        self._fence = fence
        self.exchange = Exchange(node, self._post, answer)
        self.trouble: str | None = None
        self._cluster, self._node, self._identity = cluster, node, identity
        self._ledger, self._turn, self._note = ledger, turn, note
        self._incarnation = os.urandom(6).hex()
        self._session: Session | None = None
        self._first: Session | None = None
        self._has_joined = False
        self._endpoint = os.getpid()  # nodes start at different ones
        self._failures = self._senders = 0
        self._broken = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def is_idle(self) -> bool:
        """Whether nothing is left to be agreed, or nothing can be."""
        return bool(self._ledger.is_idle or self.trouble)

    def view(self) -> ClusterView:
        members = sorted(self._ledger.members.items()) if self._session else []
        nodes = tuple(Node(name, member.digest, member.skew) for name, member in members)
        return ClusterView(self._cluster.name, nodes, self.trouble)

    async def connect(self) -> None:
        """Before the scheduler starts, so that a duplicate name can stop it."""
        self._fence(time.monotonic() + fence_span(self._cluster.lost_after))
        try:
            self._first = await self._open()
        except DuplicateNodeError:
            raise
        except EtcdError as error:
            self._count_failure(error)

    def start(self) -> None:
        if self._first:
            self._begin(self._first)
        self._task = in_background(self._stay_joined())

    def configure(self, config: Config) -> None:
        self._ledger.config = config
        self._announce_changes()

    def rejoin(self) -> None:
        """After a clock step: no claim until this clock has been compared with etcd's again."""
        self._drop(self._session)

    def send_claims(self) -> None:
        while self._session and self._needs_more_than(self._senders):
            self._senders += 1
            in_background(self._send_all())

    async def leave(self, coming_back: bool) -> None:
        await wait_until(lambda: self.is_idle, _SLOWEST_FAREWELL)
        if self._task:
            self._task.cancel()
        session, self._session = self._session, None
        self._ledger.parted(time.time())
        if session and not coming_back:
            with suppress(EtcdError):
                await _call(session.leave)

    # Sessions.

    async def _stay_joined(self) -> None:
        while True:
            session = self._session
            try:
                if session:
                    await self._keep_alive(session)
                else:
                    tried_all = self._failures >= len(self._cluster.etcd)
                    await asyncio.sleep(_RETRY_AFTER if tried_all else 0)
                    self._begin(await self._open())
            except EtcdError as error:
                if session:
                    self._drop(session, error)
                else:
                    self._count_failure(error)

    async def _open(self) -> Session:
        cluster, digest = self._cluster, self._ledger.config.digest
        url = cluster.etcd[self._endpoint % len(cluster.etcd)]
        member = Member(FORMAT_VERSION, self._identity, self._incarnation, digest, 0)
        first, asked = not self._has_joined, time.monotonic()
        session = await _call(
            lambda: Session(Gateway(cluster, url), cluster.name, self._node, member, first)
        )
        self._fence(asked + fence_span(cluster.lost_after))
        return session

    def _begin(self, session: Session) -> None:
        self._session, self._has_joined = session, True
        self._broken.clear()
        snapshot, session.snapshot = session.snapshot, []
        self._report(session, partial(self._ledger.joined, snapshot))
        if session is self._session:
            if self.trouble:
                self.trouble = None
                self._note(notices.ClusterJoined())
            in_background(self._watch(session))

    async def _keep_alive(self, session: Session) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._broken.wait(), LEASE / 5)
            return
        asked = time.monotonic()
        await _call(session.keep_alive)
        self._fence(asked + fence_span(self._cluster.lost_after))
        self._ledger.tick()
        self._failures = 0
        self._announce_changes()

    def _announce_changes(self) -> None:
        """Join again if our jobfile or clock is no longer as the other nodes were told."""
        if session := self._session:
            drift = abs(session.member.skew - session.gateway.skew)
            if session.member.digest != self._ledger.config.digest or drift > _CLOCK_DRIFT:
                self._drop(session)

    async def _watch(self, session: Session) -> None:
        loop = asyncio.get_running_loop()

        def follow() -> None:
            for pairs in session.changes():
                for pair in filter(session.is_message, pairs):
                    loop.call_soon_threadsafe(self.exchange.receive, pair.value)
                if changes := [pair for pair in pairs if not session.is_message(pair)]:
                    watched = partial(self._ledger.watched, changes)
                    loop.call_soon_threadsafe(self._report, session, watched)

        try:
            await _call(follow)
        except EtcdError as error:
            self._drop(session, error)

    def _report(self, session: Session, to_ledger: Callable[[float], None]) -> None:
        if session is self._session:
            try:
                to_ledger(time.time())
            except EtcdError as error:
                self._drop(session, error)
            self._turn()

    def _drop(self, session: Session | None, error: EtcdError | None = None) -> None:
        """End the session, if it is still the current one. Another follows at once."""
        if session and session is self._session:
            self._session = None
            session.gateway.close()
            self._ledger.parted(time.time())
            self._broken.set()
            if error:
                self._count_failure(error)

    def _count_failure(self, error: EtcdError) -> None:
        """One endpoint failing is no trouble while another may answer."""
        self._ledger.parted(time.time())
        self._endpoint += 1
        self._failures += 1
        if self._failures >= len(self._cluster.etcd) + self._has_joined:
            if not self.trouble:
                self._note(notices.ClusterLost(error=str(error)))
            self.trouble = f"no cluster job can start here: {error}"

    async def _post(self, message: bytes) -> None:
        if not (session := self._session):
            raise EtcdError("this node is not joined")
        await _call(partial(session.post, message, os.urandom(8).hex()))

    # Claims.

    def _needs_more_than(self, senders: int) -> bool:
        """A short queue waits for requests under way, so a burst's starts go before its ends."""
        return senders < min(len(self._ledger.claims) / MOST_CLAIMS, _REQUESTS_AT_ONCE)

    async def _send_all(self) -> None:
        try:
            while self._needs_more_than(self._senders - 1) and (session := self._session):
                batch = self._ledger.claims.take_batch()
                try:
                    verdicts = await _call(partial(session.claim, [each.writes for each in batch]))
                except EtcdError as error:
                    self._drop(session, error)
                else:
                    self._report(session, partial(self._ledger.answered, batch, verdicts))
        finally:
            self._senders -= 1


async def _call(work: Callable[[], T]) -> T:
    """Whatever goes wrong, the cure is a new session."""
    try:
        return await in_thread(work)
    except EtcdError:
        raise
    except Exception as error:
        raise EtcdError(f"cannot call etcd: {describe_fault(error)}") from None
