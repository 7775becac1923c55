"""`kill -9`, and a hostile machine. PYCRON_TEST_KILLS=200 gives the long form."""

import os
import pwd
import random
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from pycron_cli.store.database import read_saved
from pycron_cli.store.folder import StateFolder
from tests.support import needs
from tests.support.harness import alive, kill, parent_of, until
from tests.support.ledger import faults_in
from tests.support.times import at

WITNESS = 'command = "echo $PYCRON_JOB $PYCRON_SCHEDULED >> witness"'
TICK = f'[jobs.tick]\nevery = "100ms"\n{WITNESS}\n'
HELD = (
    '[jobs.held]\nevery = "300ms"\n'
    'command = "echo $$ > pid; until [ -e go ]; do sleep 0.05; done; echo after; exit 7"\n'
)


def corrupt(pycron, damage):
    database = pycron.state / "state.db"
    database.write_bytes(damage(database.read_bytes()))
    (pycron.state / "state.db-wal").unlink()


def faults(pycron, **periods):
    return faults_in(pycron.records(), pycron.read("witness").splitlines(), periods)


@pytest.mark.timeout(900)
def test_random_kills_start_no_slot_twice_and_leave_none_without_a_record(pycron):
    kills, rng = int(os.environ.get("PYCRON_TEST_KILLS", 15)), random.Random(9)
    policies = [
        'catch_up = "all"',
        'catch_up = "last"',
        'overlap = "allow"',
        'pool = "p"',
        'pool = "p"',
        "",
    ]
    jobs = "".join(
        f'[jobs.j{n}]\nevery = "100ms"\n{WITNESS}\n{keys}\n' for n, keys in enumerate(policies)
    )
    long = (
        "echo long $PYCRON_SCHEDULED >> witness; n=0; "
        "until [ -e go ]; do n=$((n+1)); echo $n; sleep 0.05; done; echo $n > count; sleep 1"
    )
    pycron.write(f'[pools]\np = 1\n{jobs}[jobs.long]\nevery = "1s"\ncommand = "{long}"')
    scheduler = pycron.run()
    pycron.wait_for("start", job="long")
    for _ in range(kills):
        # Most kills land within a few milliseconds of a slot, where the commits are.
        time.sleep(rng.uniform(0, 0.3))
        time.sleep(0.1 - time.time() % 0.1 + rng.uniform(0, 0.004) if rng.random() < 0.8 else 0)
        kill(scheduler)
        scheduler = pycron.spawn("run")
        until(lambda scheduler=scheduler: pycron.pid == scheduler.pid)
    pycron("pause", "long")
    (pycron.folder / "go").touch()
    finish = pycron.wait_for("finish", job="long")
    until(lambda: pycron.job_status("j0")["backlog"] == 0)
    pycron("stop")
    pycron("run", "--once")
    until(lambda: not os.listdir(pycron.state / "keepers"))

    records = pycron.records()
    assert faults(pycron, **{f"j{n}": 0.1 for n in range(len(policies))}, long=1) == []
    assert len(pycron.records("start", job="long")) == 1
    starts, finishes = (
        Counter(r["run"] for r in records if r["event"] == e) for e in ("start", "finish")
    )
    assert starts == finishes
    assert finish["outcome"] == "success" and pycron.records("finish", outcome="unknown") == []
    ran = set(pycron.read("witness").splitlines())
    assert not ran & {f"{r['job']} {r['scheduled']}" for r in pycron.records(outcome="error")}
    lines = list(map(int, pycron("logs", "long", "--run", finish["run"]).stdout.split()))
    assert lines == list(range(1, pycron.pid_in("count") + 1))
    print(
        kills,
        "kills:",
        len(lines),
        "of",
        pycron.pid_in("count"),
        "lines;",
        Counter(r.get("outcome") or r.get("reason") for r in records),
    )


def test_an_adopted_job_blocks_overlap_and_keeps_its_output(anywhere):
    scheduler = anywhere.run(HELD)
    anywhere.pid_in("pid")
    kill(scheduler)
    skips = len(anywhere.records("skip", reason="overlap"))
    anywhere.run()
    (start,) = anywhere.records("start")
    assert anywhere.wait_for("skip", skips + 2, reason="overlap")["blocked_by"] == start["run"]
    (anywhere.folder / "go").touch()
    finish = anywhere.wait_for("finish")
    assert anywhere("logs", "held", "--run", start["run"]).stdout == "after\n"
    assert (finish["outcome"], finish["exit_code"]) == ("failed", 7)


def test_an_adopted_jobs_timeout_holds(anywhere):
    scheduler = anywhere.run(
        '[jobs.a]\nat = 2000-01-01\ncommand = "echo $$ > pid; sleep 99"\ntimeout = "3s"'
    )
    anywhere("trigger", "a")
    job = anywhere.pid_in("pid")
    for _ in range(2):
        kill(scheduler)
        scheduler = anywhere.run()
    assert anywhere.wait_for("finish")["outcome"] == "timeout"
    assert not alive(job)


def test_a_reused_pid_is_neither_adopted_nor_signalled(anywhere):
    scheduler = anywhere.run(HELD + 'timeout = "5s"\nretries = 3')
    job = anywhere.pid_in("pid")
    keeper = parent_of(job)
    kill(scheduler)
    os.kill(keeper, signal.SIGKILL)
    os.killpg(job, signal.SIGKILL)
    time.sleep(2)  # ps rounds the boot time and the start after it down to whole seconds
    with subprocess.Popen(["sleep", "99"], start_new_session=True) as stranger:
        with sqlite3.connect(anywhere.state / "state.db") as database:
            swap = "CAST(replace(CAST(value AS TEXT), ?, ?) AS BLOB)"
            pids = (f'"pid":{job},', f'"pid":{stranger.pid},')
            assert database.execute(
                f"UPDATE facts SET value = {swap} WHERE kind = 'attempt'", pids
            ).rowcount
        anywhere.run()
        finish = anywhere.wait_for("finish")
        assert (finish["outcome"], finish["will_retry"]) == ("unknown", False)
        anywhere("stop", "--now")
        assert stranger.poll() is None
        stranger.kill()


@pytest.mark.parametrize(
    "damage", [lambda data: b"garbage" * 999, lambda data: data[:100] + b"\xff" * 9000]
)
def test_corrupt_state_is_set_aside_and_nothing_is_rerun(pycron, damage):
    pycron.write(f'{TICK}catch_up = "all"\n[jobs.boot]\nschedule = "@reboot"\n{WITNESS}')
    pycron.run_once_after_a_boot()
    pycron.run()
    pycron.wait_for("finish", 4)
    pycron("stop")
    corrupt(pycron, damage)
    assert "state.db" in pycron("status", status=3).stdout
    pycron.run()
    assert Path(pycron.notices("state_set_aside")[0]["file"]).exists()
    pycron.wait_for_more("finish", 3)
    ran = pycron.read("witness").splitlines()
    assert len(ran) == len(set(ran)) and len(pycron.records("start", job="boot")) == 1


def test_pauses_outlive_corrupt_state(pycron):
    def jobs(*names):
        return "".join(f"[jobs.{name}]\non_start = true\n{WITNESS}\n" for name in names)

    pycron.run(jobs("held", "timed", "lapsed", "resumed", "gone"))
    pycron.wait_for("finish", 5)
    pycron("pause", "--all")
    pycron("pause", "lapsed", "--for", "100ms")
    pycron("pause", "timed", "--for", "1h")
    pycron("resume", "resumed")
    until(lambda: not pycron.job_status("lapsed")["paused"])
    pycron("stop")
    corrupt(pycron, lambda data: b"garbage" * 999)
    pycron.write(jobs("held", "timed", "lapsed", "resumed"))
    pycron("run", "--once")
    assert {each["job"] for each in pycron.records("start")[5:]} == {"lapsed", "resumed"}
    assert {each["job"] for each in pycron.records("skip", reason="paused")} == {"held", "timed"}
    pauses = {
        name: state.pause for name, state in read_saved(StateFolder(str(pycron.state))).jobs.items()
    }
    assert pauses["held"].until is None
    assert pauses["timed"].until == pytest.approx(
        at(pycron.notices("paused")[2]["ts"]) + 3600, abs=0.01
    )


def test_a_torn_last_line_costs_nothing_else(pycron):
    scheduler = pycron.run(TICK)
    pycron.wait_for("finish")
    kill(scheduler)
    with open(pycron.state / "runs.jsonl", "ab") as log:
        log.write(b'{"event":"finish","v":1,"ts":"20')
    assert pycron.json("history")
    pycron.run()
    pycron.wait_for_more("finish", 2)
    pycron("stop")
    assert len(pycron.notices("started")) == 2 and faults(pycron, tick=0.1) == []


@pytest.mark.parametrize("remove", [Path.unlink, lambda path: path.rename(path.with_name("moved"))])
def test_a_deleted_or_renamed_log_is_reported_and_begun_again(pycron, remove):
    pycron.run(TICK)
    remove(pycron.state / "runs.jsonl")
    assert pycron.wait_for("scheduler", what="log_reopened") and pycron.wait_for("finish", 2)


def test_a_deleted_state_folder_is_restored(pycron):
    pycron.run(TICK + '[jobs.b]\ncommand = "true"')
    pycron("pause", "b")
    pycron.state.rename(pycron.folder / "moved")
    pycron.wait_for("scheduler", what="state_restored")
    pycron("stop")
    assert pycron.job_status("b")["state"] == "paused"


def test_a_full_disk_is_reported_and_stops_no_job(pycron):
    pycron.state.mkdir()
    mount = 'mount -t tmpfs -o size=2m,nr_inodes=60 tmpfs "$PYCRON_STATE_DIR" && exec "$@"'
    pycron.write(TICK.replace("echo $", "echo output; echo $"))
    scheduler = pycron.spawn("run", prefix=[needs.namespaces(), "-m", "sh", "-c", mount, "sh"])
    until(lambda: pycron.read("witness"))
    pycron.state = Path(f"/proc/{scheduler.pid}/root{pycron.state}")
    with pytest.raises(OSError, match="No space"):
        (pycron.state / "filler").write_bytes(b"x" * 3_000_000)
    until(lambda: "disk trouble" in pycron.read("stdout"))
    ran = pycron.read("witness").count("\n")
    until(lambda: pycron.read("witness").count("\n") > ran + 30)
    assert pycron.json("status")[0]["troubles"]
    (pycron.state / "filler").unlink()
    subprocess.run(
        [
            "nsenter",
            "-m",
            "-t",
            str(scheduler.pid),
            "mount",
            "-o",
            "remount,nr_inodes=9999",
            pycron.folder / "state",
        ],
        check=True,
    )
    assert pycron.wait_for("scheduler", what="disk_recovered")["records_lost"] == 0
    pycron("pause", "tick")
    pycron.wait_for("skip", reason="paused")
    assert faults(pycron, tick=0.1) == []


def test_as_pid_1_it_reaps_orphans_and_obeys_term(pycron):
    wrapper = pycron.run(
        """
        [jobs.orphans]
        command = "for n in 1 2 3 4 5; do sleep 0.1 & done; exit 3"
        [jobs.zombies]
        command = "sleep 1; ps -o ppid= -p $PPID; ps -A -o stat= | grep -c Z; true"
        """,
        prefix=[needs.namespaces(), "-pf", "--mount-proc", "--kill-child"],
    )
    pycron("trigger", "orphans", "--wait", status=3)
    assert pycron("trigger", "zombies", "--wait").stdout.split() == ["1", "0"]
    os.kill(
        int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(wrapper.pid)])),
        signal.SIGTERM,
    )
    assert wrapper.wait(30) == 0


def test_1000_jobs_at_once_under_a_soft_limit_of_1024_descriptors(pycron):
    os.mkfifo(pycron.folder / "barrier")
    job = 'on_start = true\ncommand = "ulimit -n; echo >> arrived; read go <> barrier"\n'
    jobs = "".join(f"[jobs.j{n}]\n{job}" for n in range(1000))
    pycron.run(jobs, "--quiet", prefix=["sh", "-c", 'ulimit -Sn 1024; exec "$@"', "sh"])
    until(lambda: len(pycron.read("arrived")) == 1000, 90)
    with open(pycron.folder / "barrier", "r+b", buffering=0) as barrier:
        barrier.write(b"\n" * 1000)
        pycron.wait_for("finish", 1000, outcome="success")
    assert pycron("logs", "j999").stdout == "1024\n"


def test_an_unprivileged_user(in_the_open):
    needs.root()
    nobody = pwd.getpwnam("nobody")
    pycron = in_the_open
    os.chown(pycron.folder, nobody.pw_uid, nobody.pw_gid)
    become = needs.as_user(nobody.pw_uid)
    pycron.write("""
        [jobs.me]
        command = "id -un"
        user = "nobody"
        [jobs.root]
        command = "true"
        user = "root"
        [jobs.greedy]
        command = "true"
        nice = -5
    """)
    pycron("start", prefix=become)
    assert pycron("trigger", "me", "--wait", prefix=become).stdout == "nobody\n"
    assert "only root" in pycron("trigger", "root", "--wait", prefix=become, status=1).stderr
    assert "not permitted" in pycron("trigger", "greedy", "--wait", prefix=become, status=1).stderr
    pycron("stop", prefix=become)
