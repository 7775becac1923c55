"""A webhook on loopback, which counts the alerts that reach it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.alerts += alert["count"] if alert["alert"] == "digest" else 1
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiver():
    """Its `notifier` is the table that a jobfile needs in order to notify `hook`."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.alerts = 0
        server.notifier = f'[notifiers.hook]\nwebhook = "http://127.0.0.1:{server.server_port}"\n'
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
