"""Links to the state folders that are not in the usual place, so that they can be listed."""

import os
from contextlib import suppress
from zlib import crc32

from pycron_cli.store.folder import StateFolder, StoreError
from pycron_cli.store.identity import Identity, read_identity, usual_home


def remember(folder: StateFolder) -> None:
    """Also forgets those that have gone. A scheduler runs just as well if this fails."""
    with suppress(OSError, StoreError):
        os.makedirs(usual_home(), 0o700, exist_ok=True)
        os.makedirs(_shelf(), 0o700, exist_ok=True)
        for link in _links():
            if not os.path.exists(link):
                os.unlink(link)
        os.symlink(folder.path, os.path.join(_shelf(), f"{crc32(os.fsencode(folder.path)):08x}"))


def schedulers_elsewhere() -> list[tuple[StateFolder, Identity]]:
    folders = (StateFolder(os.readlink(link)) for link in _links())
    return [(folder, found) for folder in folders if (found := read_identity(folder))]


def _shelf() -> str:
    return os.path.join(usual_home(), ".elsewhere")  # no scheduler's name has a dot


def _links() -> list[str]:
    with suppress(OSError), os.scandir(_shelf()) as entries:
        return [entry.path for entry in entries if entry.is_symlink()]
    return []
