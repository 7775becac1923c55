"""Staying joined to etcd: sessions one after another, each with its watch and its keepalive."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

from pycron_cli.cluster.gateway import EtcdError
from pycron_cli.cluster.keyspace import FORMAT_VERSION, Member
from pycron_cli.cluster.session import LEASE, DuplicateNodeError, Session
from pycron_cli.cluster.wire import Pair
from pycron_cli.model.config import Cluster
from pycron_cli.runtime.tasks import in_background, in_thread
from pycron_cli.store.folder import StoreError

_RETRY_AFTER = 0.3
_CLOCK_DRIFT = 1.0


class Listener(Protocol):
    def joined(self, snapshot: list[Pair]) -> None: ...
    def watched(self, pairs: list[Pair]) -> None: ...
    def parted(self) -> None: ...
    def troubled(self, trouble: str | None) -> None: ...


class Link:
    def __init__(
        self,
        cluster: Cluster,
        node: str,
        identity: str,
        digest: Callable[[], str],
        listener: Listener,
    ) -> None:
        self.session: Session | None = None
        self._cluster, self._node, self._identity = cluster, node, identity
        self._digest = digest
        self._listener = listener
        self._incarnation = os.urandom(6).hex()
        self._has_joined = False
        self._turn = os.getpid()  # nodes start at different endpoints
        self._failures = 0
        self._broken = asyncio.Event()
        self._first: Session | None = None
        self._task: asyncio.Task[None] | None = None

    async def try_first(self) -> None:
        """Before the scheduler starts, so that a duplicate name can stop it."""
        try:
            self._first = await self._open()
        except DuplicateNodeError as error:
            raise StoreError(str(error)) from None
        except EtcdError as error:
            self._count_failure(error)

    def start(self) -> None:
        if self._first:
            self._begin(self._first)
        self._task = in_background(self._stay_joined())

    def drop(self, session: Session | None, error: EtcdError | None = None) -> None:
        """End the session, if it is still the current one. Another follows at once."""
        if session and session is self.session:
            self.session = None
            session.gateway.close()
            self._listener.parted()
            self._broken.set()
            if error:
                self._count_failure(error)

    def announce_changes(self) -> None:
        """Join again if our jobfile or clock is no longer as the other nodes were told."""
        if session := self.session:
            drift = abs(session.member.skew - session.gateway.skew)
            if session.member.digest != self._digest() or drift > _CLOCK_DRIFT:
                self.drop(session)

    async def leave(self, coming_back: bool) -> None:
        if self._task:
            self._task.cancel()
        session = self.session
        self.drop(session)
        if session and not coming_back:
            with suppress(EtcdError):
                await in_thread(session.leave)

    async def _open(self) -> Session:
        url = self._cluster.etcd[self._turn % len(self._cluster.etcd)]
        member = Member(FORMAT_VERSION, self._identity, self._incarnation, self._digest(), 0)
        return await in_thread(
            partial(Session, self._cluster, url, self._node, member, not self._has_joined)
        )

    async def _stay_joined(self) -> None:
        while True:
            try:
                if session := self.session:
                    await self._tend(session)
                else:
                    await asyncio.sleep(
                        _RETRY_AFTER if self._failures >= len(self._cluster.etcd) else 0
                    )
                    self._begin(await self._open())
            except EtcdError as error:
                if session:
                    self.drop(session, error)
                else:
                    self._count_failure(error)

    def _begin(self, session: Session) -> None:
        self.session, self._has_joined = session, True
        self._broken.clear()
        snapshot, session.snapshot = session.snapshot, []
        if self._deliver(session, self._listener.joined, snapshot):
            self._listener.troubled(None)
            in_thread(partial(self._watch, session, asyncio.get_running_loop()))

    async def _tend(self, session: Session) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._broken.wait(), LEASE / 5)
            return
        await in_thread(session.keep_alive)
        self._failures = 0
        self.announce_changes()

    def _watch(self, session: Session, loop: asyncio.AbstractEventLoop) -> None:
        try:
            for pairs in session.changes():
                loop.call_soon_threadsafe(self._deliver, session, self._listener.watched, pairs)
        except EtcdError as error:
            loop.call_soon_threadsafe(self.drop, session, error)

    def _deliver(
        self, session: Session, to: Callable[[list[Pair]], None], pairs: list[Pair]
    ) -> bool:
        if session is self.session:
            try:
                to(pairs)
            except EtcdError as error:
                self.drop(session, error)
        return session is self.session

    def _count_failure(self, error: EtcdError) -> None:
        """One endpoint failing is no trouble while another may answer."""
        self._turn += 1
        self._failures += 1
        if self._failures >= len(self._cluster.etcd) + self._has_joined:
            self._listener.troubled(str(error))
