"""The outbox on a virtual clock, with the simulation's disk under it."""

from itertools import count

from pycron_cli.model.alerts import Alert, line_of
from pycron_cli.runtime.alerts.errors import DeliveryError
from pycron_cli.runtime.alerts.outbox import Outbox
from pycron_cli.store.journal import Journal
from tests.simulation.machine import Disk, Log
from tests.support.jobfiles import config_of
from tests.support.records import finish

CONFIG = config_of('[notifiers.chat]\ncommand = "x"\n[notifiers.mail]\ncommand = "y"')
DOWN = DeliveryError("down")


class Post:
    def __init__(self):
        self.disk, self.now, self.records = Disk(), 1000.0, []
        self.ids = (f"id{n}" for n in count())
        self.restart()

    def restart(self):
        self.journal = Journal(self.disk, Log(self.disk), self.disk)
        self.outbox = Outbox(CONFIG, self.journal, self.records.append, self.ids.__next__)
        saved = self.journal.open()
        self.outbox.restore(saved.letters, saved.backlogs)

    def add(self, *jobs, kind="failure"):
        ids = [next(self.ids) for _ in jobs]
        for job, alert_id in zip(jobs, ids, strict=True):
            self.outbox.add(Alert(alert_id, kind, line_of(finish(job, "r")), ("chat",)), self.now)
        self.journal.commit()
        return ids

    def fail_for(self, seconds):
        end, waits = self.now + seconds, []
        while self.now < end and "chat" in self.outbox.waiting():
            self.outbox.next_letter("chat", False)
            waits.append(self.outbox.failed("chat", DOWN, self.now))
            self.journal.commit()
            self.now += waits[-1]
        return waits

    def drain(self, name="chat", is_for_people=False):
        letters = []
        while name in self.outbox.waiting():
            letters.append(self.outbox.next_letter(name, is_for_people))
            self.outbox.delivered(name)
        self.journal.commit()
        return letters


def test_alerts_arrive_once_and_in_order_after_ten_minutes_and_a_restart():
    post = Post()
    ids = post.add("a", "b")
    assert post.fail_for(300)[:8] == [1, 2, 4, 8, 16, 32, 60, 60]
    post.restart()
    ids += post.add("c")
    post.fail_for(300)
    (backlog,) = post.outbox.undelivered()
    assert (backlog.waiting, backlog.oldest, backlog.error) == (3, 1000, "down")
    assert [letter.id for letter in post.drain()] == ids
    assert [letter.alerts[0].kind for letter in post.drain("mail")] == ["alert_delayed"]
    post.restart()
    assert (post.outbox.waiting(), post.outbox.undelivered()) == ([], [])


def test_a_long_outage_ends_with_a_digest_that_has_every_alert():
    post = Post()
    ids = post.add(*(f"j{n}" for n in range(2000)))[1:]
    post.fail_for(3600)
    ids += post.add(*"abcdefghijklmnop")
    post.restart()
    letters = post.drain()
    assert len(letters) == 2 and sum(letter.count for letter in letters) == 2016
    assert set(ids) <= {alert.id for letter in letters for alert in letter.alerts}


def test_a_job_that_alerts_without_end_takes_bounded_room():
    post = Post()
    post.add(*["a"] * 20_000, kind="success")
    assert sum(map(len, post.disk.facts.values())) < 500_000
    assert sum(letter.count for letter in post.drain()) == 20_000


def test_people_get_a_burst_as_a_digest_but_each_output_by_itself():
    post = Post()
    post.add(*"abcdefghijklmnop")
    post.add(*"abcdefghijklmnop", kind="output")
    assert [letter.count for letter in post.drain(is_for_people=True)] == [16] + [1] * 16


def test_an_alert_is_given_up_after_a_day_and_the_other_notifier_is_told():
    post = Post()
    post.add("a")
    assert 86400 <= sum(post.fail_for(10**6)) <= 86400 + 120
    assert [each.given_up for each in post.outbox.undelivered()] == [1]
    kinds = [letter.alerts[0].kind for letter in post.drain("mail")]
    assert kinds == [each.what for each in post.records] == ["alert_delayed", "alert_failed"]


def test_days_of_downtime_cost_no_alert():
    post = Post()
    ids = post.add("a")
    post.now += 10 * 86400
    post.fail_for(20)
    assert [letter.id for letter in post.drain()] == ids


def test_two_failing_notifiers_do_not_keep_each_other_busy():
    post, refusal = Post(), DeliveryError("no", is_final=True)
    post.add("a")
    for name in ("chat", "mail"):
        post.outbox.failed(name, refusal, post.now)
    assert post.outbox.waiting() == []
