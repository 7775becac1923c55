"""The scheduler's end of the control socket."""

import asyncio
import os
import select
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress

import msgspec

from pycron_cli.model.control import Done, Failure, Reply, Request
from pycron_cli.runtime.client import PATIENCE, RequestError, at_address
from pycron_cli.runtime.tasks import breathe, in_background
from pycron_cli.store.folder import StateFolder

Answer = Callable[[Request], AsyncIterator[Sequence[Reply]]]

_LONGEST_REQUEST = 1 << 20
_decoder = msgspec.json.Decoder(Request)
_encoder = msgspec.json.Encoder()


class ControlServer:
    def __init__(self, folder: StateFolder, answer: Answer) -> None:
        self._path = folder.socket
        self._answer = answer
        self._server: asyncio.Server | None = None
        self._conversations = 0

    async def listen(self) -> None:
        if self._server:
            self._server.close()
        self.unlink()
        listener = socket.socket(socket.AF_UNIX)
        at_address(listener.bind, self._path)
        os.chmod(self._path, 0o600)  # nobody can connect before `listen`
        self._server = await asyncio.start_unix_server(
            self._serve, sock=listener, limit=_LONGEST_REQUEST
        )

    async def let_replies_out(self) -> None:
        for _ in range(50):
            if self._conversations:
                await asyncio.sleep(0.01)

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
                raise RequestError(Failure("usage", "the scheduler did not understand the request"))
            async for replies in self._answer(request):
                if not writer.is_closing():
                    writer.write(_encoder.encode_lines(replies))
                    with suppress(ConnectionError):  # a change must not stop half way
                        await writer.drain()
                await breathe()
        except RequestError as error:
            last = error.failure
        writer.write(_encoder.encode_lines([last]))
        await writer.drain()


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
        writer.write(b"\n")
