import pytest
from msgspec.structs import replace

from pycron_cli.model.records import Finish, Skip, Start
from tests.engine.checker import check
from tests.engine.world import World


@pytest.mark.parametrize("first", range(0, 150, 50))
def test_the_promises_hold_in_a_hostile_world(first):
    outcomes = set()
    for seed in range(first, first + 50):
        history = World(seed).live()
        assert check(history) == [], f"seed {seed}"
        outcomes |= {r.outcome for r in history.records if isinstance(r, Finish)}
        outcomes |= {r.reason for r in history.records if isinstance(r, Skip)}
    assert outcomes == {"success", "failed", "cancelled", "unknown", "overlap", "missed", "paused"}


def slot_start(history):
    return next(
        record
        for record in history.records
        if isinstance(record, Start)
        and record.trigger == "schedule"
        and record.scheduled[17:20] in ("00+", "00-")
    )


def start_twice(history):
    history.records.append(replace(slot_start(history), run="other"))


def lose_a_skip(history):
    history.records.remove(next(r for r in history.records if isinstance(r, Skip) and r.count > 1))


def lose_a_finish(history):
    history.records.remove(next(r for r in history.records if isinstance(r, Finish) and r.started))


def overlap(history):
    job, _, others, _ = next(each for each in history.launches if each[0].overlap == "skip")
    others.append((job.name, None))


def overfill_a_pool(history):
    job, _, others, _ = next(each for each in history.launches if each[0].pool)
    others += [("other", job.pool)] * 2


def start_late(history):
    history.starts = [(job, run, now + 5, True) for job, run, now, _ in history.starts]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (start_twice, "settled too often"),
        (lose_a_skip, "has no record"),
        (lose_a_finish, "ended 0 times"),
        (overlap, "overlap limit"),
        (overfill_a_pool, "pool limit"),
        (start_late, "after it was due"),
        (lambda history: history.bad_reloads.append((3, [None])), "mistake on line 3"),
    ],
)
def test_the_checker_rejects_a_bad_history(spoil, complaint):
    history = World(1).live()
    assert check(history) == []
    spoil(history)
    assert any(complaint in fault for fault in check(history))
