"""A few seeds of each world. `python -m tests.simulation 10000` gives the long form."""

from typing import get_args

import pytest
from msgspec.structs import replace

from pycron_cli.cluster import ledger, receipts, repairs, session
from pycron_cli.cluster.mirror import Mirror
from pycron_cli.model.records import Finish, Skip, Start, TriggerName
from pycron_cli.runtime.alerts.outbox import Outbox
from pycron_cli.runtime.attempts.gates import Gates
from tests.simulation import one_machine, three_nodes
from tests.simulation.checker import check
from tests.simulation.rare import ErasedClaim, LateClaims
from tests.simulation.workflows import OneMachine, ThreeNodes

FATES = {"success", "failed", "cancelled", "error", "unknown", "overlap", "missed", "paused"}


def check_seeds(world, seeds, wanted, kinds_in):
    """Check that many seeds, and more until each of the wanted kinds has come up."""
    seen = set()
    for seed in range(1000):
        history = world(seed).live()
        assert check(history) == [], f"seed {seed}"
        seen |= kinds_in(history)
        if seed + 1 >= seeds and seen >= wanted:
            break
    assert seen == wanted


def fates_in(history):
    outcomes = {r.outcome for r in history.records if isinstance(r, Finish)}
    return outcomes | {r.reason for r in history.records if isinstance(r, Skip)}


def triggers_in(history):
    return {each.run.trigger for each in history.executions}


@pytest.mark.parametrize(("world", "more"), [(one_machine, "upstream"), (three_nodes, "timeout")])
def test_the_promises_hold_in_a_hostile_world(world, more):
    check_seeds(world.World, 60, FATES | {more}, fates_in)


@pytest.mark.parametrize(("world", "seeds"), [(OneMachine, 40), (ThreeNodes, 15)])
def test_followers_in_random_graphs_join_the_right_slots(world, seeds):
    check_seeds(world, seeds, set(get_args(TriggerName)) - {"start"}, triggers_in)


@pytest.mark.parametrize("world", [LateClaims, ErasedClaim])
def test_the_promises_hold_through_a_rare_mishap(world):
    assert [seed for seed in range(10) if check(world(seed).live())] == []


@pytest.mark.parametrize(
    ("world", "seed"),
    [
        pytest.param(one_machine.World, 5010, id="a job changes pool while the scheduler is down"),
        pytest.param(
            one_machine.World, 8731, id="a job with a backlog is removed, and the clock is unset"
        ),
        pytest.param(three_nodes.World, 1138, id="a job is renamed before the first turn"),
        pytest.param(
            three_nodes.World, 6007, id="a running job is removed halfway through a rename"
        ),
        pytest.param(
            three_nodes.World, 4377, id="etcd is restored before a node hears of its claim"
        ),
        pytest.param(
            three_nodes.World, 7905, id="only one node knows of a retry when etcd is restored"
        ),
        pytest.param(ErasedClaim, 55, id="a node claims again before its witness is back"),
    ],
)
def test_the_promises_hold_in_rare_worlds(world, seed):
    assert check(world(seed).live()) == []


def any_success_will_do(patch):
    patch.setattr("pycron_cli.engine.joins.covers", lambda stretches, slot: bool(stretches))


def no_fence_on_claims(patch):
    def claim(self, claims):
        self._joined_at = self.gateway.etcd.keys.get(self._key, (0,))[0]
        return real(self, claims)

    real = session.Session.claim
    patch.setattr(session.Session, "claim", claim)


def a_lost_reply_means_yes(patch):
    real = ledger.ClusterLedger.joined

    def joined(self, snapshot, now):
        for proposal in self._in_flight.values():
            self._settled.effects += proposal.change.effects
        real(self, snapshot, now)

    patch.setattr(ledger.ClusterLedger, "joined", joined)


def no_guard_on_pools(patch):
    patch.setattr(Mirror, "write_pool", lambda self, name: None)


def a_cut_off_node_keeps_its_runs(patch):
    patch.setattr(session, "fence_span", lambda lost_after: 1e9)


def a_restore_goes_unnoticed(patch):
    patch.setattr(repairs, "lost_receipts", lambda found, known: {})


def erased_claims_go_unlogged(patch):
    patch.setattr(repairs.Repairs, "take_erased", lambda self, name: [])


def alerts_live_in_memory(patch):
    patch.setattr(Outbox, "restore", lambda self, letters, troubles: None)


def receipts_hold_no_alerts(patch):
    patch.setattr(receipts, "_OWED", receipts._OWED[:-1])


def no_run_is_ever_stuck(patch):
    patch.setattr("pycron_cli.engine.alerting.stuck_at", lambda job, state, run: 1e18)


def gates_open_before_the_flush(patch):
    real = Gates.spawned

    def spawned(self, message, now):
        real(self, message, now)
        self.awaited_commit = 0
        for gate in (*self.launched.values(), *self._prepared.values()):
            gate.commit = 0

    patch.setattr(Gates, "spawned", spawned)


def any_setback_is_followed(patch):
    def rewind(state, now):
        state.cursor = now
        return True

    patch.setattr("pycron_cli.engine.entry.rewind", rewind)


@pytest.mark.parametrize(
    ("world", "plant", "complaint", "first_seed"),
    [
        (LateClaims, no_fence_on_claims, "has no record", 8),
        (three_nodes.World, a_lost_reply_means_yes, "ran twice", 1),
        (three_nodes.World, no_guard_on_pools, "pool limit", 3),
        (three_nodes.World, a_cut_off_node_keeps_its_runs, "overlap limit", 42),
        (three_nodes.World, a_restore_goes_unnoticed, "ran twice", 4),
        (ErasedClaim, erased_claims_go_unlogged, "has no record", 9),
        (three_nodes.World, receipts_hold_no_alerts, "nobody was told", 57),
        (one_machine.World, alerts_live_in_memory, "nobody was told", 8),
        (one_machine.World, no_run_is_ever_stuck, "hung", 42),
        (OneMachine, any_success_will_do, "had not succeeded", 0),
        (ThreeNodes, any_success_will_do, "had not succeeded", 0),
        (one_machine.World, gates_open_before_the_flush, "ran ", 13),
        (one_machine.World, any_setback_is_followed, "ran twice", 3),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, world, plant, complaint, first_seed):
    """The first seed is known to catch it. A change to the scheduler may take that luck away."""
    plant(monkeypatch)
    faults = (fault for seed in range(first_seed, 1000) for fault in check(world(seed).live()))
    assert any(complaint in fault for fault in faults)


def full_history():
    """As for a planted bug, the first seed is one that is known to do."""
    worlds = map(one_machine.World, range(102, 999))
    histories = (w.live() for w in worlds if not (w.clock_goes_back or w.state_may_fail))
    return next(each for each in histories if len(each.executions) > 50)


def first(history, kind, test):
    return next(each for each in history.records if isinstance(each, kind) and test(each))


def start_twice(history):
    start = first(history, Start, lambda start: start.trigger == "schedule")
    history.records += [replace(start, run="other"), replace(start, run="third")]


def lose_a_skip(history):
    history.records.remove(first(history, Skip, lambda skip: skip.count > 1))


def miscount_a_skip(history):
    history.records.append(replace(first(history, Skip, lambda skip: skip.count > 1), count=10**6))


def lose_a_finish(history):
    history.records.remove(first(history, Finish, lambda finish: finish.started))


def lose_a_result(history):
    finish = first(history, Finish, lambda finish: finish.outcome == "success")
    history.records[history.records.index(finish)] = replace(finish, outcome="unknown")
    history.keepers_lost = 0


def start_late(history):
    history.starts = [
        (job, replace(start, scheduled="2026-01-01T00:00:00Z"), True)
        for job, start, _ in history.starts
    ]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (start_twice, "settled too often"),
        (lose_a_skip, "has no record"),
        (miscount_a_skip, "covers no timetable"),
        (lose_a_finish, "ended 0 times"),
        (lose_a_result, "its result is unknown"),
        (start_late, "after it was due"),
        (lambda history: history.executions.append(history.executions[0]), "ran twice"),
        (lambda history: history.bad_reloads.append((3, [None])), "mistake on line 3"),
    ],
)
def test_the_checker_rejects_a_bad_history(spoil, complaint):
    history = full_history()
    assert check(history) == []
    spoil(history)
    assert any(complaint in fault for fault in check(history))
