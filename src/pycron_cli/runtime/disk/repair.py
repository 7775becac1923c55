"""Holding the state folder's lock, and putting back what is deleted from under a scheduler."""

import os
from collections.abc import Callable

from pycron_cli.store.folder import StateFolder, StoreError
from pycron_cli.system.files import is_same_file


class FolderLock:
    """This scheduler's hold on its state folder."""

    def __init__(self, folder: StateFolder, inherited: int | None) -> None:
        self.descriptor = folder.lock() if inherited is None else inherited
        os.set_inheritable(self.descriptor, False)
        self._folder = folder

    def repair(self, store_again: Callable[[], None]) -> bool:
        """Says whether anything was missing. Exits if another scheduler has taken the path."""
        folder = self._folder
        parts = (folder.database, folder.socket, folder.pipes, folder.keepers)
        if all(map(os.path.exists, parts)) and is_same_file(self.descriptor, folder.path):
            return False
        try:
            folder.create()
            moved = not is_same_file(self.descriptor, folder.path)
            if moved:
                self.descriptor, old = folder.lock(), self.descriptor
                os.close(old)
            if moved or not os.path.exists(folder.database):
                store_again()
        except (OSError, StoreError) as error:
            if not is_same_file(self.descriptor, folder.path) and folder.is_locked():
                raise SystemExit(f"pycron: {error}") from None
            return False
        return True
