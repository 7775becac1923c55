"""A follower's gate, spawned while its upstream is still running."""

from pycron_cli.model import events
from pycron_cli.processes import protocol
from tests.runtime.test_turn import Quiet


def messages_to_keeper(world):
    sent, send = [], world.machine.send
    world.machine.send = lambda keeper, message: (sent.append(message), send(keeper, message))
    return sent


def spawns_of(job, sent):
    return [each for each in sent if isinstance(each, protocol.Spawn) and each.terms.job == job]


def test_after_a_short_upstream_the_gate_is_there_already():
    world = Quiet()
    world.duration = lambda: 0.5
    sent = messages_to_keeper(world)
    world.go_to(60.1)
    assert len(spawns_of("b", sent)) == 1
    world.go_to(62)
    assert len(spawns_of("b", sent)) == 1
    assert world.outcomes() == [("a", "success"), ("b", "success")]


def test_no_gate_waits_for_an_upstream_that_is_known_to_be_long():
    world = Quiet()
    world.go_to(90)
    sent = messages_to_keeper(world)
    world.go_to(125)
    assert spawns_of("b", sent) == []


def test_a_power_cut_does_not_put_the_waiting_follower_in_doubt():
    world = Quiet()
    world.go_to(60.5)
    world.machine.journal.flush_state()
    world.machine.cut_power()
    world.start()
    world.go_to(90)
    assert world.outcomes() == [("a", "unknown")]


def test_a_gate_that_failed_before_its_upstream_had_ended_is_spawned_again():
    world = Quiet()
    machine, sent = world.machine, messages_to_keeper(world)
    receive, held = machine.attempts.receive, []

    def hold_back_the_first_of_b(keeper, message, now):
        first = [each.gate for each in spawns_of("b", sent)[:1]]
        if isinstance(message, protocol.Spawned) and message.gate in first:
            held.append((keeper, protocol.SpawnFailed(message.gate, "no folder")))
        else:
            receive(keeper, message, now)

    machine.attempts.receive, world.duration = hold_back_the_first_of_b, lambda: 0.5
    machine.handle(events.Triggered("a", "manual"))
    machine.turn()
    world.go_to(1.6)
    receive(*held[0], world.now)
    machine.turn()
    world.go_to(5)
    assert world.outcomes() == [("a", "success"), ("b", "success")]


def test_a_follower_runs_in_the_folder_that_its_upstream_has_just_replaced(pycron):
    (pycron.folder / "build").mkdir()
    pycron.run("""
        [jobs.a]
        command = "sleep 0.2; rm -r build; mkdir build; echo fresh > build/made"
        [jobs.b]
        after_success = "a"
        cwd = "build"
        command = "cat made"
        """)
    assert "fresh" in pycron("trigger", "a", "--wait-all").stdout + pycron("logs", "b").stdout


def test_a_follower_gets_the_values_that_were_written_after_its_gate_was_spawned(pycron):
    pycron.run("""
        [jobs.a]
        command = "sleep 0.2; echo ROWS=42 > $PYCRON_OUTPUT"
        [jobs.b]
        after_success = "a"
        command = "echo $PYCRON_OUTPUT_ROWS > rows"
        """)
    pycron("trigger", "a", "--wait-all")
    assert pycron.read("rows") == "42\n"
