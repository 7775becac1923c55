"""A keeper's files in the state folder: its socket, and the results that nobody has collected."""

import os
import re
from contextlib import suppress

import msgspec

from pycron_cli.processes.protocol import Inventory
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.files import replace_durably

_NAME = re.compile(r"([0-9a-f]{12})\.(?:sock|json|draft)")


class KeeperFiles:
    """The files of one keeper, which may have died."""

    def __init__(self, folder: StateFolder, keeper: str) -> None:
        self.socket = f"{folder.keepers}/{keeper}.sock"
        self._results = f"{folder.keepers}/{keeper}.json"
        self._draft = f"{folder.keepers}/{keeper}.draft"

    def write_results(self, inventory: Inventory) -> None:
        replace_durably(self._results, self._draft, msgspec.json.encode(inventory))

    def read_results(self) -> Inventory:
        try:
            with open(self._results, "rb") as file:
                return msgspec.json.decode(file.read(), type=Inventory)
        except (OSError, ValueError):
            return Inventory([], complete=False)

    def remove(self) -> None:
        for path in (self.socket, self._results, self._draft):
            with suppress(OSError):
                os.unlink(path)


def keepers_in(folder: StateFolder) -> set[str]:
    """The ids of all keepers that have left a file."""
    return {found[1] for name in os.listdir(folder.keepers) if (found := _NAME.fullmatch(name))}
