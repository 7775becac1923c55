"""Bringing the index up to date. Only a helper process does this, and never a reader."""

import os
import sys
from contextlib import suppress

from pycron_cli.store.folder import INDEX, StateFolder
from pycron_cli.store.index import index_path, update_index
from pycron_cli.store.reading import rotated_files
from pycron_cli.store.runlog import rotated_segments
from pycron_cli.store.totals import update_totals


def update_indexes(folder: StateFolder) -> None:
    """What cannot be written now is left for the next time, as readers can do without it."""
    for file in rotated_files(folder):
        with suppress(OSError):
            update_index(file, folder.index_draft)
    with suppress(OSError):
        update_totals(folder)


def delete_orphans(folder: StateFolder) -> None:
    """Delete the files of the index whose segments have gone."""
    segments = rotated_segments(folder)
    wanted = {*map(index_path, segments), folder.totals, folder.index_draft} if segments else set()
    for name in filter(INDEX.fullmatch, os.listdir(folder.path)):
        if (path := f"{folder.path}/{name}") not in wanted:
            with suppress(OSError):
                os.unlink(path)


if __name__ == "__main__":
    with suppress(OSError):
        os.nice(10)  # jobs come first
    update_indexes(StateFolder(sys.argv[1]))
