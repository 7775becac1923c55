"""A clock or a zone that changes under the engine, and schedules that change while it is down."""

import pytest

from pycron_cli.model import events, notices
from pycron_cli.model.records import Notice, Skip, Start
from tests.support.bench import HOUR, NOON, Bench
from tests.support.times import at

DAY = 24 * HOUR


def slots(bench):
    return [start.scheduled for start in bench.of(Start)]


def said(bench, kind):
    return [each.body for each in bench.of(Notice) if isinstance(each.body, kind)]


@pytest.mark.parametrize("schedule", ["0 * * * *", "0 13 * * *"])
@pytest.mark.parametrize("setback", [60, 61, 3 * HOUR + 1, 9 * DAY])
def test_a_clock_that_is_set_back_repeats_no_slot(schedule, setback):
    bench = Bench(a=f'schedule = "{schedule}"')
    bench.wait(HOUR + 10, succeed=True)
    bench.step(-setback)
    bench.wait(setback + DAY, succeed=True)
    assert len(slots(bench)) == len(set(slots(bench)))
    assert slots(bench)[-1] == "2027-01-05T13:00:00+00:00"


@pytest.mark.parametrize("restart", [False, True])
def test_a_boot_in_1970_repeats_nothing_and_catches_up_only_what_was_missed(restart):
    bench = Bench(a='every = "1h", catch_up = "all"')
    bench.wait(2 * HOUR, succeed=True)
    bench.restart(at=30) if restart else bench.step(30 - bench.now)
    bench.wait(2 * HOUR, succeed=True)
    assert [
        (each.waiting, "must wait" in each.error) for each in said(bench, notices.ClockBehind)
    ] == [(1, True)]
    bench.step(NOON + 4.5 * HOUR - bench.now)
    bench.wait(1, succeed=True)
    assert (bench.starts, bench.skips) == (["13:00", "14:00", "15:00", "16:00"], [])


def test_a_job_first_seen_in_1970_has_missed_nothing():
    bench = Bench(now=30, a='every = "1h", catch_up = "all"')
    bench.step(NOON)
    bench.wait(HOUR, succeed=True)
    assert (bench.starts, bench.skips) == (["13:00"], [])


@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_was_wrongly_ahead_is_followed_back_and_what_ran_then_is_passed_over(restart):
    bench = Bench(a='every = "1h"')
    bench.wait(HOUR + 600, succeed=True)
    bench.step(5 * HOUR)
    bench.wait(HOUR, succeed=True)
    bench.restart(at=bench.now - 5 * HOUR) if restart else bench.step(-5 * HOUR)
    bench.wait(6 * HOUR, succeed=True)
    assert bench.starts == ["13:00", "19:00", "15:00", "16:00", "17:00", "18:00", "20:00"]
    assert [each.waiting for each in said(bench, notices.ClockBehind)] == [0]


def test_a_reset_overrules_what_was_settled():
    bench = Bench(a='every = "1h"')
    bench.wait(5 * HOUR, succeed=True)
    bench.step(-3 * HOUR)
    bench.send(events.Resumed("a", reset=True))
    bench.wait(HOUR, succeed=True)
    assert bench.starts[-2:] == ["17:00", "15:00"]


def test_a_pause_ends_by_the_wall_clock_across_a_suspend():
    bench = Bench(a='every = "1h"')
    bench.send(events.Paused("a", NOON + 2.5 * HOUR))
    bench.step(2.75 * HOUR)
    bench.wait(HOUR, succeed=True)
    assert (bench.skips, bench.starts) == ([("paused", "13:00", 2)], ["15:00"])


@pytest.mark.parametrize(
    ("zone", "later"),
    [
        ("America/New_York", ["2027-01-05T14:00:00-05:00"]),
        ("Asia/Tokyo", ["2027-01-05T14:00:00+09:00"]),
    ],
)
def test_a_daily_slot_does_not_come_again_in_another_zone(zone, later):
    bench = Bench(a='schedule = "0 14 * * *"')
    bench.wait(3 * HOUR, succeed=True)
    bench.load(a=f'schedule = "0 14 * * *", timezone = "{zone}"')
    bench.wait(DAY + 5 * HOUR, succeed=True)
    assert slots(bench) == ["2027-01-04T14:00:00+00:00", *later]


def test_a_slot_that_a_change_of_zone_jumps_over_has_a_record():
    bench = Bench(a='schedule = "0 14 * * *"')
    bench.load(a='schedule = "0 14 * * *", timezone = "Asia/Tokyo"')
    assert [(each.scheduled, each.cause) for each in bench.of(Skip)] == [
        ("2027-01-04T14:00:00+09:00", "rescheduled")
    ]


@pytest.mark.parametrize(
    ("keys", "starts", "missed"),
    [
        ('every = "1d"', [], 3),
        ('every = "1d", catch_up = "last"', ["15:00"], 2),
        ('every = "1d", catch_up = "all"', ["13:00", "14:00", "15:00"], 0),
        ('every = "1h", catch_up = "all", enabled = false', [], 3),
    ],
)
def test_a_schedule_edited_while_down_accounts_for_its_old_slots(keys, starts, missed):
    bench = Bench(a='every = "1h"')
    bench.restart(at=NOON + 3.5 * HOUR, a=keys)
    bench.wait(1, succeed=True)
    assert bench.starts == starts
    assert [(each.count, each.cause) for each in bench.of(Skip)] == [(missed, "down")] * bool(
        missed
    )


@pytest.mark.parametrize("while_down", [False, True])
def test_a_renamed_job_keeps_its_pause_and_its_cursor(while_down):
    bench = Bench(old='every = "1h"')
    bench.send(events.Paused("old"))
    if while_down:
        bench.restart(at=NOON + 1.5 * HOUR, new='every = "1h"')
    else:
        bench.send(events.JobsRenamed({"old": "new"}))
        bench.load(new='every = "1h"')
    bench.wait(NOON + 2.5 * HOUR - bench.now)
    assert bench.starts == []
    assert [(each.job, each.reason) for each in bench.of(Skip)] == [("new", "paused")] * 2


@pytest.mark.parametrize("policy", ["last", "all"])
def test_jobs_with_jitter_do_not_catch_up_together(policy):
    keys = f'schedule = "0 13 * * *", jitter = "30m", catch_up = "{policy}"'
    bench = Bench(**{f"j{n}": keys for n in range(200)})
    bench.restart(at=NOON + 3 * HOUR)
    bench.wait(HOUR, succeed=True)
    delays = sorted(at(start.ts) - NOON - 3 * HOUR for start in bench.of(Start))
    assert len(set(delays)) == 200 and delays[0] < 60 and 1700 < delays[-1] <= 1800


def test_reboot_waits_for_the_next_boot_when_first_seen_on_a_machine_that_is_long_up():
    bench = Bench(a='schedule = "@reboot"')
    for boot, is_boot in (("first", False), ("first", False)):
        bench.restart(boot=boot, is_boot=is_boot)
    assert (bench.starts, said(bench, notices.BootAwaited)) == ([], [notices.BootAwaited("a")])
    bench.restart(boot="second", is_boot=False)  # a user's scheduler may start long after a boot
    assert len(bench.starts) == 1


def test_nothing_that_was_due_while_the_state_failed_is_run_again():
    bench = Bench(a='every = "1h", catch_up = "all"', b='every = "1d"')
    bench.send(events.Triggered("b", "booked", NOON + 60))
    bench.restart(at=NOON + 3.5 * HOUR, unsaved_until=NOON + 2.5 * HOUR)
    bench.wait(1, succeed=True)
    assert bench.starts == ["15:00"]
    assert [(each.count, each.cause) for each in bench.of(Skip)] == [(2, "unsaved")]


def test_a_job_that_loses_its_jitter_while_that_holds_it_back_is_on_time_again():
    bench = Bench(a='every = "1h", jitter = "1h", catch_up = "last"')
    bench.restart(at=NOON + 3.01 * HOUR)
    bench.load(a='every = "1h"')
    assert bench.engine.view.find("a")[1].catch_up_at is None
    assert bench.engine.next_wake() == NOON + 4 * HOUR
