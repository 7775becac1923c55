"""Following a run that has gone ahead of its reader."""

from pathlib import Path

from pycron_cli.model.records import Finish, Record, Start, encode_lines
from pycron_cli.reports.following import Follower
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History
from pycron_cli.store.output import OutputFiles, OutputWriter
from tests.support.bench import HOUR, Bench


def test_a_run_starts_before_its_output_and_finishes_after_it(tmp_path):
    folder, bench = StateFolder(str(tmp_path)), Bench(a='every = "1h"')
    Path(folder.log).touch()
    follower = Follower(History(folder), ["a"])
    bench.wait(HOUR, succeed=True)
    Path(folder.log).write_bytes(encode_lines(bench.of(Record)))
    OutputWriter(OutputFiles(folder, "a", "r1", 1), 9999).write(b"hello\n")
    assert list(map(type, follower.events_of_run("r1", lambda: False))) == [Start, tuple, Finish]
