"""Which state folder belongs to a jobfile, when nobody names one.

A scheduler is known by its jobfile's path as it was typed, or by its `name`. Each state folder
says whose it is, so that another path to the same file finds it too.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from pycron_cli.model.config import Source
from pycron_cli.store.folder import StateFolder, StoreError
from pycron_cli.system.accounts import login_variables
from pycron_cli.system.files import replace_durably


class Identity(msgspec.Struct, frozen=True, omit_defaults=True):
    """The jobfile that a scheduler runs."""

    path: str  # as it was typed
    real: str  # where that led
    folder: tuple[int, int] | None  # its device and inode, which a move keeps
    name: str | None = None
    source: Source | None = None  # how it is read
    node: str | None = None  # its name in a cluster

    @classmethod
    def of(cls, source: Source, name: str | None) -> "Identity":
        real, folder = os.path.realpath(source.path), None
        with suppress(OSError):
            info = os.stat(os.path.dirname(real))
            folder = (info.st_dev, info.st_ino)
        return cls(source.path, real, folder, name, source)

    def leads_to(self, other: "Identity") -> bool:
        return other.path == self.path or other.real == os.path.realpath(self.path)

    def may_have_become(self, other: "Identity") -> bool:
        """The release that it last loaded, or its folder after a move. Inodes are reused."""
        same_name = os.path.basename(self.real) == os.path.basename(other.real)
        moved = same_name and other.folder == self.folder and not os.path.exists(self.real)
        return other.real == self.real or bool(moved and self.folder)


def write_identity(folder: StateFolder, identity: Identity) -> None:
    if read_identity(folder) != identity:
        draft = f"{folder.path}/pycron.draft"
        with suppress(OSError):  # on a full disk, the one that it has will do
            replace_durably(folder.identity, draft, msgspec.json.encode(identity))


def known_schedulers() -> list[tuple[StateFolder, Identity]]:
    """Those whose state is in the usual place."""
    return [(folder, found) for folder in _folders() if (found := read_identity(folder))]


def default_folder(wanted: Identity) -> StateFolder:
    known = known_schedulers()
    # A name outranks a path. Without one, the jobfile may be broken or gone, and so hide it.
    tests: list[Callable[[StateFolder, Identity], bool]] = [
        lambda _, found: wanted.name is not None and found.name == wanted.name,
        lambda folder, found: found.path == wanted.path and folder.is_locked(),
        lambda folder, found: (
            (found.leads_to(wanted) or found.may_have_become(wanted)) and folder.is_locked()
        ),
        lambda _, found: found.path == wanted.path,
        lambda _, found: found.leads_to(wanted),
    ]
    for test in tests:
        for folder, found in known:
            if test(folder, found):
                return folder
    parent, name = os.path.split(wanted.path)
    claimed = {folder.path for folder, _ in known}
    # Version 0.1.0 wrote no identity, and named the folder after the jobfile's real folder.
    for path in map(_path_for, (wanted.path, os.path.join(os.path.realpath(parent), name))):
        if os.path.isdir(path) and path not in claimed:
            return StateFolder(path)
    path = os.path.join(usual_home(), wanted.name) if wanted.name else _path_for(wanted.path)
    while path in claimed:  # by a scheduler that has since moved to another jobfile
        path += "+"
    return StateFolder(path)


@contextmanager
def choosing_folder() -> Iterator[None]:
    """Held from choosing a folder until it says whose it is, so that two starts agree."""
    descriptor = None
    with suppress(OSError):  # making the state folder will say what is wrong
        os.makedirs(usual_home(), 0o700, exist_ok=True)
        fcntl.flock(descriptor := os.open(usual_home(), os.O_RDONLY), fcntl.LOCK_EX)
    try:
        yield
    finally:
        if descriptor is not None:
            os.close(descriptor)


def is_usual_place(folder: str) -> bool:
    """Whether a state folder is found by its jobfile alone."""
    return os.path.dirname(folder) == usual_home()


def usual_home() -> str:
    base = os.environ.get("XDG_STATE_HOME", "")
    if os.path.isabs(base):
        return os.path.join(base, "pycron")
    if login_variables() or os.access(os.path.expanduser("~"), os.W_OK):
        return os.path.expanduser("~/.local/state/pycron")
    # A container's made-up user has no home. One who has an account must not fall back to this,
    # as a home that is merely unmounted would then split the state in two.
    path = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"pycron-{os.geteuid()}")
    with suppress(OSError):  # making the state folder will say what is wrong
        os.makedirs(path, 0o700, exist_ok=True)
    if os.path.lexists(path) and os.lstat(path).st_uid != os.geteuid():
        raise StoreError(f"{path} belongs to another user; give --state-dir")
    return path


def _path_for(jobfile: str) -> str:
    from hashlib import sha256  # the scheduler is told its folder, and OpenSSL costs 4 MB

    stem = os.path.splitext(os.path.basename(jobfile))[0][:50]
    return os.path.join(usual_home(), f"{stem}-{sha256(os.fsencode(jobfile)).hexdigest()[:8]}")


def _folders() -> list[StateFolder]:
    try:
        return [
            StateFolder(os.path.join(usual_home(), name))
            for name in sorted(os.listdir(usual_home()))
        ]
    except OSError:
        return []


def read_identity(folder: StateFolder) -> Identity | None:
    try:
        with open(folder.identity, "rb") as file:
            return msgspec.json.decode(file.read(), type=Identity)
    except (OSError, ValueError):
        return None
