"""`/metrics` and `/healthz`, served from threads so that they can report on a stuck loop."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

_CLIENTS_AT_ONCE = 16


class Endpoint:
    def __init__(
        self,
        address: tuple[str, int],
        metrics: Callable[[], str],
        problems: Callable[[], list[str]],
    ) -> None:
        self.metrics = metrics
        self.problems = problems
        family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self._listener = socket.create_server(address, family=family)
        self._places = threading.Semaphore(_CLIENTS_AT_ONCE)
        threading.Thread(target=self._accept, daemon=True).start()

    def stop(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        """socketserver's loop would wake twice a second, and start threads without limit."""
        while self._listener.fileno() >= 0 and self._places.acquire():
            try:
                threading.Thread(
                    target=self._serve, args=self._listener.accept(), daemon=True
                ).start()
            except (OSError, RuntimeError):
                self._places.release()
                time.sleep(0.1)

    def _serve(self, connection: socket.socket, peer: Any) -> None:
        try:
            with suppress(OSError), connection:
                _Handler(connection, peer, self)  # type: ignore[arg-type]
        finally:
            self._places.release()


class _Handler(BaseHTTPRequestHandler):
    timeout = 5
    server: Any

    def do_GET(self) -> None:
        path, status, content_type = self.path.partition("?")[0], 200, "text/plain; charset=utf-8"
        if path == "/metrics":
            text, content_type = self.server.metrics(), "text/plain; version=0.0.4; charset=utf-8"
        elif path == "/healthz":
            problems = self.server.problems()
            text, status = "\n".join(problems or ["ok"]) + "\n", 503 if problems else 200
        else:
            text, status = "try /metrics or /healthz\n", 404
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        """A scrape is not news."""
