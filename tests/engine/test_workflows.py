"""Followers, reruns and backfills on a virtual clock."""

import pytest

from pycron_cli.model import events
from pycron_cli.model.effects import Launch
from pycron_cli.model.exits import Exit
from pycron_cli.model.records import Finish, Skip, Start
from pycron_cli.model.state import Backfill, JobState, Result
from tests.support.bench import HOUR, NOON, Bench

HOURLY = 'every = "1h"'


def slots_of(bench, job):
    return [each.scheduled[11:16] for each in bench.of(Start) if each.job == job]


def skips_of(bench, job):
    return [
        (e.scheduled[11:16], e.upstream or e.reason, e.count)
        for e in bench.of(Skip)
        if e.job == job
    ]


def end(bench, job, code=0, **values):
    """Its run passes on those values, or else its own slot."""
    run_id = next(run for run, launch in bench.running.items() if launch.job.name == job)
    run = bench.running.pop(run_id).run
    values = values or {job: bench.engine.view.job(job).slot_text(run.scheduled)[11:16]}
    bench.send(
        events.AttemptEnded(job, run, Exit(bench.now, 0, code, values=tuple(values.items())))
    )


def run_through(bench, seconds):
    until = bench.now + seconds
    while bench.now < until or bench.running:
        bench.wait(min(60, until - bench.now))
        while bench.running:
            end(bench, next(iter(bench.running.values())).job.name)


def inputs_of(bench, job):
    return [dict(each.run.inputs) for each in bench.of(Launch) if each.job.name == job]


def test_one_failed_extract_does_not_shift_the_join():
    bench = Bench(a=HOURLY, b=HOURLY, c='after_success = ["a", "b"]', d='after_success = "c"')
    bench.wait(HOUR)
    end(bench, "a"), end(bench, "b", 1)
    run_through(bench, HOUR)
    assert inputs_of(bench, "d") == [dict.fromkeys("abc", "14:00")]
    assert (skips_of(bench, "c"), skips_of(bench, "d")) == (
        [("13:00", "b", 1)],
        [("13:00", "c", 1)],
    )


@pytest.mark.parametrize(
    ("a", "b", "joined"),
    [
        ("*/15 * * * *", "20 14 * * *", [("14:15", "14:20")]),
        ("0 15 * * *", "0 14 * * *", [("15:00", "14:00")]),
        ("0 14 * * *", "0 15 * * *", [("14:00", "15:00")]),
        ("30 * * * *", "0 */2 * * *", [("13:30", "14:00"), ("15:30", "16:00")]),
    ],
)
def test_the_least_frequent_leads_and_others_count_by_their_latest_slot(a, b, joined):
    bench = Bench(a=f'schedule = "{a}"', b=f'schedule = "{b}"', c='after_success = ["a", "b"]')
    run_through(bench, 5 * HOUR)
    assert [(each["a"], each["b"]) for each in inputs_of(bench, "c")] == joined
    assert slots_of(bench, "c") == [max(pair) for pair in joined]


def test_a_slow_leader_still_gets_the_values_of_its_own_time():
    bench = Bench(a='every = "1m"', b='schedule = "0 13 * * *"', c='after_success = ["a", "b"]')
    for _ in range(6 * 60):
        bench.wait(60)
        end(bench, "a")
    end(bench, "b")
    assert inputs_of(bench, "c") == [{"a": "13:00", "b": "13:00"}]


def test_caught_up_slots_each_get_a_follower_run_in_order_and_missed_ones_a_record():
    bench = Bench(a=f'{HOURLY}, catch_up = "all", catch_up_within = "5h"', b='after_success = "a"')
    bench.freeze(8.5 * HOUR)
    for _ in range(5):
        end(bench, "a")
    run_through(bench, 0)
    assert slots_of(bench, "b") == slots_of(bench, "a") == [f"{h}:00" for h in range(16, 21)]
    assert skips_of(bench, "b") == [("13:00", "a", 3)]


def test_a_followers_backlog_is_bounded_and_what_it_drops_has_a_record(monkeypatch):
    monkeypatch.setattr("pycron_cli.engine.pending.MOST_PENDING", 20)
    bench = Bench(a='every = "1m"', b='after_success = "a"')
    for _ in range(23):
        bench.wait(60)
        end(bench, "a")
    assert skips_of(bench, "b") == [("12:02", "missed", 1), ("12:03", "missed", 1)]


def test_upstreams_with_no_schedule_join_by_their_next_success():
    bench = Bench(a="enabled = true", b="enabled = true", c='after_success = ["a", "b"]')
    for name in "aabba":
        bench.wait(60)
        bench.send(events.Triggered(name, next(bench.ids)))
        run_through(bench, 0)
    assert inputs_of(bench, "c") == [{"a": "12:02", "b": "12:03"}, {"a": "12:05", "b": "12:04"}]


def test_a_slot_waits_for_the_next_success_of_an_unscheduled_upstream():
    bench = Bench(a=HOURLY, ok="enabled = true", c='after_success = ["a", "ok"]')
    run_through(bench, HOUR + 600)
    assert slots_of(bench, "c") == []
    bench.send(events.Triggered("ok", "approval"))
    run_through(bench, HOUR)
    assert (inputs_of(bench, "c"), skips_of(bench, "c")) == ([{"a": "13:00", "ok": "13:10"}], [])


def test_a_diamond_that_is_triggered_twice_never_mixes_its_runs():
    after = 'after_success = "a"'
    bench = Bench(a="enabled = true", b=after, c=after, d='after_success = ["b", "c"]')
    for _ in range(2):
        bench.wait(60)
        bench.send(events.Triggered("a", next(bench.ids)))
        end(bench, "a"), end(bench, "b")
    run_through(bench, 0)
    assert inputs_of(bench, "d") == [dict.fromkeys("abc", slot) for slot in ("12:01", "12:02")]


def test_a_trigger_stands_in_for_a_failed_slot_and_only_then():
    bench = Bench(a=HOURLY, b=HOURLY, c='after_success = ["a", "b"]')
    bench.wait(HOUR)
    end(bench, "a"), end(bench, "b", 1)
    for _ in range(2):
        bench.wait(600)
        bench.send(events.Triggered("b", next(bench.ids), env=(("K", "v"),)))
        run_through(bench, 0)
    assert (slots_of(bench, "b"), slots_of(bench, "c")) == (["13:00", "13:00", "13:20"], ["13:00"])
    assert [each.run.env for each in bench.of(Launch) if each.job.name == "c"] == [(("K", "v"),)]


def test_handlers_run_once_for_a_final_failure_and_clean_up_runs_however_it_ended():
    bench = Bench(
        a=f"{HOURLY}, retries = 1", b=HOURLY, c='after_success = ["a", "b"]',
        handler='after_failure = ["a", "b"]', clean='after_done = ["handler", "c"]',
    )  # fmt: skip
    bench.wait(HOUR)
    end(bench, "a", 1)
    assert slots_of(bench, "handler") == []
    bench.wait(60)
    end(bench, "a", 1), end(bench, "b", 1)
    assert slots_of(bench, "clean") == []
    run_through(bench, HOUR)
    assert (slots_of(bench, "handler"), slots_of(bench, "clean")) == (["13:00"], ["13:00", "14:00"])


def test_a_rerun_has_the_same_inputs_and_a_diamond_below_it_runs_once():
    after = 'after_success = "b"'
    bench = Bench(
        a=HOURLY, b='after_success = "a"', c=after, d=after, e='after_success = "d"',
        f='after_success = ["c", "e"]',
    )  # fmt: skip
    run_through(bench, 3 * HOUR)
    assert bench.refusal_of(events.Rerun("b", "again", NOON + HOUR)) is None
    run_through(bench, 0)
    again = [each.job for each in bench.of(Start) if each.trigger == "rerun"]
    assert sorted(again) == list("bcdef") and inputs_of(bench, "b")[-1] == {"a": "13:00"}
    assert "has not ended" in bench.refusal_of(events.Rerun("b", "early", NOON + 4 * HOUR))


def test_a_run_is_never_started_without_values_that_were_dropped():
    bench = Bench(a='every = "1m"', b='after_success = "a"')
    for _ in range(12):
        bench.wait(60)
        end(bench, "a", BIG="x" * 64_000)
    run_through(bench, 0)
    outcomes = [each.outcome for each in bench.of(Finish) if each.job == "b"]
    assert outcomes == ["success"] + ["error"] * 4 + ["success"] * 7


def test_a_backfill_keeps_order_survives_a_restart_and_costs_the_schedule_no_slot():
    bench = Bench(a=HOURLY, b='after_success = "a"')
    run_through(bench, HOUR + 1800)
    bench.send(events.BackfillBegun("a", Backfill(((NOON - 2 * HOUR, NOON + HOUR),), 1, False)))
    bench.wait(2 * HOUR)
    (launch,) = bench.running.values()
    bench.restart(found=[events.RunFound("a", launch.run, True)])
    run_through(bench, 0)
    assert slots_of(bench, "a") == ["13:00", "10:00", "14:00", "15:00", "11:00", "12:00"]
    assert sorted(slots_of(bench, "b")) == sorted(slots_of(bench, "a")) and bench.skips == []
    state = bench.engine.view.find("a")[1]
    assert (state.backfill, state.succeeded) == (None, ((NOON - 2 * HOUR, NOON + 3 * HOUR),))
    last = [e.run.last_success for e in bench.of(Launch) if e.job.name == "a"]
    assert last == [None, None, NOON + HOUR, NOON + 2 * HOUR, NOON - 2 * HOUR, NOON - HOUR]


@pytest.mark.parametrize(("pool", "at_once"), [("", 3), ("p", 2)])
def test_a_parallel_backfill_respects_pools_waits_for_followers_and_can_be_cancelled(pool, at_once):
    bench = Bench("[pools]\np = 2", a=f'{HOURLY}, pool = "{pool}"', b='after_success = "a"')
    bench.send(events.BackfillBegun("a", Backfill(((NOON - 5000 * HOUR, NOON),), 3, False)))
    assert len(bench.running) == at_once
    while any(launch.job.name == "a" for launch in bench.running.values()):
        end(bench, "a")
    assert len(slots_of(bench, "a")) < 20
    bench.send(events.Cancelled("a"))
    run_through(bench, 0)
    assert slots_of(bench, "b") == slots_of(bench, "a") and len(slots_of(bench, "a")) < 20


def test_waiting_for_a_condition_holds_no_place_in_the_pool():
    bench = Bench(
        "[pools]\np = 1", a=f'{HOURLY}, pool = "p", wait_for = "x"', b=f'{HOURLY}, pool = "p"'
    )
    bench.wait(HOUR)
    assert [each.job for each in bench.of(Start)] == ["b"] and len(bench.running) == 2


def test_a_join_that_the_first_release_left_half_done_is_completed():
    jobs = {"a": HOURLY, "b": HOURLY, "c": 'after_success = ["a", "b"]'}
    bench = Bench(**jobs)
    bench.wait(HOUR + 60)
    ended = NOON + HOUR + 30
    bench.states["a"] = JobState(
        bench.states["a"].schedule_key, NOON + HOUR, last=Result("r", "success", ended, 30, 0, "n"),
        last_success=ended, success_mark=ended,
    )  # fmt: skip
    b_runs = next(each.run for each in bench.running.values() if each.job.name == "b")
    bench.restart(found=[events.RunFound("b", b_runs, True)])
    end(bench, "b")
    assert slots_of(bench, "c") == ["13:00"]


def test_a_chain_of_a_thousand_is_skipped_in_one_turn():
    chain = {f"j{n + 1}": f'after_success = "j{n}"' for n in range(1000)}
    bench = Bench(j0=HOURLY, **chain)
    bench.wait(HOUR)
    end(bench, "j0", 1)
    assert skips_of(bench, "j1000") == [("13:00", "j999", 1)]


@pytest.mark.parametrize(
    ("dates", "days"),
    [('"2027-01-05..2027-01-07"', "08 09"), ('"01-06"', "05 07 08 09"), ('["12-30..01-08"]', "09")],
)
def test_except_dates_takes_ranges_and_yearly_dates(dates, days):
    bench = Bench(a=f'schedule = "0 3 * * *", except_dates = {dates}')
    bench.wait(5 * 24 * HOUR, succeed=True)
    assert [each.scheduled[8:10] for each in bench.of(Start)] == days.split()
    timetable, until = bench.config.jobs[0].timetable, NOON + 800 * 24 * HOUR
    assert timetable.count(NOON, until) == len(list(timetable.slots(NOON, until)))
