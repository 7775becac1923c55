"""With many jobs, the scheduler is asked only for those that may have changed."""

from pycron_cli.model import notices
from pycron_cli.model.control import JobView
from pycron_cli.model.records import notice
from pycron_cli.model.state import JobState, Run
from pycron_cli.reports.overview import Overview
from pycron_cli.web.watch import Watch
from tests.support.records import finish


class SlowScheduler:
    """Each answer takes 0.1 s on a virtual clock, and has its own number as every description."""

    def __init__(self):
        self.now, self.log, self.asked, self.is_up = 0.0, [], [], True
        self.watch = Watch(lambda: self, lambda: self.now)

    def read(self):
        records, self.log = self.log, []
        return records

    def ask(self, among):
        self.now += 0.1
        self.asked.append(among)
        busy = JobState(runs=(Run("r", "manual", 1, 1, "waiting"),))
        jobs = {"a": (None, JobState()), "b": (None, JobState()), "idle": (4e9, JobState())}
        jobs |= {"due": (1.0, JobState()), "busy": (None, busy)}
        number = str(len(self.asked))
        views = [JobView(n, "", number, True, *jobs[n]) for n in (among or jobs)]
        return Overview("", "", self.is_up or None, views)

    def look(self, after):
        self.now += after
        return {view.name: int(view.description) for view in self.watch.overview(self.ask).jobs}


def test_jobs_that_are_named_due_or_busy_are_fresh_within_a_second():
    scheduler = SlowScheduler()
    assert scheduler.look(0) == scheduler.look(0.5)
    scheduler.log = [finish("a", "run"), notice(1, notices.Resumed(["b"]))]
    assert scheduler.look(0.6) == {"a": 2, "b": 2, "idle": 1, "due": 2, "busy": 2}
    scheduler.look(1.1)
    scheduler.look(30)
    assert scheduler.asked == [None, ["a", "b", "busy", "due"], ["busy", "due"], None]


def test_a_restart_or_a_death_brings_a_full_list():
    scheduler = SlowScheduler()
    scheduler.look(0)
    scheduler.log = [notice(1, notices.Stopped())]
    assert scheduler.look(1.1)["idle"] == 2
    scheduler.is_up = False
    scheduler.look(1.1)
    assert scheduler.look(1.1)["idle"] == 4
