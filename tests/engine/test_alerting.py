"""What deserves an alert, on a virtual clock."""

import pytest

from pycron_cli.model import events
from pycron_cli.model.alerts import Alert
from pycron_cli.model.exits import STOPPED
from pycron_cli.model.health import concerns
from tests.support.bench import HOUR, NOON, Bench

TOLD = '[settings]\nnotify = "n"\n[notifiers.n]\ncommand = "x"'


def results(bench, codes):
    for code in codes:
        bench.wait(60)
        bench.finish(code)


def concerns_of(bench, name="a"):
    return concerns(*bench.engine.view.find(name), bench.now)


def test_a_job_tells_the_settings_notifiers_unless_it_opts_out():
    bench = Bench(TOLD, a='every = "1m"', b='every = "1m", notify = []')
    bench.wait(60)
    bench.finish(1), bench.finish(1)
    assert [(each.record.job, each.notify) for each in bench.of(Alert)] == [("a", ("n",))]


@pytest.mark.parametrize(
    ("keys", "usual", "stuck_after"),
    [
        ('every = "10m"', None, 1200),
        ('every = "10m", overlap = "queue"', None, 1200),
        ('every = "10m", overlap = "allow"', None, HOUR),
        ('every = "10m", overlap = "allow"', 1, 1200),
        ('every = "10m", overlap = "allow"', 300, 3000),
        ('fixed_delay = "10m"', None, HOUR),
        ('fixed_delay = "10m"', 1, 1200),
        ('fixed_delay = "10m"', 300, 3000),
        ('every = "10m", overlap = "replace"', None, 1200),
        ("", None, HOUR),
        ("", 1000, 10_000),
    ],
)
def test_a_hung_run_is_stuck_under_every_trigger_and_overlap(keys, usual, stuck_after):
    bench = Bench(TOLD, a=keys or "enabled = true")

    def start():
        while not bench.running:
            bench.wait(1) if keys else bench.send(events.Triggered("a", next(bench.ids)))

    start()
    if usual:
        bench.wait(usual)
        bench.finish(duration=usual)
        start()
    bench.wait(stuck_after - 2)
    assert bench.alerts == []
    bench.wait(3)
    assert bench.alerts == ["stuck"] and "stuck" in concerns_of(bench)
    bench.wait(5 * HOUR)
    assert bench.alerts == ["stuck"]


def test_a_hung_run_at_the_head_of_a_backlog_is_stuck():
    bench = Bench(TOLD, a='every = "10m", catch_up = "all"')
    bench.freeze(HOUR)
    bench.wait(1201)
    assert bench.alerts == ["stuck"]


def test_one_hung_run_among_good_ones_alerts_once():
    bench = Bench(TOLD, a='every = "1m", overlap = "allow"')
    bench.wait(60)
    bench.running.clear()
    bench.wait(3 * HOUR, succeed=True)
    assert bench.alerts == ["stuck"]


def test_slow_alerts_while_the_run_goes_on_and_not_again_after_a_restart():
    bench = Bench(TOLD, a='every = "1d", warn_after = "30m"')
    bench.wait(12 * HOUR + 1799)
    assert bench.alerts == []
    bench.wait(2)
    (launch,) = bench.running.values()
    bench.restart(found=[events.RunFound("a", launch.run, True)])
    bench.wait(2 * HOUR)
    assert bench.alerts == ["slow"] and concerns_of(bench) == ("slow",)


@pytest.mark.parametrize("keys", ["enabled = true", 'every = "1h"', 'after_success = "b"'])
def test_overdue_alerts_once_whatever_the_cause_and_counts_across_restarts(keys):
    bench = Bench(TOLD, a=f'{keys}, overdue_after = "26h"', b="enabled = true")
    bench.send(events.Paused("a"))
    bench.wait(20 * HOUR)
    bench.restart()
    bench.wait(6 * HOUR - 1)
    assert bench.alerts == []
    bench.wait(2)
    bench.restart()
    bench.wait(100 * HOUR)
    bench.send(events.Triggered("a", "by-hand"))
    bench.finish()
    assert bench.alerts == ["overdue", "recovery"]


def test_a_run_that_a_stop_ends_alerts_and_is_retried_after_the_restart():
    bench = Bench(TOLD, a='every = "1h", retries = 1')
    bench.wait(HOUR)
    bench.send(events.SchedulerStopping())
    finish = bench.finish(None, signal="SIGTERM", ended_by="cancelled", detail=STOPPED)
    assert (finish.outcome, finish.will_retry, bench.alerts) == ("timeout", True, ["failure"])
    bench.restart(at=bench.now + 600)
    assert bench.finish().attempt == 2 and bench.alerts == ["failure", "recovery"]


@pytest.mark.parametrize(("last", "settled"), [(0, "recovery"), (1, "failure")])
def test_flapping_is_said_once_and_so_is_its_end(last, settled):
    bench = Bench(TOLD, a='every = "1m"')
    results(bench, [1, 0] * 13)
    assert bench.alerts == ["failure", "recovery", "failure", "flapping"]
    results(bench, [last] * 20)
    assert [(a.kind, a.has_settled) for a in bench.of(Alert)[4:]] == [(settled, True)]


def test_what_a_mute_holds_back_is_told_if_it_lasts():
    bench = Bench(TOLD, a='every = "1m"', b='overdue_after = "1m"')
    bench.send(*(events.Muted(name, NOON + 630, "ada", "repairs") for name in "ab"))
    results(bench, [1] * 10)
    assert bench.alerts == []
    results(bench, [1])
    assert bench.alerts == ["overdue", "failure"]


def test_trouble_from_before_a_job_had_a_notifier_is_told():
    bench = Bench(a='every = "1m"')
    results(bench, [1])
    bench.load(TOLD, a='every = "1m"')
    results(bench, [1])
    assert bench.alerts == ["failure"]


def test_the_hour_until_a_reminder_counts_from_delivery():
    bench = Bench(TOLD, a='every = "1m"')
    results(bench, [1] * 50)
    bench.send(events.FailureTold("a"))
    results(bench, [1] * 59)
    assert bench.alerts == ["failure"]
    results(bench, [1])
    (_, reminder) = bench.of(Alert)
    assert (reminder.failures, reminder.since) == (110, "2027-01-04T12:01:00+00:00")


def test_missed_slots_show_for_a_day_and_until_a_success():
    bench = Bench(a='every = "1h"')
    bench.freeze(3 * HOUR + 600)
    bench.wait(23 * HOUR, succeed=True)
    assert concerns_of(bench) == ("missed",)
    bench.wait(2 * HOUR, succeed=True)
    assert concerns_of(bench) == ()
