"""What a killed keeper leaves among the pipes."""

import os
import time
from pathlib import Path

from pycron_cli.model.state import Attempt, Run
from pycron_cli.store.database import Database
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.journal import Journal
from pycron_cli.store.retention import sweep
from pycron_cli.store.runlog import RunLog
from pycron_cli.store.unsaved import UnsavedMark

DEAD, ALIVE = "d" * 12, "a" * 12


def test_a_sweep_deletes_those_that_nothing_can_need(tmp_path):
    folder = StateFolder(str(tmp_path / "state"))
    folder.create()
    pipe, values = f"{DEAD}-1", "pycron-values-0-01"
    needed = {pipe, values, f"{ALIVE}-0", "a-file-of-the-users"}
    for name in (*needed, f"{DEAD}-0", "pycron-values-0-00"):
        Path(folder.pipes, name).touch()
    Path(folder.keepers, f"{ALIVE}.sock").touch()
    journal = Journal(Database(folder), RunLog(folder), UnsavedMark(folder))
    journal.open()
    adopted = Attempt(
        "a", Run("r", "manual", 0, 0, "running"), 2, 0, "boot", pipe, 0, 0, None, 1, 1
    )
    adopted.values_file = f"{folder.pipes}/{values}"
    journal.save("attempt", "r", adopted)
    journal.commit()

    sweep(folder, 10**9, 10**9, time.time())
    assert len(os.listdir(folder.pipes)) == 6
    sweep(folder, 10**9, 10**9, time.time() + 2 * 86400)
    assert set(os.listdir(folder.pipes)) == needed
