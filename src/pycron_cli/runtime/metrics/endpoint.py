"""A read-only HTTP server, on a loop of its own so that it can report on a stuck scheduler."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

_DEADLINE = 5.0  # to send a request, and again to take the answer
_LONGEST_REQUEST = 16384
_CLIENTS_AT_ONCE = 128


class Page(NamedTuple):
    """An answer to a GET."""

    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


class Endpoint:
    """Answers each connection's one request. Slow clients cannot keep others out."""

    def __init__(self, address: tuple[str, int], get: Callable[[str], Awaitable[Page]]) -> None:
        self._get = get
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self._listener = socket.create_server(address, family=family)
        self._clients: dict[asyncio.StreamWriter, None] = {}  # oldest first
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)  # such as running out of descriptors
        self._stopped = asyncio.Event()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._run()], daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()
        self._loop.close()

    async def _run(self) -> None:
        server = await asyncio.start_server(
            self._serve, sock=self._listener, limit=_LONGEST_REQUEST
        )
        await self._stopped.wait()
        server.close()
        for client in self._clients:
            client.transport.abort()
        await asyncio.sleep(0)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients[writer] = None
        if len(self._clients) > _CLIENTS_AT_ONCE:
            oldest = next(iter(self._clients))
            del self._clients[oldest]
            oldest.transport.abort()
        try:
            with suppress(OSError, ValueError):
                method, target = await asyncio.wait_for(_read_request(reader), _DEADLINE)
                if method in ("GET", "HEAD"):
                    page = await self._get(target.partition("?")[0])
                else:
                    page = Page(HTTPStatus.METHOD_NOT_ALLOWED, b"")
                writer.write(_head(page) + (b"" if method == "HEAD" else page.body))
                writer.close()
                await asyncio.wait_for(writer.wait_closed(), _DEADLINE)
        finally:
            self._clients.pop(writer, None)
            writer.transport.abort()


async def _read_request(reader: asyncio.StreamReader) -> tuple[str, str]:
    method, target, *_ = (await reader.readline()).decode("latin-1").split()
    while (await reader.readline()).strip():
        pass
    return method, target


def _head(page: Page) -> bytes:
    return (
        f"HTTP/1.0 {page.status.value} {page.status.phrase}\r\n"
        f"Content-Type: {page.content_type}\r\nContent-Length: {len(page.body)}\r\n\r\n"
    ).encode()
