"""The rows of `history`."""

from msgspec.structs import replace

from pycron_cli.render.history import history_table
from tests.support.bench import Bench


def test_a_repeated_slot_is_named_to_the_second_and_dated_by_what_happened():
    bench = Bench(a='every = "30s"')
    bench.wait(30)
    ran = replace(bench.finish(), trigger="backfill", scheduled="2020-06-15T12:00:30+00:00")
    unstarted = replace(ran, started=None, outcome="cancelled", detail="cancelled by request")
    _, *rows = history_table([ran, unstarted])
    assert [row[:8] for row in rows] == ["2027-01-"] * 2
    assert all(", for 2020-06-1" in row and ":30  " in row.partition(", for")[2] for row in rows)
