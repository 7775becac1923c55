import random
from pathlib import Path

import pytest

from pycron_cli.model.records import encode_lines, stamp
from pycron_cli.reports.history import Query, past_runs, recent_results
from pycron_cli.reports.statistics import statistics
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History
from tests.support.records import finish


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    folder, rng = StateFolder(str(tmp_path_factory.mktemp("state"))), random.Random(10)
    records = [
        finish(
            "success" if n % 5000 == 0 else "busy", f"r{n}", ts=stamp(1.8e9 + 60 * n),
            duration=rng.lognormvariate(0, 2), outcome="failed" if n % 7 == 1 else "success",
        )
        for n in range(70_000)
    ]  # fmt: skip
    Path(folder.path, "runs-20270101T000000.000000Z.jsonl").write_bytes(
        encode_lines(records[:50_000]) + b'{"torn'
    )
    Path(folder.log).write_bytes(encode_lines(records[50_000:]))
    return History(folder), records


def test_selection(log):
    history, records = log
    assert past_runs(history, Query(frozenset(["success"])), 12) == records[::5000][-12:]
    window = Query(since=1.8e9 + 60 * 49_990, until=1.8e9 + 60 * 50_010)
    assert (
        past_runs(history, window, 99)
        == list(past_runs(history, window, None))
        == records[49_990:50_011]
    )
    assert past_runs(history, Query(failed=True), 3) == records[1::7][-3:]


def test_a_set_of_jobs(log):
    history, records = log
    assert past_runs(history, Query(frozenset({"success", "never"})), 99) == records[::5000]
    assert past_runs(history, Query(frozenset()), 99) == []
    assert list(statistics(history, Query(frozenset({"success", "never"})))) == ["success"]


def test_recent_results_reach_as_far_back_as_each_job_needs(log):
    history, records = log
    assert recent_results(history, ["busy", "success", "never"], 6) == {
        "busy": records[-6:],
        "success": records[::5000][-6:],
        "never": [],
    }


def test_statistics_are_exact_for_few_runs_and_within_a_percent_for_many(log):
    history, records = log
    for name, tolerance in (("success", 0), ("busy", 0.01)):
        own = [record for record in records if record.job == name]
        durations = sorted(record.duration for record in own)
        stats = statistics(history, Query())[name]
        assert (stats.runs, stats.successes) == (len(own), sum(r.outcome == "success" for r in own))
        expected = [durations[-(-len(own) * share // 100) - 1] for share in (50, 95)]
        assert stats.durations.percentiles(0.5, 0.95) == pytest.approx(expected, rel=tolerance)
        assert len(stats.durations.values) < 3000
