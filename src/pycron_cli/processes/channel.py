"""Messages over a socket that never blocks. Each is its length in four bytes, then MessagePack."""

import socket
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from pycron_cli.system.loop import EventLoop

T = TypeVar("T")

_READ = 1 << 18
_encode = msgspec.msgpack.Encoder().encode


class Channel(Generic[T]):
    """One end of the socket between a scheduler and a keeper."""

    def __init__(
        self,
        loop: EventLoop,
        connection: socket.socket,
        kinds: Any,
        received: Callable[[T], None],
        closed: Callable[[], None],
    ) -> None:
        self.descriptor = connection.fileno()
        self._loop, self._socket = loop, connection
        self._decode = msgspec.msgpack.Decoder(kinds).decode
        self._received, self._closed = received, closed
        self._incoming, self._outgoing = bytearray(), bytearray()
        self._is_open = True
        connection.setblocking(False)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * _READ)
        loop.add_reader(self.descriptor, self.receive)

    @property
    def has_sent_all(self) -> bool:
        return not (self._outgoing and self._is_open)

    def send(self, message: msgspec.Struct) -> None:
        if self._is_open:
            data, was_idle = _encode(message), not self._outgoing
            self._outgoing += len(data).to_bytes(4)
            self._outgoing += data
            if was_idle and not self._write():
                self._loop.add_writer(self.descriptor, self._write_more)

    def receive(self) -> bool:
        """Handle what has come, and say whether there was anything."""
        try:
            data = self._socket.recv(_READ) if self._is_open else b""
        except BlockingIOError:
            return False
        except ConnectionError:
            data = b""
        if not data:
            self.close()
            return False
        incoming = self._incoming
        incoming += data
        while len(incoming) >= (end := 4 + int.from_bytes(incoming[:4])):
            frame = incoming[4:end]
            del incoming[:end]
            try:
                message = self._decode(frame)
            except msgspec.ValidationError:  # a kind that a later version added
                continue
            self._received(message)
        return True

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._loop.remove_reader(self.descriptor)
            self._loop.remove_writer(self.descriptor)
            self._socket.close()
            self._closed()

    def _write(self) -> bool:
        """Says whether nothing is left to write."""
        try:
            del self._outgoing[: self._socket.send(self._outgoing)]
        except BlockingIOError:
            pass
        except OSError:  # the other end has gone, which reading will find
            self._outgoing.clear()
        return not self._outgoing

    def _write_more(self) -> None:
        if self._write():
            self._loop.remove_writer(self.descriptor)
