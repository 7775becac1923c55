"""The index changes how fast an answer comes, and never the answer."""

import errno
import math
import os
import random
import stat
import time
from pathlib import Path

import pytest

from pycron_cli.model import notices
from pycron_cli.model.records import Finish, Skip, Start, encode_lines, notice, stamp
from pycron_cli.reports.history import Query, is_failure, past_runs, recent_results
from pycron_cli.reports.statistics import RECENT, statistics
from pycron_cli.store import figures, segment, table
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History
from pycron_cli.store.index import index_path
from pycron_cli.store.indexer import update_indexes
from pycron_cli.store.retention import sweep
from pycron_cli.store.runlog import rotated_segments
from tests.support.harness import until
from tests.support.records import finish

BEGAN = 1.8e9
JOBS = ["busy", "scheduler", "failed", "café", *(f"j{n}" for n in range(30))]
DAMAGE = [b'{"event":"fin\n', b"\0\xff\n", b"\n", b'{"event":"future","job":"busy"}\n']


@pytest.fixture
def folder(tmp_path):
    made = StateFolder(str(tmp_path / "state"))
    made.create()
    return made


def random_record(rng, at):
    job, run, ts = rng.choice(["busy", rng.choice(JOBS)]), f"r{rng.randrange(300)}", stamp(at)
    outcome = rng.choice(["success"] * 9 + ["failed", "timeout", "cancelled", "unknown"])
    duration = rng.choice([None, 0.0, 1.0, -1.0, *(rng.expovariate(1) for _ in range(9))])
    return rng.choice(
        [
            *[finish(job, run, ts=ts, outcome=outcome, duration=duration, delay=rng.random())] * 6,
            Start(1, ts, job, run, 1, "schedule", ts, "node"),
            Skip(1, ts, job, rng.choice(["missed", "overlap"]), ts, 3, blocked_by=run),
            notice(at, notices.Reloaded([job], [], [])),
            notice(at, notices.RetryDropped(job, run, "removed")),
        ]
    )


def write_log(folder, rng, files=6, most=300):
    """With torn lines, and a clock that sometimes steps. Returns the records."""
    records, at = [], BEGAN
    for path in [*(segment_path(folder, n) for n in range(files - 1)), Path(folder.log)]:
        lines = []
        for _ in range(rng.randrange(most // 10, most)):
            at += rng.choice([-2e5, 2e5]) if rng.random() < 0.003 else 60
            records.append(random_record(rng, at))
            lines += [encode_lines(records[-1:]), *rng.sample(DAMAGE, rng.random() < 0.01)]
        path.write_bytes(b"".join(lines).removesuffix(rng.choice([b"", b"\n"])))
    return records


def segment_path(folder, number):
    return Path(folder.path, f"runs-20270101T000000.{number:06}Z.jsonl")


def index_files(folder):
    return sorted(Path(folder.path).glob("*.index"))


def random_query(rng):
    first, last = sorted(BEGAN + 60 * rng.randrange(1000) for _ in range(2))
    return Query(
        rng.choice([None, frozenset(rng.sample([*JOBS, "never"], rng.choice([0, 1, 1, 20])))]),
        rng.choice([-math.inf, -math.inf, first]),
        rng.choice([math.inf, math.inf, last]),
        rng.random() < 0.3,
    )


def shown(stats):
    spreads = (stats.durations, stats.delays)
    return (
        (stats.runs, stats.successes, stats.skipped),
        [(each.percentiles(0.5, 0.95), each.values[-RECENT:]) for each in spreads],
    )


def answers(folder, seed):
    history, rng = History(folder), random.Random(seed)
    found = [recent_results(history, rng.sample(JOBS, 10), 5)]
    for about in ("busy", "scheduler", "never", rng.choice(JOBS), f"r{rng.randrange(300)}"):
        found += [list(history.newest_first(about)), list(history.oldest_first(about))]
    for query in (Query(), *(random_query(rng) for _ in range(10))):
        found += [list(past_runs(history, query, most)) for most in (None, 7)]
        found += [{job: shown(stats) for job, stats in statistics(history, query).items()}]
    return found


def answers_without_index(folder, seed):
    saved = {path: path.read_bytes() for path in index_files(folder)}
    for path in saved:
        path.unlink()
    found = answers(folder, seed)
    for path, content in saved.items():
        path.write_bytes(content)
    return found


def disturb(folder, rng, kind):
    """One of the things that can befall an index, or the log beneath it."""
    victim, other = rng.sample(index_files(folder), 2)
    content, logged = bytearray(victim.read_bytes()), Path(rng.choice(rotated_segments(folder)))
    match kind % 7:
        case 0:
            victim.unlink()
        case 1:
            victim.write_bytes(content[: rng.randrange(len(content))])
        case 2:
            for _ in range(3):
                content[rng.randrange(rng.choice([60, len(content)]))] ^= 1 << rng.randrange(8)
            victim.write_bytes(content)
        case 3:
            victim.write_bytes(other.read_bytes())
        case 4:
            logged.unlink()
        case 5:
            logged.write_bytes(b"\n".join(logged.read_bytes().split(b"\n")[::-1]))
            os.utime(logged, (1, rng.randrange(10**9)))
        case _:
            os.rename(
                folder.log, segment_path(folder, int(rotated_segments(folder)[-1][-13:-7]) + 1)
            )
            Path(folder.log).write_bytes(encode_lines([random_record(rng, BEGAN)]))


@pytest.mark.parametrize("seed", range(5))
def test_answers_are_the_same_whatever_befalls_the_index(folder, seed, monkeypatch):
    monkeypatch.setattr(figures, "_EXACT_UP_TO", 100)
    rng = random.Random(seed)
    write_log(folder, rng, files=7)
    expected = answers(folder, seed)
    for kind in range(3 * seed, 3 * seed + 3):
        update_indexes(folder)
        assert answers(folder, seed) == expected
        disturb(folder, rng, kind)
        expected = answers_without_index(folder, seed)
        assert answers(folder, seed) == expected


@pytest.mark.parametrize("seed", range(5))
def test_indexed_answers_are_the_records_that_were_written(folder, seed):
    rng = random.Random(seed)
    results = [each for each in write_log(folder, rng) if isinstance(each, Finish | Skip)]
    update_indexes(folder)
    history = History(folder)
    for query in (random_query(rng) for _ in range(30)):
        first, last = stamp(max(query.since, 0)), stamp(min(query.until, 2 * BEGAN))
        assert list(past_runs(history, query, None)) == [
            each
            for each in results
            if (query.jobs is None or each.job in query.jobs)
            and first <= each.ts <= last
            and (is_failure(each) or not query.failed)
        ]
    assert recent_results(history, JOBS, 4) == {
        job: [each for each in results if each.job == job][-4:] for job in JOBS
    }


def test_only_the_live_file_is_scanned_once_damage_has_been_repaired(folder, monkeypatch):
    write_log(folder, random.Random(1))
    update_indexes(folder)
    for path in index_files(folder):
        path.write_bytes(path.read_bytes()[:-1])
    update_indexes(folder)
    scanned, history = set(), History(folder)
    monkeypatch.setattr(segment, "scan", lambda file, *_: scanned.add(file.name) or iter(()))
    for about in ("j1", "r1", "scheduler"):
        assert list(history.newest_first(about))
    assert statistics(history, Query()) and past_runs(history, Query(failed=True), 999)
    assert past_runs(history, Query(until=1), 20) == []
    assert scanned == {folder.log}


def test_a_sound_index_is_private_and_is_not_written_again(folder):
    write_log(folder, random.Random(2))
    update_indexes(folder)
    before = [path.stat() for path in index_files(folder)]
    update_indexes(folder)
    assert [stat.S_IMODE(info.st_mode) for info in before] == [0o600] * 6
    assert [path.stat().st_ino for path in index_files(folder)] == [each.st_ino for each in before]


def test_an_index_from_another_release_is_built_again(folder, monkeypatch):
    write_log(folder, random.Random(2))
    update_indexes(folder)
    monkeypatch.setattr(table, "_VERSION", "a later one")
    update_indexes(folder)
    assert [b"a later one" in path.read_bytes() for path in index_files(folder)] == [True] * 6


def test_an_index_that_cannot_be_written_or_opened_is_done_without(folder, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_log(folder, random.Random(3))
    expected = answers(folder, 3)
    monkeypatch.setattr(os, "replace", no_room)
    update_indexes(folder)
    assert index_files(folder) == []
    for path in (folder.totals, segment_path(folder, 0).with_suffix(".index")):
        os.mkdir(path)
    assert answers(folder, 3) == expected


def test_a_damaged_time_is_in_no_span_of_time(folder):
    records = [finish("a", "r1", ts="2027-13-45"), finish("a", "r2")]
    segment_path(folder, 0).write_bytes(encode_lines(records))
    for _ in range(2):
        assert past_runs(History(folder), Query(since=0), 9) == records[1:]
        assert past_runs(History(folder), Query(frozenset(["a"])), 9) == records
        update_indexes(folder)


def test_the_index_counts_towards_max_disk_and_goes_with_its_segment(folder):
    write_log(folder, random.Random(4))
    theirs = Path(folder.path, "runs-2025.index")
    theirs.touch()
    update_indexes(folder)
    first, *others = (Path(path).with_suffix(".index") for path in rotated_segments(folder))
    os.truncate(first, 1_000_000)
    sweep(folder, math.inf, 1_000_000, BEGAN)
    assert len(rotated_segments(folder)) == 4
    assert set(index_files(folder)) == {*others, Path(folder.totals), theirs}
    sweep(folder, 1, 10**9, math.inf)
    assert index_files(folder) == [theirs]


def test_a_scheduler_indexes_what_it_finds_and_then_what_it_rotates(pycron):
    folder = StateFolder(str(pycron.state))
    folder.create()
    segment_path(folder, 0).write_bytes(encode_lines([finish("a", "r1")]))
    Path(folder.log).write_bytes(encode_lines([notice(time.time(), notices.Reloaded([], [], []))]))
    with open(folder.log, "ab") as file:
        file.write(b" " * 7_970_000 + b"\n")  # it rotates after the first sweep
    pycron.run('[jobs.a]\ncommand = "head -c 100000 /dev/zero"\nevery = "100ms"', "--quiet")
    until(lambda: len(rotated_segments(folder)) == 2)
    until(lambda: all(Path(index_path(each)).exists() for each in rotated_segments(folder)))
    assert pycron.json("history", "a", "-n", "9999")[0]["run"] == "r1"
