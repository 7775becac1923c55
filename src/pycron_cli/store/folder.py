"""The state folder: where it is, what it holds, and which scheduler owns it."""

import fcntl
import os
import re
import stat
import time
from contextlib import suppress

from pycron_cli.system.files import open_private

_ROTATED = r"runs-[0-9]{8}T[0-9]{6}\.[0-9]{6}Z(?:_[0-9]{6})?"
SEGMENT = re.compile(rf"{_ROTATED}\.jsonl")
INDEX = re.compile(rf"(?:{_ROTATED}|runs\.totals|runs\.draft)\.index")
# A state folder may also hold its user's own files, which are never counted or deleted.
OWN_NAME = re.compile(
    rf"{SEGMENT.pattern}|{INDEX.pattern}|runs(\.draft)?\.jsonl|state\.db.*|output|pipes|keepers"
    r"|control\.sock|pid|daemon\.log|pycron\.(json|draft)"
)
_PROBE_TIME = 0.3


class StoreError(Exception):
    """The state folder cannot be used. The text says why, and what to do."""


class StateFolder:
    """The paths in one scheduler's state folder, and its lock."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.log = f"{path}/runs.jsonl"
        self.totals = f"{path}/runs.totals.index"
        self.index_draft = f"{path}/runs.draft.index"
        self.database = f"{path}/state.db"
        self.output = f"{path}/output"
        self.pipes = f"{path}/pipes"
        self.keepers = f"{path}/keepers"
        self.revival = (
            f"{path}/keepers/revive"  # a daemon that dies is started again while it exists
        )
        self.socket = f"{path}/control.sock"
        self.daemon_log = f"{path}/daemon.log"
        self.identity = f"{path}/pycron.json"
        self._pid_file = f"{path}/pid"

    def create(self) -> None:
        try:
            os.makedirs(self.path, 0o700, exist_ok=True)
            self._refuse_foreign_log()
            if all(
                OWN_NAME.fullmatch(name) for name in set(os.listdir(self.path)) - {"lost+found"}
            ):
                with suppress(PermissionError):  # a volume may belong to someone else
                    os.chmod(self.path, 0o700)
            elif os.stat(self.path).st_mode & stat.S_IWOTH:
                raise StoreError(
                    f"anyone may write to {self.path}; give --state-dir a folder of its own"
                )
            for folder in (self.output, self.pipes, self.keepers):
                os.makedirs(folder, 0o700, exist_ok=True)
        except OSError as error:
            cause = f"cannot use the state folder {self.path}: {error.strerror}"
            raise StoreError(f"{cause}; choose another with --state-dir") from None

    def _refuse_foreign_log(self) -> None:
        """It would be appended to, rotated, and in time deleted."""
        if not os.path.exists(self.database):
            with suppress(FileNotFoundError), open(self.log, "rb") as file:
                if not b'{"event":"'.startswith(file.read(10)):
                    cause = f"{self.log} is not pycron's"
                    raise StoreError(f"{cause}; give --state-dir a folder of its own")

    def lock(self) -> int:
        """Become the folder's one scheduler, until the returned descriptor closes.

        The lock is on the folder itself, so that deleting a file cannot let a second one in.
        """
        self.create()
        descriptor = os.open(self.path, os.O_RDONLY)
        deadline = time.monotonic() + _PROBE_TIME  # `is_locked` holds it for a moment
        while not _try_lock(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                os.close(descriptor)
                raise StoreError(f"a scheduler{self.pid_note()} is already running in {self.path}")
            time.sleep(0.01)
        with suppress(OSError), open(self._pid_file, "w", opener=open_private) as file:
            file.write(f"{os.getpid()}\n")
        return descriptor

    def is_locked(self) -> bool:
        return _is_locked(self.path)

    def awaits_revival(self) -> bool:
        """Whether a keeper stands ready to start a daemon's scheduler again."""
        return _is_locked(self.revival)

    def cancel_revival(self) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(self.revival)

    def wait_until_unlocked(self) -> None:
        """Returns even if another scheduler is quick to take the place of this one."""
        holder = self.pid_note()
        while self.is_locked() and self.pid_note() == holder:
            time.sleep(0.02)

    def pid_note(self) -> str:
        try:
            with open(self._pid_file) as file:
                return f" (pid {int(file.read())})"
        except (OSError, ValueError):
            return ""


def _is_locked(path: str) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
