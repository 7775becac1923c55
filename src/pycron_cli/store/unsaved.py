"""The last resort, for when not even the reserved room lets the state be saved."""

import math
import os
import re
from contextlib import suppress

from pycron_cli.store.folder import StateFolder
from pycron_cli.system.files import flush_to_disk, open_private

_NAME = re.compile(r"state\.db-unsaved-([0-9]{11})")


class UnsavedMark:
    """Says up to when jobs may have started unknown to the state, or 0.

    The time is in the name of an empty file, as renaming one takes no room.
    """

    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder.path
        found = filter(None, map(_NAME.fullmatch, os.listdir(folder.path)))
        self.until = max((int(match[1]) for match in found), default=0)
        with suppress(OSError):
            os.close(open_private(self._path(self.until), os.O_RDONLY))

    def extend(self, now: float) -> None:
        if now > self.until:
            self._set(math.ceil(now))

    def clear(self) -> None:
        if self.until:
            self._set(0)

    def _set(self, until: int) -> None:
        with suppress(OSError):
            os.rename(self._path(self.until), self._path(until))
            self.until = until
            flush_to_disk(self._folder)

    def _path(self, until: int) -> str:
        return f"{self._folder}/state.db-unsaved-{until:011}"
