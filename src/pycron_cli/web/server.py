"""The listening socket, and uvicorn on it."""

import socket
import ssl
import threading
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.web.access import Access

_GRACE = 10  # seconds for the requests in hand, one of which may wait for a frozen scheduler


class Server(uvicorn.Server):
    """Serves until a signal, which also ends the streams of output."""

    def __init__(self, app: ASGIApp, tls: ssl.SSLContext | None, stopping: threading.Event) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,  # it would hold the token
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE,
        )
        config.load()
        config.ssl = tls
        super().__init__(config)
        self._stopping = stopping

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._stopping.set()
        self.should_exit = True


def open_socket(access: Access, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(access.host, port, type=socket.SOCK_STREAM)[0]
        access.check_exposure(str(address[0]))
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        fix = "choose another address with --listen, where port 0 picks a free one"
        raise InvalidValueError(f"cannot listen on {access.host}:{port}: {cause}", fix) from None
    # asyncio sets this only on sockets of its own making. Without it, an answer can lag 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def tls_context(cert: str, key: str) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert, key, password="")
    except OSError as error:
        cause = "they are not a pair" if isinstance(error, ssl.SSLError) else error.strerror
        fix = "give a certificate and its key as PEM files, with no password"
        raise InvalidValueError(f"cannot use {cert} and {key}: {cause}", fix) from None
    return context
