"""Merging what a node knows of a job with what etcd has, once etcd has gone back."""

import pytest

from pycron_cli.cluster.keyspace import Receipt, SharedJob
from pycron_cli.cluster.restore import merged
from pycron_cli.model.state import Ending, JobState, Result, Run


def changed_by(node, *slots):
    """The job once that node has run these slots, each of which ended a second later."""
    feed = tuple(Ending(slot + 1, slot, "success") for slot in slots)
    ended = feed[-1].mark
    last = Result(f"r{slots[-1]}", "success", ended, 1.0, 0, node)
    state = JobState(cursor=slots[-1], last=last, feed=feed, success_mark=ended)
    return SharedJob(1, state, {node: Receipt(node, ended)})


@pytest.mark.parametrize(("in_etcd", "on_the_node"), [(20, 30), (30, 20)])
def test_followers_get_the_endings_of_both_sides_once_and_in_order(in_etcd, on_the_node):
    found, known = changed_by("n0", 10, in_etcd), changed_by("n1", 10, on_the_node)
    assert [ending.slot for ending in merged(found, known, 40).state.feed] == [10, 20, 30]


def test_the_next_endings_mark_rises_past_those_of_both_sides():
    found, known = changed_by("n0", 10), changed_by("n1", 20)
    found.state.feed += (Ending(31, 30, "unstarted"),)  # a skip, which is no job's last result
    found.state.success_mark = 31
    assert merged(found, known, 40).state.success_mark == 31


@pytest.mark.parametrize("etcd_has_the_retry", [False, True])
def test_a_retry_that_only_one_side_knows_of_is_kept(etcd_has_the_retry):
    unaware, aware = changed_by("n0", 10), changed_by("n1", 20)
    unaware.state.cursor = 20
    unaware.state.runs = (Run("r20", "schedule", 20, 20, phase="running", started=20),)
    aware.state.runs = (Run("r20", "schedule", 20, 22, attempt=2, phase="retrying"),)
    found, known = (aware, unaware) if etcd_has_the_retry else (unaware, aware)
    assert merged(found, known, 40).state.runs == aware.state.runs
