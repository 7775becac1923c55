"""etcd's v3 JSON gateway over plain HTTP: endpoints, TLS, passwords, and failures in plain words.

Calls block, and any thread may make them.
"""

import os
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar, get_args
from urllib.parse import urlsplit

import msgspec
import urllib3

from pycron_cli.cluster import wire
from pycron_cli.cluster.errors import EtcdError
from pycron_cli.cluster.keyspace import Keyspace, Kind
from pycron_cli.model.config import Cluster
from pycron_cli.model.faults import root_cause
from pycron_cli.model.text import one_line, with_variables
from pycron_cli.schedule.errors import InvalidValueError

T = TypeVar("T")

# A request sent during an election would hang for 7 s.
TIMEOUT = 2.0
_LOG_IN = "auth/authenticate"
_CONNECTIONS = 8
_FAILURES = (OSError, ValueError, urllib3.exceptions.HTTPError)


class _Refusal(msgspec.Struct):
    """The body of an answer that is not 200."""

    message: str = ""


class _Token(msgspec.Struct):
    """The answer to a login."""

    token: str


def filled_in(cluster: Cluster, folder: str) -> Cluster:
    """With `${NAME}` read from the environment, and paths made absolute."""
    values: dict[str, Any] = {}
    for key, value in msgspec.structs.asdict(cluster).items():
        try:
            if isinstance(value, tuple):
                value = tuple(with_variables(each, os.environ) for each in value)
            elif isinstance(value, str):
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
        options: dict[str, Any] = {"maxsize": _CONNECTIONS, "retries": False}
        host = parts.hostname or "-"
        self._pool = (
            urllib3.HTTPSConnectionPool(
                host, self._port, ssl_context=_tls_context(cluster), **options
            )
            if parts.scheme == "https"
            else urllib3.HTTPConnectionPool(host, self._port, **options)
        )
        self._token: str | None = None
        self._has_worked = self._is_closed = False
        self._streams: list[urllib3.BaseHTTPResponse] = []

    def call(self, path: str, request: object, answer: type[T], timeout: float = TIMEOUT) -> T:
        try:
            body = self._send(path, request, timeout).read()
            # The gateway sends 64-bit numbers as strings.
            result = msgspec.json.decode(body, type=answer, strict=False)
        except _FAILURES as error:
            raise self._explained(error) from None
        self._has_worked = True
        return result

    def stream(self, path: str, request: object, answer: type[T]) -> Iterator[T]:
        """Never ends but by an `EtcdError`, which `close` causes too."""
        decoder, rest = msgspec.json.Decoder(answer, strict=False), b""
        try:
            with closing(self._send(path, request, TIMEOUT)) as response:
                self._streams.append(response)
                if self._is_closed:
                    raise ConnectionResetError
                if response.connection and response.connection.sock:  # type: ignore[attr-defined]
                    response.connection.sock.settimeout(None)  # type: ignore[attr-defined]
                for chunk in response.stream(None):
                    lines, _, rest = (rest + chunk).rpartition(b"\n")
                    yield from decoder.decode_lines(lines)
            raise ConnectionResetError
        except _FAILURES as error:
            raise self._explained(error) from None

    def log_in(self) -> None:
        if self._cluster.username:
            request = {"name": self._cluster.username, "password": self._cluster.password}
            self._token = self.call(_LOG_IN, request, _Token, 5).token

    def close(self) -> None:
        self._is_closed = True
        for stream in self._streams:
            with suppress(OSError, ValueError, RuntimeError):  # it may have ended by itself
                stream.shutdown()
        self._pool.close()

    def _send(
        self, path: str, request: object, timeout: float, may_log_in: bool = True
    ) -> urllib3.BaseHTTPResponse:
        sent = time.time()
        url = f"{self._url.path.rstrip('/')}/v3/{path}"
        headers = {"Content-Type": "application/json", "Grpc-Metadata-hasleader": "true"}
        if self._token and path != _LOG_IN:
            headers["Authorization"] = self._token
        response = self._pool.urlopen(
            "POST", url, msgspec.json.encode(request), headers, redirect=False,
            timeout=urllib3.Timeout(connect=TIMEOUT, read=timeout), preload_content=False,
        )  # fmt: skip
        if response.status == 401 and may_log_in and "Authorization" in headers:
            response.drain_conn()  # the token has expired, and nothing was done
            self.log_in()
            return self._send(path, request, timeout, may_log_in=False)
        if response.status != 200:
            with closing(response):
                raise self._refusal(response.status, response.read(2000))
        if path != "kv/txn" and (date := response.headers.get("Date")):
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

    def _explained(self, error: BaseException) -> EtcdError:
        match error := root_cause(error):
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


def probe(cluster: Cluster, url: str) -> float:
    """Try an endpoint without joining. Gives our clock's skew, or raises what is wrong."""
    gateway = Gateway(cluster, url)
    try:
        gateway.log_in()
        keyspace = Keyspace(cluster.name)
        gateway.call("kv/range", wire.under(keyspace.prefix) | {"count_only": True}, wire.Range)
        # etcd checks the right to make these writes, though the test never lets them happen.
        keys = [keyspace.key(kind, "-") for kind in get_args(Kind)]
        never = wire.unchanged(keys[0], 2**62)
        gateway.call("kv/txn", wire.txn([never], [wire.put(key, b"") for key in keys]), wire.Txn)
    finally:
        gateway.close()
    return gateway.skew
