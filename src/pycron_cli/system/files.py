"""Files and sockets, where platforms differ."""

import fcntl
import os
from collections.abc import Callable
from contextlib import chdir, suppress

from pycron_cli.system import PORTABLE

_LONGEST_ADDRESS = 100


def open_private(path: str, flags: int) -> int:
    """Open or create a file for its owner alone. The umask stays the caller's, for the jobs."""
    return os.open(path, flags | os.O_CREAT, 0o600)


def is_same_file(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError:
        return False


def flush_to_disk(path: str) -> None:
    """Make a file or folder outlast a power cut. On macOS, fsync stops at the drive's cache."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if hasattr(fcntl, "F_FULLFSYNC"):
            with suppress(OSError):  # not every file system has it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
                return
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_durably(path: str, draft: str, content: bytes) -> None:
    """Whenever the power goes, the file is whole: either as it was, or with this content."""
    with open(draft, "wb", opener=open_private) as file:
        file.write(content)
    flush_to_disk(draft)
    os.replace(draft, path)
    flush_to_disk(os.path.dirname(path))


def scratch_file() -> int:
    """A descriptor of a new file that has no name, in memory where the system allows."""
    if hasattr(os, "memfd_create") and not PORTABLE:
        with suppress(OSError):
            return os.memfd_create("pycron")
    from tempfile import TemporaryFile

    with TemporaryFile() as file:
        return os.dup(file.fileno())


def at_address(use: Callable[[str], object], path: str) -> None:
    """Bind or connect. A socket's address is short, so a long path is reached from its folder."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        use(path)
    else:
        with chdir(os.path.dirname(path)):
            use(os.path.basename(path))
