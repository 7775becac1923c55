import fcntl
import os
import random
import re
import sqlite3
import threading
import time
from pathlib import Path

import pytest

from pycron_cli.model.config import Settings
from pycron_cli.model.notices import Reloaded
from pycron_cli.model.records import instant_of, notice
from pycron_cli.model.state import Attempt, JobState, Result, Run
from pycron_cli.store import output
from pycron_cli.store.database import Database, read_saved
from pycron_cli.store.folder import StateFolder, StoreError
from pycron_cli.store.history import History
from pycron_cli.store.journal import Journal
from pycron_cli.store.output import OutputFiles, OutputReader, OutputWriter
from pycron_cli.store.retention import sweep
from pycron_cli.store.runlog import RunLog, rotated_segments
from pycron_cli.store.unsaved import UnsavedMark
from pycron_cli.system.files import flush_to_disk
from tests.support.records import finish


@pytest.fixture
def folder(tmp_path):
    made = StateFolder(str(tmp_path / "odd ?#% name"))
    made.create()
    return made


def opened(folder, **settings):
    journal = Journal(Database(folder), run_log := RunLog(folder), UnsavedMark(folder))
    journal.open()
    run_log.settings = Settings(**settings)
    return journal


def log(journal, *records):
    for record in records:
        journal.record(record)
    journal.commit()
    journal.publish()


def test_a_crash_anywhere_in_an_append_loses_and_repeats_nothing(folder):
    records = [finish("a", f"r{n}") for n in range(3)]
    log(opened(folder), *records)
    whole = Path(folder.log).read_bytes()
    for cut in (*range(0, len(whole), 37), whole.index(b"\n"), len(whole) - 1, len(whole)):
        Path(folder.log).unlink()
        log(opened(folder))
        assert list(History(folder).oldest_first()) == records
        Path(folder.log).write_bytes(whole[:cut])
        log(opened(folder))
        assert list(History(folder).oldest_first()) == records


def test_rotation_keeps_order_for_every_reader_even_if_the_clock_goes_back(folder, monkeypatch):
    journal, followed = opened(folder, max_disk=1_000_000), []
    follower = History(folder).follow("rare")
    records = [finish("rare" if n % 97 == 0 else "usual", f"r{n}") for n in range(2000)]
    for index, record in enumerate(records):
        monkeypatch.setattr(time, "time", lambda index=index: 1.8e9 - index)
        log(journal, record)
        followed += follower.read() if index % 20 == 19 else []
    rare = [record for record in records if record.job == "rare"]
    assert len(rotated_segments(folder)) > 10
    assert (
        list(History(folder).oldest_first())
        == records
        == list(History(folder).newest_first())[::-1]
    )
    assert list(History(folder).newest_first("rare"))[::-1] == rare == followed


def test_readers_pass_over_damage_and_read_very_long_lines(folder):
    long = notice(1.8e9, Reloaded(["x" * 100] * 9000, [], []))
    log(opened(folder), finish("a", "r1"), long)
    with open(folder.log, "ab") as file:
        file.write(b'\0\xff\n[1]\n{"event":"future"}\n{"event":"fin')
    assert list(History(folder).newest_first()) == [long, finish("a", "r1")]


def test_state_from_a_newer_version_is_refused_and_left_alone(folder):
    opened(folder)
    sqlite3.connect(folder.database).execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer pycron"):
        opened(folder)
    assert not list(Path(folder.path).glob("*corrupt*"))


def test_output_keeps_its_first_and_last_halves_through_restarts(folder, monkeypatch):
    monkeypatch.setattr(output, "_SMALLEST_PIECE", 8)
    monkeypatch.setattr(output, "_LARGEST_PIECE", 40)
    rng = random.Random(8)
    for case in range(300):
        limit, data = rng.choice([1, 2, 31, 200]), rng.randbytes(rng.randrange(500))
        files = OutputFiles(folder, "job", f"run{case}", 1)
        writer, position = OutputWriter(files, limit), 0
        while position < len(data):
            step = rng.randint(1, 90)
            writer.write(data[position : position + step])
            position += step
            if rng.random() < 0.1:
                writer = OutputWriter(files, limit, resume=True)
        writer.close()
        gap = f"\n[pycron: {len(data) - limit:,} bytes left out]\n".encode()
        cut = data[: limit // 2] + gap + data[limit // 2 - limit :]
        assert b"".join(OutputReader(files).read()) == (data if len(data) <= limit else cut)
        assert (writer.total, writer.truncated) == (len(data), len(data) > limit)


def run_id(name):
    return name.encode().hex().zfill(12)


def add_run(folder, journal, job, run, size):
    run = run_id(run)
    writer = OutputWriter(OutputFiles(folder, job, run, 1), 10**7)
    writer.write(b"x" * size)
    writer.close()
    record = finish(job, run)
    last = Result(run, "success", instant_of(record.ts), 1, 0, "node")
    journal.save("job", job, JobState(last=last))
    log(journal, record)


def kept(folder, job):
    return sorted(
        bytes.fromhex(name[:12]).lstrip(b"\0").decode()
        for name in os.listdir(f"{folder.output}/{job}")
    )


def test_over_the_size_old_output_goes_first_from_the_job_that_uses_most(folder):
    journal = opened(folder)
    for n in range(10, 30):
        add_run(folder, journal, "small", f"s{n}", 100)
        add_run(folder, journal, "large", f"l{n}", 500_000)
        os.utime(OutputFiles(folder, "large", run_id(f"l{n}"), 1).head, (n, time.time() - 100 + n))
    sweep(folder, 1e6, 3_000_000, time.time())
    assert len(kept(folder, "small")) == 20 and kept(folder, "large") == ["l27", "l28", "l29"]
    assert len(list(History(folder).oldest_first())) == 40


def test_each_jobs_last_run_and_its_output_outlive_retention(folder):
    journal = opened(folder, max_disk=1_000_000)
    add_run(folder, journal, "yearly", "old", 10)
    add_run(folder, journal, "yearly", "last", 10)
    for n in range(500):
        add_run(folder, journal, "often", f"r{n}", 0)
    for _ in range(2):
        sweep(folder, 60, 10**9, time.time() + 3600)
        assert [record.run for record in History(folder).newest_first("yearly")] == [run_id("last")]
        assert kept(folder, "yearly") == ["last"]
        assert len(list(History(folder).oldest_first())) < 200
    assert read_saved(folder).jobs["often"].last.run == run_id("r499")


def test_retention_deletes_and_counts_only_what_pycron_made(folder):
    theirs = ["runs-2025.jsonl", "output/report/march.log", "output/a/notes.tail/1", "output/x.log"]
    for name in theirs:
        Path(folder.path, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder.path, name).write_bytes(b"x" * 2_000_000)
        os.utime(Path(folder.path, name), (1, 1))
    Path(folder.output, "empty").mkdir()
    journal = opened(folder)
    for run in ("r1", "r2"):
        add_run(folder, journal, "b", run, 10)
    sweep(folder, 3600, 1_000_000, time.time())
    assert all(Path(folder.path, name).exists() for name in [*theirs, "output/empty"])
    assert kept(folder, "b") == ["r1", "r2"]


def test_a_run_log_that_is_not_ours_is_refused(folder):
    Path(folder.log).write_text('{"experiment": 1}\n')
    with pytest.raises(StoreError, match="is not pycron's"):
        folder.create()


def test_retention_keeps_the_output_of_a_run_that_only_a_cluster_knows(folder):
    journal = opened(folder)
    for run in ("held", "later"):
        add_run(folder, journal, "a", run, 10)
    run = Run(run_id("held"), "schedule", 0, 0, "running")
    journal.save("attempt", run.id, Attempt("a", run, 2, 0, "boot", None, 0, 0, None, 10, 99))
    journal.commit()
    sweep(folder, 60, 10**9, time.time() + 3600)
    assert kept(folder, "a") == ["held", "later"]


def test_lines_stay_in_the_state_until_the_log_is_flushed(folder):
    journal, records = opened(folder), [finish("a", f"r{n}") for n in range(4)]
    for record in records:
        log(journal, record)
        if record.run == "r1":
            journal.flush_log()
            flushed = Path(folder.log).read_bytes()
    Path(folder.log).write_bytes(flushed)
    log(opened(folder))
    assert list(History(folder).oldest_first()) == records


def test_variables_leave_no_trace_once_their_runs_have_ended(folder):
    journal, rng, holders = opened(folder), random.Random(3), {}
    for step in range(1500):
        name = f"job{rng.randrange(200)}"
        secret = f"secret{step:04}" * rng.choice([1, 30, 900]) if rng.random() < 0.3 else None
        runs = (Run(f"r{step}", "manual", 0, 0, "booked", env=(("A", secret),)),) if secret else ()
        holders[name] = secret
        journal.save("job", name, JobState(runs=runs))
        journal.commit()
    journal.scrub()
    stored = b"".join(path.read_bytes() for path in Path(folder.path).glob("state.db*")).decode(
        "latin-1"
    )
    assert set(re.findall(r"secret[0-9]{4}", stored)) == {
        each[:10] for each in holders.values() if each
    }


def test_a_checkpoint_never_overlaps_a_write(folder):
    database = Database(folder)
    database.open()
    writer = threading.Thread(target=database.write, args=[{("meta", "a"): b"1"}])

    def during_checkpoint(statement):
        if "wal_checkpoint" in statement:
            writer.start()
            writer.join(0.1)
            overlapped.append(not writer.is_alive())

    overlapped = []
    database._connection.set_trace_callback(during_checkpoint)
    database.checkpoint()
    writer.join()
    assert overlapped == [False] and database.open().meta == {"a": b"1"}


def test_a_flush_goes_past_the_drives_cache_where_fsync_does_not(folder, monkeypatch):
    calls = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: calls.append(command))
    flush_to_disk(folder.path)
    assert calls == [51]
