"""The scheduler's end of the control socket."""

import asyncio
import os
import select
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress

import msgspec

from pycron_cli.model.control import NOT_UNDERSTOOD, Done, Failure, Reply, Request
from pycron_cli.runtime.control.client import PATIENCE, RequestError
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.files import at_address
from pycron_cli.system.tasks import in_background, wait_until, yield_to_loop

Handler = Callable[[Request], AsyncIterator[Sequence[Reply]]]

_LONGEST_REQUEST = 1 << 20
_SLOWEST_READER = 30.0
_LAST_REPLIES = 0.5  # how long a stop waits for them
_decoder = msgspec.json.Decoder(Request)
_encoder = msgspec.json.Encoder()


class ControlServer:
    """Reads one request from each connection, and writes its replies."""

    def __init__(self, folder: StateFolder, answer: Handler) -> None:
        self._path = folder.socket
        self._answer = answer
        self._server: asyncio.Server | None = None
        self._conversations = 0

    async def bind(self) -> None:
        if self._server:
            self._server.close()
        self.unlink()
        listener = socket.socket(socket.AF_UNIX)
        at_address(listener.bind, self._path)
        os.chmod(self._path, 0o600)  # nobody can connect before `serve`
        self._server = await asyncio.start_unix_server(
            self._serve, sock=listener, limit=_LONGEST_REQUEST, start_serving=False
        )

    async def serve(self) -> None:
        if self._server:
            await self._server.start_serving()

    async def let_replies_out(self) -> None:
        await wait_until(lambda: not self._conversations, _LAST_REPLIES)

    def unlink(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._conversations += 1
        pulse = in_background(_pulse(writer))
        try:
            with suppress(ConnectionError, TimeoutError):
                request = await _read_request(reader)
                # Someone who gave up on a frozen scheduler was told that nothing was done.
                if not _has_hung_up(writer):
                    await self._converse(request, writer)
        finally:
            self._conversations -= 1
            pulse.cancel()
            writer.close()

    async def _converse(self, request: Request | None, writer: asyncio.StreamWriter) -> None:
        last: Reply = Done()
        try:
            if request is None:
                raise RequestError(Failure("usage", NOT_UNDERSTOOD))
            async for replies in self._answer(request):
                if not writer.is_closing():
                    writer.write(_encoder.encode_lines(replies))
                    await _drain(writer)
                await yield_to_loop()
        except RequestError as error:
            last = error.failure
        if not writer.is_closing():
            writer.write(_encoder.encode_lines([last]))
            await _drain(writer)


async def _drain(writer: asyncio.StreamWriter) -> None:
    """A client that has gone or does not read must not stop a change half way."""
    try:
        await asyncio.wait_for(writer.drain(), _SLOWEST_READER)
    except (ConnectionError, TimeoutError):
        writer.transport.abort()


async def _read_request(reader: asyncio.StreamReader) -> Request | None:
    try:
        request: Request = _decoder.decode(await asyncio.wait_for(reader.readline(), PATIENCE))
    except (ValueError, RecursionError):
        return None
    return request


def _has_hung_up(writer: asyncio.StreamWriter) -> bool:
    if writer.is_closing():
        return True
    poller = select.poll()
    poller.register(writer.get_extra_info("socket"), select.POLLHUP)
    return bool(poller.poll(0))


async def _pulse(writer: asyncio.StreamWriter) -> None:
    while not writer.is_closing():
        await asyncio.sleep(1)
        if not writer.is_closing():
            writer.write(b"\n")
