"""Questions from one node to others, and their answers, which pass through etcd.

Each is a key that is written and at once deleted, so that only the watches see it. etcd keeps old
revisions until it compacts, so an answer is sealed with a key that the asker holds for a moment.
"""

import asyncio
import os
import zlib
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from msgspec import Struct, msgpack
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox

from pycron_cli.cluster.errors import EtcdError
from pycron_cli.system.tasks import in_background, in_thread

PATIENCE = 2.0


class _Envelope(Struct, frozen=True, omit_defaults=True):
    """A question, which has a key to seal the answer with, or else an answer."""

    id: str
    sender: str
    to: tuple[str, ...]
    content: bytes
    key: bytes | None = None


class Exchange:
    """Asks other nodes, and answers them."""

    def __init__(
        self,
        node: str,
        post: Callable[[bytes], Awaitable[None]],
        answer: Callable[[bytes], bytes | None],
    ) -> None:
        """`answer` blocks, so it is called in a thread."""
        self._node, self._post, self._answer = node, post, answer
        self._asking: dict[str, asyncio.Queue[_Envelope]] = {}

    async def ask(self, nodes: Collection[str], question: bytes) -> dict[str, bytes]:
        """The answers of those that gave one in time."""
        secret, answers = PrivateKey.generate(), dict[str, bytes]()
        envelope = _Envelope(
            os.urandom(8).hex(), self._node, tuple(nodes), question, bytes(secret.public_key)
        )
        inbox = self._asking[envelope.id] = asyncio.Queue()
        try:
            with suppress(TimeoutError, EtcdError):
                async with asyncio.timeout(PATIENCE):
                    await self._post(msgpack.encode(envelope))
                    while len(answers) < len(nodes):
                        reply = await inbox.get()
                        with suppress(CryptoError, zlib.error):
                            answers[reply.sender] = zlib.decompress(
                                SealedBox(secret).decrypt(reply.content)
                            )
        finally:
            del self._asking[envelope.id]
        return answers

    def receive(self, message: bytes) -> None:
        try:
            envelope = msgpack.decode(message, type=_Envelope)
        except ValueError:
            return
        if self._node in envelope.to and envelope.key:
            in_background(self._reply(envelope, envelope.key))
        elif self._node in envelope.to and (inbox := self._asking.get(envelope.id)):
            inbox.put_nowait(envelope)

    async def _reply(self, question: _Envelope, key: bytes) -> None:
        def sealed_answer() -> bytes | None:
            answer = self._answer(question.content)
            return answer and SealedBox(PublicKey(key)).encrypt(zlib.compress(answer, 1))

        with suppress(EtcdError, CryptoError, OSError):  # the asker names this node as silent
            if sealed := await in_thread(sealed_answer):
                await self._post(
                    msgpack.encode(_Envelope(question.id, self._node, (question.sender,), sealed))
                )
