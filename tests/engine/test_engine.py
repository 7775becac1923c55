"""Each rule by example, on a virtual clock that starts at 12:00 on 4 January 2027."""

from collections import Counter

import pytest

from pycron_cli.engine.context import Context
from pycron_cli.model import events
from pycron_cli.model.alerts import Alert
from pycron_cli.model.effects import End
from pycron_cli.model.records import Finish, Notice, Skip, Start
from pycron_cli.model.slots import due_time
from tests.support.bench import HOUR, NOON, Bench
from tests.support.times import at


@pytest.mark.parametrize(
    ("keys", "starts", "skipped"),
    [
        ('overlap = "skip"', ["12:01"], ["12:02", "12:03", "12:04"]),
        ('overlap = "queue"', ["12:01", "12:02"], ["12:03", "12:04"]),
        ('overlap = "replace"', ["12:01", "12:04"], []),
        ('overlap = "allow", max_instances = 3', ["12:01", "12:02", "12:03"], ["12:04"]),
    ],
)
def test_overlap(keys, starts, skipped):
    bench = Bench(a=f'every = "1m", {keys}')
    bench.wait(250)
    bench.finish()
    assert bench.starts == starts
    assert bench.skips == [("overlap", slot, 1) for slot in skipped]
    assert {skip.blocked_by for skip in bench.of(Skip)} <= {"r1"}
    assert {end.run_id for end in bench.of(End)} == ({"r1"} if "replace" in keys else set())


@pytest.mark.parametrize(
    ("keys", "frozen_for", "starts", "missed"),
    [
        ("", 3 * HOUR + 60, ["15:00"], ("13:00", 2)),
        ("", 3 * HOUR + 61, [], ("13:00", 3)),
        (', max_late = "10m"', 3 * HOUR + 600, ["15:00"], ("13:00", 2)),
        (', catch_up = "last"', 3 * HOUR + 900, ["15:00"], ("13:00", 2)),
        (', catch_up = "last", catch_up_within = "5m"', 3 * HOUR + 900, [], ("13:00", 3)),
        (
            ', catch_up = "all", catch_up_within = "2h"',
            3 * HOUR + 900,
            ["14:00", "15:00"],
            ("13:00", 1),
        ),
    ],
)
def test_slots_noticed_late(keys, frozen_for, starts, missed):
    bench = Bench(a=f'every = "1h"{keys}')
    bench.freeze(frozen_for)
    bench.wait(1, succeed=True)
    assert (bench.starts, bench.skips) == (starts, [("missed", *missed)])


def test_the_backlog_keeps_the_newest_thousand_and_new_slots_join_it():
    bench = Bench(a='every = "1m", catch_up = "all"')
    bench.freeze(1500 * 60)
    bench.wait(60)
    assert len(bench.running) == 1
    bench.wait(1, succeed=True)
    assert bench.skips == [("missed", "12:01", 500)]
    slots = [at(start.scheduled) for start in bench.of(Start)]
    assert slots == [NOON + 60 * n for n in range(501, 1502)]


def test_a_clock_step_keeps_the_length_of_a_retry_delay():
    bench = Bench(a='at = 2027-01-04T12:00:01, retries = 1, retry_delay = "100s"')
    bench.wait(1)
    bench.finish(1)
    bench.step(HOUR)
    assert 100 <= bench.engine.next_wake() - bench.now <= 110


def test_retry_delays_double_up_to_their_limit():
    bench = Bench(a='at = 2027-01-04T12:00:01, retries = 4, retry_max_delay = "50s"')
    bench.wait(1)
    for delay in (10, 20, 40, 50):
        assert bench.finish(1).will_retry
        wait = bench.engine.next_wake() - bench.now
        assert delay <= wait <= delay * 1.1
        bench.wait(wait)
    assert not bench.finish(1).will_retry
    assert [start.attempt for start in bench.of(Start)] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("how", "outcome", "retried"),
    [
        ({"code": 3}, "success", False),
        ({"code": 0}, "failed", True),
        ({"code": 7}, "failed", False),
        ({"code": 3, "ended_by": "timeout"}, "timeout", True),
        ({"code": None, "error": "no"}, "error", False),
        ({"code": None}, "unknown", False),
    ],
)
def test_outcomes(how, outcome, retried):
    bench = Bench(a='every = "1m", retries = 1, success_codes = 3, no_retry_codes = 7')
    bench.wait(60)
    finish = bench.finish(**how)
    assert (finish.outcome, finish.will_retry) == (outcome, retried)


NOTIFIED = '[notifiers.n]\ncommand = "x"'


def test_a_new_slot_ends_a_pending_retry_and_makes_its_failure_final():
    bench = Bench(NOTIFIED, a='every = "1m", retries = 1, retry_delay = "1h", notify = "n"')
    bench.wait(60)
    bench.finish(1)
    assert bench.alerts == []
    bench.wait(60)
    assert [notice.what for notice in bench.of(Notice)] == ["schedules", "retry_dropped"]
    assert (bench.starts, bench.alerts) == (["12:01", "12:02"], ["failure"])


def test_under_catch_up_all_a_new_slot_waits_for_the_retry():
    bench = Bench(a='every = "1m", retries = 1, retry_delay = "70s", catch_up = "all"')
    bench.wait(60)
    bench.finish(1)
    bench.wait(80, succeed=True)
    assert bench.starts == ["12:01", "12:01", "12:02"]


def test_waiting_runs_start_by_priority_then_slot_then_file_order():
    def job(minute, priority=0):
        return f'at = 2027-01-04T12:0{minute}:00, pool = "db", priority = {priority}'

    bench = Bench(
        "[pools]\ndb = 1", late=job(3), b=job(2), a=job(2), urgent=job(4, -1), first=job(1)
    )
    bench.wait(9 * HOUR)
    bench.wait(1, succeed=True)
    assert [start.job for start in bench.of(Start)] == ["first", "urgent", "b", "a", "late"]
    assert [start.waited_for for start in bench.of(Start)] == [None, *["pool:db"] * 4]


def test_max_parallel():
    bench = Bench("[settings]\nmax_parallel = 1", a='every = "1h"', b='every = "1h", priority = -1')
    bench.wait(HOUR)
    bench.finish()
    assert [(s.job, s.waited_for) for s in bench.of(Start)] == [("b", None), ("a", "max_parallel")]


def test_fixed_delay_counts_from_the_end_of_each_run():
    bench = Bench(a='fixed_delay = "10m"')
    bench.wait(300)
    bench.finish(1)
    bench.wait(HOUR)
    assert (bench.starts, bench.skips) == (["12:00", "12:15"], [])


def test_a_new_fixed_delay_runs_at_once_even_after_the_clock_was_set_back():
    bench = Bench(a='schedule = "0 13 * * *"')
    bench.wait(HOUR, succeed=True)
    bench.step(-HOUR)
    bench.load(a='fixed_delay = "10m"')
    assert bench.starts == ["13:00", "12:00"]


def test_after_success_waits_for_each_job_to_succeed_anew():
    bench = Bench(a='every = "1m"', b='every = "3m"', c='after_success = ["a", "b"]')
    bench.wait(400, succeed=True)
    assert [s.scheduled[11:16] for s in bench.of(Start) if s.job == "c"] == ["12:03", "12:06"]


def test_jitter_is_steady_bounded_and_where_lateness_is_judged_from():
    bench = Bench(a='every = "1h", jitter = "30m"')
    job = bench.engine.view.job("a")
    bench.wait(50 * HOUR + 1800, succeed=True)
    offsets = [at(start.ts) - at(start.scheduled) for start in bench.of(Start)]
    assert len(offsets) == 50 and 0 <= min(offsets) < 300 and 1500 < max(offsets) < 1800
    assert offsets[0] == pytest.approx(due_time(job, NOON + HOUR, "seed") - NOON - HOUR, abs=1e-5)
    assert due_time(job, NOON, "seed") != due_time(job, NOON, "another machine")


def test_paused_slots_are_recorded_and_never_caught_up():
    bench = Bench(a='every = "1m", catch_up = "all"')
    bench.send(events.Paused("a", NOON + 150))
    bench.freeze(250)
    bench.wait(1, succeed=True)
    assert (bench.skips, bench.starts) == ([("paused", "12:01", 2)], ["12:03", "12:04"])


def test_a_pause_holds_a_retry_but_not_a_trigger():
    bench = Bench(a="at = 2027-01-04T12:00:01, retries = 1", b="enabled = false")
    bench.wait(1)
    bench.finish(1)
    bench.send(events.Paused("a"), events.Paused("b"), events.Triggered("b", "manual"))
    bench.wait(HOUR)
    assert list(bench.running) == ["manual"]
    assert "run manual of b is running" in bench.refusal_of(events.Triggered("b", "again"))
    assert bench.refusal_of(events.Resumed("a")) is None
    assert list(bench.running) == ["manual", "r1"]


def test_a_rescheduled_job_has_missed_nothing_and_a_disabled_one_loses_its_unstarted_runs():
    bench = Bench(a='every = "1d", catch_up = "all"', b='every = "1h", overlap = "queue"')
    bench.wait(2 * HOUR + 30)
    bench.load(a='every = "1m", catch_up = "all"', b='every = "1h", enabled = false')
    assert (bench.skips, bench.starts) == ([], ["13:00"])
    assert [(f.outcome, f.detail) for f in bench.of(Finish)] == [
        ("cancelled", "the job was disabled")
    ]


def test_failures_alert_once_an_hour_and_recovery_once():
    bench = Bench(NOTIFIED, a='every = "1m", notify = "n", notify_after_failures = 3')
    for code in [1] * 2 + [0] + [1] * 70 + [0] * 3:
        bench.wait(60)
        bench.finish(code)
    assert [(a.kind, a.record.scheduled[11:16]) for a in bench.of(Alert)] == [
        ("failure", "12:06"), ("failure", "13:06"), ("recovery", "13:14"),
    ]  # fmt: skip


def test_stuck_and_missed_alert_once_until_the_next_success():
    bench = Bench(NOTIFIED, a='every = "1h", notify = "n"')
    for expected in (["stuck", "missed"], ["stuck", "missed"] * 2):
        bench.wait(6 * HOUR)
        bench.freeze(HOUR + 900)
        bench.freeze(HOUR)
        bench.finish()
        assert bench.alerts == expected


def test_nodes_share_slots_evenly_and_exactly_one_goes_first():
    contexts = [Context(name, "", "", None) for name in ("web-1", "web-2", "web-3")]
    firsts = Counter()
    for context in contexts:
        context.live_nodes = frozenset(each.node for each in contexts)
    for slot in range(3000):
        waits = {each.deference("job", NOON + slot, 60): each.node for each in contexts}
        assert sorted(waits) == [0, 0.5, 0.65]
        firsts[waits[0]] += 1
    assert all(900 < share < 1100 for share in firsts.values())


def test_a_fault_in_one_job_is_recorded_once_and_stops_no_other(monkeypatch):
    def due_time(job, slot, seed):
        return slot if job.name == "good" else 1 / 0

    monkeypatch.setattr("pycron_cli.engine.slots.due_time", due_time)
    bench = Bench(bad='every = "1m"', good='every = "1m"')
    bench.wait(180, succeed=True)
    (fault,) = (each.body for each in bench.of(Notice) if each.what == "internal_error")
    assert (fault.job, fault.error.split()[0]) == ("bad", "ZeroDivisionError")
    assert [start.job for start in bench.of(Start)] == ["good"] * 3
    monkeypatch.undo()
    bench.wait(60, succeed=True)
    assert "bad" in [start.job for start in bench.of(Start)]
    assert bench.skips == [("missed", "12:01", 3)]


def test_a_delay_counts_from_the_real_end_of_a_run_that_is_reported_late():
    bench = Bench(a='fixed_delay = "10m"')
    bench.now += 400
    bench.finish(ended=NOON + 60)
    assert bench.engine.next_wake() == NOON + 660
