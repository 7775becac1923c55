from pycron_cli.store.figures import tally
from tests.support.records import finish


def test_a_run_that_is_cancelled_before_it_starts_counts_as_skipped():
    unstarted = {"started": None, "delay": None, "duration": None}
    results = [
        finish("a", "r1"),
        finish("a", "r2", outcome="cancelled", **unstarted),
        finish("a", "r3", outcome="cancelled"),
        finish("a", "r4", outcome="error", **unstarted),
    ]
    tally(stats := {}, results)
    assert (stats["a"].runs, stats["a"].successes, stats["a"].skipped) == (3, 1, 1)
