"""Every fate of a slot, from a run log that the real engine wrote on a virtual clock."""

from pathlib import Path

import pytest

from pycron_cli.model import events
from pycron_cli.model.phrases import phrase
from pycron_cli.model.records import Record, encode_lines
from pycron_cli.reports.why import Subject, explain
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History
from pycron_cli.store.output import OutputFiles, OutputWriter
from tests.support.bench import HOUR, NOON, Bench
from tests.support.times import at

HOURLY = 'every = "1h"'


@pytest.fixture
def folder(tmp_path):
    return StateFolder(str(tmp_path))


@pytest.fixture
def why(folder):
    def ask(bench, time, name="a", running=True):
        job, state = bench.engine.view.find(name)
        records = [effect for effect in bench.effects if isinstance(effect, Record)]
        Path(folder.log).write_bytes(encode_lines(records))
        subject = Subject(name, job, state, job.zone, running)
        instant = time and at(time if "T" in time else f"2027-01-04T{time}Z")
        ((_, found),) = explain(
            History(folder), lambda _: subject, subject.name, instant, bench.now
        )
        return found.fate, " ".join(
            [*found.preface, *map(phrase, found.records), *found.remarks, found.output]
        )

    return ask


def test_ran_failed_retried_and_still_to_come(why, folder):
    bench = Bench(a=f"{HOURLY}, retries = 1")
    bench.wait(HOUR, succeed=True)
    bench.wait(HOUR)
    bench.finish(1)
    assert why(bench, None)[0] == "retrying"
    bench.wait(20)
    last = bench.finish(2)
    OutputWriter(OutputFiles(folder, "a", last.run, 2), 9999).write(b"x\n" * 50 + b"disk full")
    assert why(bench, "13:00:20") == ("success", "started run r1 succeeded in 0ms ")
    fate, words = why(bench, "14:00")
    assert (
        fate == "failed" and "exit code 1 after 0ms, will retry" in words and "attempt 2" in words
    )
    assert words.endswith(" " + "x\n" * 9 + "disk full")
    assert why(bench, "15:00")[0] == "upcoming"


def test_blocked_by_which_run_and_waited_for_which_pool(why):
    bench = Bench("[pools]\ndb = 1", a=f'{HOURLY}, pool = "db"', b=f'{HOURLY}, pool = "db"')
    bench.wait(2 * HOUR)
    fate, words = why(bench, "14:00")
    assert fate == "overlap" and "Run r1 was for the slot at Mon 2027-01-04 13:00:00 UTC" in words
    assert why(bench, "13:00", "b") == ("waiting", "Run r2 is waiting for pool db. ")
    bench.wait(1, succeed=True)
    assert "after waiting for pool db" in why(bench, "13:00", "b")[1]


def test_paused_asleep_down_and_not_yet_noticed(why):
    bench = Bench(a=HOURLY)
    bench.send(events.Paused("a", NOON + 1.5 * HOUR))
    bench.wait(1.6 * HOUR)
    bench.step(3 * HOUR)
    bench.now += 3 * HOUR
    bench.send(events.WasAbsent(bench.now - 3 * HOUR, "down"))
    assert why(bench, "13:00")[0] == "paused"
    assert "missed 3 slots: the machine was asleep" in why(bench, "15:00")[1]
    assert "missed 3 slots: no scheduler was running" in why(bench, "18:00")[1]
    bench.now += HOUR
    assert why(bench, None, running=False)[0] == "unsettled"


def test_moved_or_skipped_by_dst(why):
    zone = 'timezone = "Europe/Berlin"'
    bench = Bench(a=f'schedule = "30 2 * * *", {zone}', b=f'schedule = "*/30 2 * * *", {zone}')
    bench.wait(90 * 24 * HOUR, succeed=True)
    fate, words = why(bench, "2027-03-28T03:00+02:00")
    assert fate == "success" and "clocks skip 02:30, so it runs at 03:00" in words
    assert (
        "clocks skip 1h from 02:00, and its slots too"
        in why(bench, "2027-03-28T03:00+02:00", "b")[1]
    )


def test_not_scheduled_then(why):
    bench = Bench(a=f"{HOURLY}, except_dates = 2027-01-05")
    bench.wait(48 * HOUR, succeed=True)
    assert why(bench, "13:20")[1].startswith(
        "a had no slot at Mon 2027-01-04 13:20:00 UTC. It runs every 1h"
    )
    assert "except_dates" in why(bench, "2027-01-05T12:00Z")[1]
    assert "only from Mon 2027-01-04 12:00:00" in why(bench, "09:00")[1]
    bench.load(a='every = "10m"')
    assert 'Its schedule then was "every 1h"' in why(bench, "13:20")[1]
