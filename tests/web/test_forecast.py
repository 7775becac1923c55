"""The timeline's future goes on from how the jobs stand."""

from pycron_cli.jobfile.load import load
from pycron_cli.model.config import Source
from pycron_cli.model.records import Finish, Skip, Start, encode_lines, instant_of
from pycron_cli.model.state import Hold, JobState, Run
from pycron_cli.reports.forecast import forecast
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History
from tests.support.records import finish

NOON = instant_of("2027-01-04T12:00:00+00:00")


def next_hour(tmp_path, jobs, **states):
    (tmp_path / "jobs.toml").write_text(f'[defaults]\ntimezone = "UTC"\n{jobs}')
    (tmp_path / "runs.jsonl").write_bytes(encode_lines([finish("a", "old", duration=1500.0)]))
    config, now = load(Source(str(tmp_path / "jobs.toml"))), NOON + 60
    history = History(StateFolder(str(tmp_path)))
    return forecast(config, config.jobs, states, history, now, now + 3600, now)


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
