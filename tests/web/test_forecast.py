"""The timeline's future goes on from how the jobs stand."""

from copy import deepcopy

import pytest

from pycron_cli.jobfile.load import load
from pycron_cli.model.config import Source
from pycron_cli.model.control import JobView
from pycron_cli.model.records import Finish, Skip, Start, encode_lines, instant_of
from pycron_cli.model.state import Backfill, Hold, JobState, Run
from pycron_cli.reports.forecast import forecast
from pycron_cli.reports.lanes import Lanes
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History
from tests.support.records import finish

NOON = instant_of("2027-01-04T12:00:00+00:00")


def next_hour(tmp_path, jobs, start=NOON + 60, **states):
    (tmp_path / "jobs.toml").write_text(f'[defaults]\ntimezone = "UTC"\n{jobs}')
    (tmp_path / "runs.jsonl").write_bytes(encode_lines([finish("a", "old", duration=1500.0)]))
    config, now = load(Source(str(tmp_path / "jobs.toml"))), NOON + 60
    history = History(StateFolder(str(tmp_path)))
    for job in config.jobs:
        states.setdefault(job.name, JobState()).schedule_key = job.schedule_key
    before = deepcopy(states)
    found = forecast(config, config.jobs, states, history, start, start + 3600, now)
    assert states == before  # other pages share them
    return found


def minutes(found, kind):
    slots = (instant_of(each.scheduled) for each in found.records if isinstance(each, kind))
    return [round((slot - NOON) / 60) for slot in slots]


def test_a_run_that_is_going_blocks_the_slots_that_it_would_reach(tmp_path):
    going = Run("going", "schedule", NOON, NOON, "running", started=NOON)
    jobs = '[jobs.a]\nschedule = "*/20 * * * *"\ncommand = "x"'
    found = next_hour(tmp_path, jobs, a=JobState(runs=(going,)))
    assert minutes(found, Skip) == [20, 60]
    ending = next(each for each in found.records if isinstance(each, Finish))
    assert (ending.run, instant_of(ending.ts)) == ("going", NOON + 1500)


def test_a_pause_holds_until_it_ends_and_nothing_runs_on_start(tmp_path):
    jobs = '[jobs.b]\nschedule = "*/20 * * * *"\non_start = true\ncommand = "x"'
    found = next_hour(tmp_path, jobs, b=JobState(pause=Hold(until=NOON + 1800)))
    assert (minutes(found, Skip), minutes(found, Start)) == ([20], [40, 60])


def test_a_fixed_delay_counts_from_the_last_end(tmp_path):
    jobs = '[jobs.b]\nfixed_delay = "45m"\ncommand = "x"'
    assert minutes(next_hour(tmp_path, jobs, b=JobState(idle_since=NOON)), Start) == [45]


def test_a_backlog_is_run_before_the_slots_to_come(tmp_path):
    jobs = '[jobs.a]\nschedule = "0 * * * *"\ncatch_up = "all"\ncommand = "x"'
    found = next_hour(tmp_path, jobs, a=JobState(cursor=NOON, backlog=(NOON - 3600, NOON)))
    assert minutes(found, Start) == [-60, 0, 60]


@pytest.mark.parametrize("start", [NOON + 60, NOON + 3000])
def test_a_backfill_goes_on_and_its_followers_follow(tmp_path, start):
    jobs = """[jobs]
    a = { schedule = "0 3 * * *", command = "x" }
    b = { after_success = "a", command = "x" }"""
    last = NOON - 9 * 3600
    plan = Backfill(((last - 86400, last),), 1, False)
    found = next_hour(tmp_path, jobs, start, a=JobState(cursor=NOON, backfill=plan))
    starts = [(each.job, each.scheduled[:10]) for each in found.records if isinstance(each, Start)]
    assert sorted(starts) == [(job, f"2027-01-0{day}") for job in "ab" for day in (3, 4)]


def test_a_retry_keeps_its_attempt_and_its_time(tmp_path):
    retry = Run("again", "manual", NOON, NOON + 600, "retrying", attempt=2)
    found = next_hour(tmp_path, '[jobs.b]\nretries = 1\ncommand = "x"', b=JobState(runs=(retry,)))
    assert (found.records[0].attempt, instant_of(found.records[0].ts)) == (2, NOON + 600)


def test_a_later_span_has_bookings_and_pauses_and_has_missed_nothing(tmp_path):
    jobs = """[jobs]
    b = { schedule = "*/20 * * * *", catch_up = "all", command = "x" }
    c = { fixed_delay = "1d", command = "x" }"""
    later = NOON + 7 * 86400
    runs = (
        Run("going", "schedule", NOON, NOON, "running", started=NOON, node="other"),
        Run("booked", "manual", later + 1800, later + 1800, "booked"),
    )
    b = JobState(cursor=NOON, runs=runs, pause=Hold(until=later + 1500))
    found = next_hour(tmp_path, jobs, later + 61, b=b, c=JobState(cursor=NOON, idle_since=NOON))
    week = 7 * 1440
    assert minutes(found, Skip) == [week + 20]
    assert minutes(found, Start) == [week + minute for minute in (1, 30, 40, 60)]


def test_each_simulated_run_is_drawn_from_its_own_start(tmp_path):
    """Jobs that are simulated apart give their runs the same numbers."""
    jobs = """[jobs]
    a = { schedule = "20 * * * *", command = "x" }
    b = { schedule = "30 * * * *", command = "x" }"""
    going = Run("going", "manual", NOON - 900, NOON - 900, "running", started=NOON - 900)
    views = [JobView(name, "", "", True, None, JobState()) for name in "ab"]
    lanes = Lanes(views, NOON, NOON + 3600, NOON + 60)
    lanes.add_future(next_hour(tmp_path, jobs, a=JobState(runs=(going,))))
    starts = {name: [mark.start - NOON for mark in lanes.marks(name)] for name in "ab"}
    assert starts == {"a": [60, 1200], "b": [1800]}
