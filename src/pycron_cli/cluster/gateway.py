"""etcd's v3 JSON gateway over plain HTTP: endpoints, TLS, passwords, and failures in plain words.

Calls block, and any thread may make them.
"""

import http.client
import os
import socket
import ssl
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from pycron_cli.model.config import Cluster
from pycron_cli.model.text import one_line, with_variables
from pycron_cli.schedule.errors import InvalidValueError

T = TypeVar("T")

# A request sent during an election would hang for 7 s.
TIMEOUT = 2.0
_LOG_IN = "auth/authenticate"


class EtcdError(Exception):
    """`key` is the `[cluster]` key that is at fault, if waiting will not help."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class _Refusal(msgspec.Struct):
    message: str = ""


class _Token(msgspec.Struct):
    token: str


def filled_in(cluster: Cluster, folder: str) -> Cluster:
    """With `${NAME}` read from the environment, and paths made absolute."""
    values: dict[str, Any] = {}
    for key, value in msgspec.structs.asdict(cluster).items():
        try:
            if isinstance(value, tuple):
                value = tuple(with_variables(each, os.environ) for each in value)
            elif value is not None:
                value = with_variables(value, os.environ)
        except InvalidValueError as invalid:
            raise EtcdError(f"[cluster] {key}: {invalid}", key) from None
        is_path = value and key in ("ca", "cert", "key")
        values[key] = os.path.join(folder, os.path.expanduser(value)) if is_path else value
    return Cluster(**values)


class Gateway:
    """One endpoint. After any `EtcdError`, close it and try the next."""

    def __init__(self, cluster: Cluster, url: str) -> None:
        self.skew = 0.0  # how far our clock is surely ahead of etcd's, or behind it
        self._cluster = cluster
        try:
            self._url = parts = urlsplit(url)
            self._port = parts.port or 2379
        except ValueError:
            raise EtcdError("an etcd address is not a URL", "etcd") from None
        self.name = f"{parts.hostname}:{self._port}"
        self._tls = _tls_context(cluster) if parts.scheme == "https" else None
        self._token: str | None = None
        self._idle: deque[http.client.HTTPConnection] = deque()
        self._has_worked = False
        self._streams: list[socket.socket] = []

    def call(self, path: str, request: object, answer: type[T], timeout: float = TIMEOUT) -> T:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            connection.sock.settimeout(timeout)
            body = self._send(connection, path, request).read()
            # The gateway sends 64-bit numbers as strings.
            result = msgspec.json.decode(body, type=answer, strict=False)
        except (OSError, http.client.HTTPException, msgspec.DecodeError, EtcdError) as error:
            connection.close()
            raise self._explained(error) from None
        self._has_worked = True
        if connection.sock:
            self._idle.append(connection)
        return result

    def stream(self, path: str, request: object, answer: type[T]) -> Iterator[T]:
        """Never ends but by an `EtcdError`, which `close` causes too."""
        connection = self._connect()
        self._streams.append(connection.sock)
        decoder = msgspec.json.Decoder(answer, strict=False)
        try:
            response = self._send(connection, path, request)
            self._streams[-1].settimeout(None)
            while line := response.readline():
                yield decoder.decode(line)
            raise ConnectionResetError
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise self._explained(error) from None
        finally:
            connection.close()

    def log_in(self) -> None:
        if self._cluster.username:
            request = {"name": self._cluster.username, "password": self._cluster.password}
            self._token = self.call(_LOG_IN, request, _Token, 5).token

    def close(self) -> None:
        for stream in self._streams:
            with suppress(OSError):
                socket.socket.shutdown(stream, socket.SHUT_RDWR)
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _connect(self) -> http.client.HTTPConnection:
        host = self._url.hostname or ""
        connection = (
            http.client.HTTPSConnection(host, self._port, timeout=TIMEOUT, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(host, self._port, timeout=TIMEOUT)
        )
        try:
            connection.connect()
        except (OSError, UnicodeError) as error:
            connection.close()
            raise self._explained(error) from None
        return connection

    def _send(
        self,
        connection: http.client.HTTPConnection,
        path: str,
        request: object,
        may_log_in: bool = True,
    ) -> http.client.HTTPResponse:
        sent = time.time()
        url = f"{self._url.path.rstrip('/')}/v3/{path}"
        headers = {"Content-Type": "application/json", "Grpc-Metadata-hasleader": "true"}
        if self._token and path != _LOG_IN:
            headers["Authorization"] = self._token
        connection.request("POST", url, msgspec.json.encode(request), headers)
        response = connection.getresponse()
        if response.status == 401 and may_log_in and "Authorization" in headers:
            response.read()  # the token has expired, and nothing was done
            self.log_in()
            return self._send(connection, path, request, may_log_in=False)
        if response.status != 200:
            raise self._refusal(response.status, response.read(2000))
        if path != "kv/txn" and (date := response.getheader("Date")):
            second = parsedate_to_datetime(date).timestamp()
            self.skew = max(sent - second - 1, 0) or min(time.time() - second, 0)
        return response

    def _refusal(self, status: int, body: bytes) -> EtcdError:
        try:
            message = msgspec.json.decode(body, type=_Refusal).message
        except ValueError:
            message = body.decode(errors="replace")
        for sign, words, key in _REFUSALS:
            if sign in message:
                return EtcdError(f"etcd at {self.name} {words}", key)
        if status == 404 and "lease" not in message:
            return EtcdError(
                f"{self.name} has no etcd gateway; use the client port, and enable-grpc-gateway",
                "etcd",
            )
        return EtcdError(f"etcd at {self.name} answered HTTP {status}: {one_line(message)[:200]}")

    def _explained(self, error: Exception) -> EtcdError:
        match error:
            case EtcdError():
                return error
            case ssl.SSLCertVerificationError():
                cause = (
                    f"the certificate of etcd at {self.name} is not trusted: {error.verify_message}"
                )
                return EtcdError(cause, "ca")
            case ssl.SSLError() if "ALERT" in str(error.reason):
                given = (
                    "refused our client certificate"
                    if self._cluster.cert
                    else "wants a client certificate"
                )
                return EtcdError(f"etcd at {self.name} {given}", "cert")
            case ssl.SSLError() if error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                return EtcdError(f"{self.name} does not speak TLS; use http://", "etcd")
            case socket.gaierror() | UnicodeError():
                return EtcdError(f"cannot reach etcd at {self.name}: its host name is not known")
            case ConnectionRefusedError():
                return EtcdError(f"cannot reach etcd at {self.name}: nothing is listening there")
            case TimeoutError():
                return EtcdError(f"etcd at {self.name} did not answer in time")
            case ValueError():
                return EtcdError(f"{self.name} does not answer as etcd does")
        hint = "; check cert, and http:// against https://" if not self._has_worked else ""
        return EtcdError(f"etcd at {self.name} closed the connection{hint}")


_REFUSALS = (
    ("authentication failed", "refused the username or password", "password"),
    ("user name is empty", "wants a username and password", "username"),
    ("authentication is not enabled", "has no passwords switched on; remove username", "username"),
    ("permission denied", "does not let this user write under /pycron/", "username"),
    ("CommonName", "refuses a client certificate that has a CN while passwords are on", "cert"),
    ("HTTP request to an HTTPS server", "speaks TLS; use https://", "etcd"),
    ("space exceeded", "is out of space; compact and defragment it, then disarm its alarm", None),
    ("no leader", "has no leader: too few of its members are up", None),
)


def _tls_context(cluster: Cluster) -> ssl.SSLContext:
    key = "ca"
    try:
        context = ssl.create_default_context(cafile=cluster.ca)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as etcd's own clients, and Python 3.11
        if cluster.cert:
            key = "cert"
            context.load_cert_chain(cluster.cert, cluster.key, password="")
    except OSError as error:
        cause = (
            "it is not in PEM form, or cert and key do not match"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise EtcdError(f"cannot load {key} {getattr(cluster, key)}: {cause}", key) from None
    return context
