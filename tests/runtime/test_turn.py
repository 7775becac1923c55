"""The turn and its recovery, on the simulation's machine: no process, socket or clock."""

from itertools import count
from random import Random
from unittest.mock import Mock

import pytest

from pycron_cli.model import events
from pycron_cli.model.records import Finish, Start
from pycron_cli.processes import protocol
from tests.simulation.checker import History
from tests.simulation.machine import CrashError, Machine
from tests.support.bench import NOON
from tests.support.jobfiles import config_of

CHAIN = '[jobs.a]\nevery = "1m"\ncommand = "a"\n[jobs.b]\nafter_success = "a"\ncommand = "b"\n'


class Quiet:
    """A world in which only what a test does happens."""

    writes_values = False

    def __init__(self, jobs=CHAIN):
        self.rng, self.now, self.history = Random(0), NOON + 1, History()
        self.ids, self.config = (f"id{n}" for n in count()), config_of(jobs)
        self.machine = Machine(self, "node")
        self.machine.exit_code = lambda: 0
        self.start()

    uptime = property(lambda self: self.now - NOON)

    def start(self):
        self.machine.start(self.config)
        self.machine.turn()

    def go_to(self, seconds):
        machine = self.machine
        while self.now < NOON + seconds:
            wake = machine.wake if machine.scheduler else NOON + seconds
            self.now = min(NOON + seconds, wake, NOON + machine.next_exit)
            machine.reap()
            if machine.scheduler:
                machine.turn()

    def outcomes(self):
        return [(r.job, r.outcome) for r in self.machine.records() if isinstance(r, Finish)]

    def duration(self):
        return 10

    def executed(self, execution):
        self.history.add(execution, self.config)

    def observe(self, machine, turn):
        pass

    def committed(self):
        pass


def test_a_run_that_ends_with_no_scheduler_keeps_its_result_and_its_follower():
    world = Quiet()
    world.go_to(61)
    world.machine.kill_scheduler()
    world.go_to(80)
    world.start()
    world.go_to(95)
    assert world.outcomes() == [("a", "success"), ("b", "success")]


def test_a_run_outlives_its_keeper():
    world = Quiet()
    world.go_to(61)
    world.machine.kill_keeper()
    world.go_to(75)
    assert world.outcomes() == [("a", "success")]


def die_at_open(world):
    def send(keeper, message):
        if isinstance(message, protocol.Open):
            del world.machine.send
            raise CrashError
        Machine.send(world.machine, keeper, message)

    world.machine.send = send
    with pytest.raises(CrashError):
        world.machine.turn()
        world.go_to(61)


def test_a_slot_whose_gate_was_never_opened_is_run_by_the_next_scheduler():
    world = Quiet()
    die_at_open(world)
    world.machine.kill_scheduler()
    world.start()
    world.go_to(75)
    assert world.outcomes() == [("a", "success")]


def test_a_run_that_was_opened_and_never_committed_is_recorded_and_not_repeated():
    world = Quiet()
    world.go_to(59.99)
    world.machine.journal.commit = Mock(side_effect=CrashError)
    with pytest.raises(CrashError):
        world.go_to(61)
    assert len(world.history.executions) == 1
    world.machine.kill_scheduler()
    world.start()
    world.go_to(75)
    assert world.outcomes() == [("a", "success")]
    assert [each.job.name for each in world.history.executions] == ["a", "b"]


def test_a_run_that_was_committed_and_never_opened_is_an_error_and_not_unknown():
    world = Quiet()
    world.machine.handle(events.Triggered("a", "manual"))
    die_at_open(world)
    world.machine.kill_scheduler()
    world.start()
    assert (world.outcomes(), world.history.executions) == ([("a", "error")], [])


@pytest.mark.parametrize("restarts", [0, 1, 2])
def test_a_job_that_is_renamed_as_it_runs_gets_no_second_copy(restarts):
    world = Quiet('[jobs.old]\nevery = "4s"\ncommand = "a"')
    world.go_to(5)
    world.config = config_of('[jobs.new]\nevery = "4s"\ncommand = "a"')
    if not restarts:
        world.machine.handle(events.JobsRenamed({"old": "new"}))
        world.machine.handle(events.JobsLoaded(world.config.jobs))
    for _ in range(restarts):
        world.machine.kill_scheduler()
        world.start()
    world.go_to(27)
    assert [(each.job.name, each.at - NOON) for each in world.history.executions] == [
        ("old", 4),
        ("new", 16),
    ]
    assert world.outcomes() == [("old", "success"), ("new", "success")]


def test_a_slot_whose_commit_a_power_cut_takes_is_unknown_and_does_not_run_again():
    world = Quiet()
    world.go_to(59.99)
    world.machine.journal.flush_state = lambda: None
    world.go_to(60.1)
    world.machine.disk.versions[1:] = []
    world.machine.disk.lines[world.machine.disk.versions[0][1] :] = []
    world.machine.cut_power()
    world.start()
    world.go_to(90)
    assert (world.outcomes(), len(world.history.executions)) == ([("a", "unknown")], 1)


def test_no_gate_opens_before_the_flush_and_jobs_due_together_share_one():
    world = Quiet("".join(f'[jobs.j{n}]\ncommand = "x"\n' for n in range(50)))
    machine = world.machine
    for job in world.config.jobs:
        machine.handle(events.Triggered(job.name, next(world.ids)))
    machine.scheduler.turn(world.now)
    for keeper, message in machine.inbox:
        machine.attempts.receive(keeper, message, world.now)
    machine.scheduler.turn(world.now)
    assert sum(isinstance(each, Start) for each in machine.records()) == 50
    assert world.history.executions == []
    machine.journal.flush_state()
    machine.scheduler.turn(world.now)
    assert len(world.history.executions) == 50
