"""The claim protocol by example, against the model of etcd: no process, socket or clock."""

from itertools import count, pairwise

import pytest
from msgspec.structs import replace

from pycron_cli.model import events
from pycron_cli.model.records import Finish, Start
from tests.simulation import three_nodes
from tests.simulation.machine import Disk
from tests.support.jobfiles import config_of
from tests.support.times import at


def world_of(jobs, duration=0.1, start="2027-01-04T12:00:00.5Z"):
    world = three_nodes.World(0)
    cluster = f'[cluster]\netcd = "http://model"\nlost_after = {three_nodes.LOST_AFTER}\n'
    world.config, world.epoch = config_of(f"[pools]\np = 1\n{cluster}{jobs}"), at(start)
    world.duration, world.latency = lambda: duration, lambda: 0.001
    for node in world.nodes:
        node.config, node.machine.exit_code = world.config, lambda: 0
        node.start()
    world.every_second()
    world.run_for(1)
    return world


def records(world, kind, job):
    found = (each for node in world.nodes for each in node.machine.records())
    return sorted((r for r in found if isinstance(r, kind) and r.job == job), key=lambda r: r.ts)


def trigger(world, node, job, ids=(f"manual{n}" for n in count())):  # noqa: B008
    node.later(0, lambda: node.machine.handle(events.Triggered(job, next(ids))))
    world.run_for(0.1)


POOLED = """
    [jobs.a]
    command = "a"
    pool = "p"
    [jobs.b]
    command = "b"
    pool = "p"
    [jobs.then]
    command = "c"
    after_success = "a"
"""


def test_a_short_cut_costs_a_run_neither_its_place_nor_its_result():
    world = world_of(POOLED, duration=8)
    trigger(world, world.nodes[0], "a")
    world.cut_off(world.nodes[0], 13)  # longer than its lease
    trigger(world, world.nodes[1], "b")
    world.run_for(40)
    assert [each.outcome for each in records(world, Finish, "a")] == ["success"]
    assert records(world, Start, "b")[0].ts > records(world, Finish, "a")[0].ts
    assert len(records(world, Start, "then")) == 1


@pytest.mark.parametrize("fault", ["cut_off", "freeze"])
def test_a_node_that_is_away_too_long_ends_its_run_before_another_takes_the_place(fault):
    world = world_of(POOLED, duration=100)
    trigger(world, world.nodes[0], "a")
    getattr(world, fault)(world.nodes[0], 30)
    trigger(world, world.nodes[1], "b")
    world.run_for(40)
    assert [each.broke for each in world.history.executions] == [[], []]
    assert {each.outcome for each in records(world, Finish, "a")} == {"unknown", "timeout"}


def test_a_real_result_that_comes_late_replaces_unknown_and_its_followers_run():
    world = world_of(POOLED.replace('pool = "p"', 'overlap = "allow"'), duration=25)
    trigger(world, world.nodes[0], "a")
    world.cut_off(world.nodes[0], 30)
    world.run_for(20)
    assert world.nodes[1].machine.engine.view.find("a")[1].last.outcome == "unknown"
    world.run_for(20)
    assert world.nodes[1].machine.engine.view.find("a")[1].last.outcome == "success"
    assert len(records(world, Start, "then")) == 1


def test_a_cancel_frees_the_place_of_a_run_whose_node_has_gone():
    world = world_of(POOLED, duration=100)
    trigger(world, world.nodes[0], "a")
    world.cut_off(world.nodes[0], 99)
    world.run_for(11)
    world.nodes[1].later(0, lambda: world.nodes[1].machine.handle(events.Cancelled("a")))
    world.run_for(1)
    assert [
        each.outcome for each in records(world, Finish, "a") if each.detail.startswith("node")
    ] == ["unknown"]


@pytest.mark.parametrize("odd_zone", ["Europe/London", "Europe/Athens"])
def test_nodes_whose_zone_rules_differ_run_a_daily_slot_once(odd_zone):
    job = '[jobs.a]\ncommand = "a"\nschedule = "0 14 * * *"\ntimezone = "{}"'
    world = world_of(job.format("Europe/Berlin"), start="2027-01-04T11:59:00Z")
    odd = config_of(job.format(odd_zone)).jobs
    world.nodes[0].later(0, lambda: world.nodes[0].machine.handle(events.JobsLoaded(odd)))
    for _ in range(3):
        world.run_for(70)
        world.epoch += 3530
        for node in world.nodes:
            node.later(0, node.ring)
    assert [each.job.name for each in world.history.executions] == ["a"]


@pytest.mark.parametrize("restarted", [0, 3])
def test_a_restore_repeats_no_slot_or_booked_run_and_keeps_a_later_pause(restarted):
    world = world_of(POOLED + '[jobs.tick]\ncommand = "t"\nevery = 2\ncatch_up = "all"')
    first = world.nodes[0]
    first.later(0, lambda: first.machine.handle(events.Triggered("b", "booked", world.now + 3)))
    world.run_for(1)
    backup = world.etcd.backup()
    first.later(0, lambda: first.machine.handle(events.Paused("a")))
    world.run_for(10)
    world.etcd.restore(backup)
    for index, node in enumerate(world.nodes):
        node.die(down_for=index) if index < restarted else node.later(0, node.drop)
    world.run_for(40)
    ran = [(each.job.name, each.run.scheduled) for each in world.history.executions]
    assert len(ran) == len(set(ran))
    assert len(records(world, Start, "tick")) >= 24 and len(records(world, Start, "b")) == 1
    assert world.nodes[1].machine.engine.view.find("a")[1].pause
    assert "cluster_went_back" in {getattr(each, "what", "") for each in first.machine.records()}


@pytest.mark.parametrize("is_fresh", [False, True])
def test_a_rolling_rename_runs_each_slot_once_and_ends_with_one_key(is_fresh):
    world = world_of('[jobs.old]\nevery = "2s"\ncommand = "x"', duration=2.5)
    config = replace(world.config, jobs=(replace(world.config.jobs[0], name="new"),), digest="new")
    for node in world.nodes:
        world.run_for(12)
        if is_fresh:  # as a new container is, with no state of its own
            while node.machine.processes:
                world.run_for(0.5)
            world.run_for(0.2)
            node.die(down_for=0)
            node.config, node.machine.disk, node.machine.keepers = config, Disk(), {}
        else:
            world.deploy(node, config)
    world.run_for(12)
    ran = world.history.executions
    assert {each.job.name for each in ran} == {"old", "new"}
    assert min(b.run.scheduled - a.run.scheduled for a, b in pairwise(ran)) == 4
    assert [key for key in world.etcd.keys if b"/jobs/" in key] == [b"/pycron/test/jobs/new"]
