"""Which slots a backfill takes, where the state is too young to say."""

import pytest

from pycron_cli.model.records import encode_lines, stamp
from pycron_cli.model.state import JobState
from pycron_cli.reports.backfill import slots_between, without_success
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History
from tests.support.bench import HOUR, NOON
from tests.support.jobfiles import config_of
from tests.support.records import finish

(JOB,) = config_of('[jobs.a]\nevery = "1h"\ncommand = "x"').jobs
STATE = JobState(untracked_until=NOON + 2 * HOUR, succeeded=((NOON + 3 * HOUR, NOON + 3 * HOUR),))


@pytest.fixture
def history(tmp_path):
    times = {"scheduled": stamp(NOON + HOUR), "ts": stamp(NOON + HOUR)}
    records = [finish("a", "r1", outcome="failed"), finish("a", "r2", **times)]
    (tmp_path / "runs.jsonl").write_bytes(encode_lines(records))
    return History(StateFolder(str(tmp_path)))


def test_the_run_log_answers_for_the_time_before_the_state_kept_track(history):
    slots = without_success(JOB, STATE, slots_between(JOB, NOON, NOON + 4 * HOUR), history)
    assert slots == [NOON, NOON + 2 * HOUR, NOON + 4 * HOUR]


@pytest.mark.parametrize(("first", "unreached"), [(NOON - HOUR, []), (NOON, ["n2"])])
def test_silence_is_not_taken_for_no_success(history, first, unreached):
    history.unreached = unreached
    with pytest.raises(InvalidValueError, match="not known which slots"):
        without_success(JOB, STATE, slots_between(JOB, first, NOON + 4 * HOUR), history)
