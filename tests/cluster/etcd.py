"""Real etcd members on loopback, and a proxy through which to mistreat one node's connections."""

import base64
import json
import re
import shutil
import signal
import socket
import subprocess
import threading
import urllib.request
from contextlib import suppress

from tests.support import needs
from tests.support.harness import free_port, until

_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Etcd:
    def __init__(self, folder, size=1, flags=(), scheme="http"):
        self._program = needs.program("etcd", "etcd-server")
        self._folder, self._flags = folder, flags
        self.ports = [free_port() for _ in range(size)]
        self.urls = [f"{scheme}://127.0.0.1:{port}" for port in self.ports]
        self._peers = [f"http://127.0.0.1:{free_port()}" for _ in range(size)]
        self.members = [None] * size

    def __enter__(self):
        for index in range(len(self.members)):
            self.start(index)
        until(self._is_ready, 60)
        return self

    def __exit__(self, *_):
        for index in range(len(self.members)):
            self.kill(index)

    def start(self, index):
        peer, url = self._peers[index], self.urls[index]
        cluster = ",".join(f"m{n}={each}" for n, each in enumerate(self._peers))
        with open(self._folder / f"etcd{index}.log", "ab") as log:
            self.members[index] = subprocess.Popen(
                [
                    self._program, f"--name=m{index}", f"--data-dir={self._folder}/etcd{index}",
                    f"--listen-client-urls={url}", f"--advertise-client-urls={url}",
                    f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
                    f"--initial-cluster={cluster}", *self._flags,
                ],
                stdout=log, stderr=log, start_new_session=True,
            )  # fmt: skip

    def kill(self, index):
        self.members[index].send_signal(signal.SIGKILL)
        self.members[index].wait()

    def back_up(self):
        """Of every member at one moment, which makes a copy that they all agree on."""
        self._with_members_down(lambda data, copy: shutil.copytree(data, copy))

    def restore(self):
        self._with_members_down(lambda data, copy: (shutil.rmtree(data), copy.rename(data)))

    def _with_members_down(self, act):
        self.__exit__()
        for index in range(len(self.members)):
            act(self._folder / f"etcd{index}", self._folder / f"backup{index}")
            (self._folder / f"etcd{index}.log").unlink()
        self.__enter__()

    def call(self, path, index=0, token=None, **body):
        headers = {"Authorization": token} if token else {}
        request = urllib.request.Request(
            f"{self.urls[index]}/v3/{path}", json.dumps(body).encode(), headers
        )
        with _opener.open(request, timeout=5) as response:
            return json.load(response)

    def put(self, key, value):
        key, value = (base64.b64encode(text.encode()).decode() for text in (key, json.dumps(value)))
        self.call("kv/put", key=key, value=value)

    def leader(self):
        statuses = [self.call("maintenance/status", index) for index in range(len(self.urls))]
        return [each["header"]["member_id"] for each in statuses].index(statuses[0]["leader"])

    def compact(self):
        self.call("kv/compaction", revision=self.call("kv/range", key="AA==")["header"]["revision"])

    def contents(self):
        pairs = self.call("kv/range", key="AA==", range_end="AA==").get("kvs", [])
        return {
            base64.b64decode(p["key"]).decode(): json.loads(base64.b64decode(p["value"]))
            for p in pairs
        }

    def _is_ready(self):
        logs = (self._folder / f"etcd{index}.log" for index in range(len(self.urls)))
        serving = re.compile("ready to serve.*serving.*client (requests on|traffic)", re.DOTALL)
        return all(serving.search(log.read_text()) for log in logs)


class Proxy:
    """`mode` is `open`, `cut` (nothing passes), or `deaf` (claims commit, but get no reply)."""

    def __init__(self, target_ports):
        self.mode = "open"
        self.replies_dropped = 0
        self._listeners = [socket.create_server(("127.0.0.1", 0)) for _ in target_ports]
        self.urls = [f"http://127.0.0.1:{each.getsockname()[1]}" for each in self._listeners]
        for listener, port in zip(self._listeners, target_ports, strict=True):
            threading.Thread(target=self._accept, args=(listener, port), daemon=True).start()

    def close(self):
        for listener in self._listeners:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()

    def _accept(self, listener, port):
        with suppress(OSError):
            while True:
                client = listener.accept()[0]
                try:
                    server = socket.create_connection(("127.0.0.1", port))
                except OSError:
                    client.close()
                    continue
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if self.mode == "deaf" and b'"response_txn"' in data:
                    self.replies_dropped += 1
                    break
                if self.mode != "cut":
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
