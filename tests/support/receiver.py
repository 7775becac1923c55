"""A webhook's other end, on loopback."""

import json
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.statuses, self.delay = [], [], 0
        self.times = []
        self.answer = lambda path, body, headers: (200, {}, "ok")  # once `statuses` is used up
        self.address = f"127.0.0.1:{self.server_port}"

    @property
    def alerts(self):
        return [body["alert"] for _, body, _ in self.requests]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        body = json.loads(body) if self.headers["Content-Type"] == "application/json" else body
        time.sleep(self.server.delay)
        self.server.requests.append((self.path, body, self.headers))
        self.server.times.append(time.monotonic())
        if self.server.statuses:
            status, headers, text = self.server.statuses.pop(0), {}, ""
        else:
            status, headers, text = self.server.answer(self.path, body, self.headers)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


def get(port, path):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}{path}"
        ) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
