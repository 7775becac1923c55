"""The command line's end of the control socket."""

import socket
import time
from collections.abc import Iterator

import msgspec

from pycron_cli.model.control import Done, Failure, Reply, Request
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.files import at_address

PATIENCE = 5.0
_decoder = msgspec.json.Decoder(Reply)


class NotRunningError(Exception):
    """No scheduler holds the state folder."""


class NoAnswerError(Exception):
    """A scheduler holds the folder, but is frozen or was cut off."""


class RequestError(Exception):
    """The scheduler did not carry a request out."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def ask(folder: StateFolder, request: Request) -> Iterator[Reply]:
    """A live scheduler sends a blank line each second while it works, so silence means frozen."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        try:
            _connect(connection, folder)
            connection.sendall(msgspec.json.encode(request) + b"\n")
            for line in connection.makefile("rb"):
                if line.strip() and line.endswith(b"\n"):
                    reply = _decoder.decode(line)
                    if isinstance(reply, Failure):
                        raise RequestError(reply)
                    if isinstance(reply, Done):
                        return
                    yield reply
        except (TimeoutError, BlockingIOError):
            raise NoAnswerError(f"the scheduler{folder.pid_note()} is not answering") from None
        except msgspec.DecodeError:
            raise NoAnswerError("the scheduler is another version of pycron; restart it") from None
        except ConnectionError:
            pass
    raise NoAnswerError("the scheduler went away before it answered")


def _connect(connection: socket.socket, folder: StateFolder) -> None:
    """A scheduler that is starting holds the lock a moment before it listens."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return at_address(connection.connect, folder.socket)
        except (FileNotFoundError, ConnectionRefusedError, NotADirectoryError):
            if not folder.is_locked():
                raise NotRunningError(folder.path) from None
            if time.monotonic() > deadline:
                raise TimeoutError from None
            time.sleep(0.02)
