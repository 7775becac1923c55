"""Starting, steering, reloading and restarting a scheduler."""

import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import chdir

import pytest

from tests.support.harness import Pycron, alive, kill, until

IDLE = '[jobs.a]\nschedule = "@yearly"\ncommand = "true"\n'
HELD = (
    'command = "echo $$ > pid; echo before; '
    'until [ -e go ]; do sleep 0.05; done; echo after; exit 7"'
)


def test_start_status_and_stop_have_true_exit_statuses(anywhere):
    anywhere.write(IDLE)
    for command in (["stop"], ["reload"], ["trigger", "a"], ["pause", "a"], ["status"]):
        anywhere(*command, status=3)
    assert str(anywhere.state.name) in anywhere("start").stdout
    assert f"(pid {anywhere.pid}) is already running" in anywhere("start", status=1).stderr
    assert anywhere.json("status")[0]["pid"] == anywhere.pid
    anywhere.write("broken")
    assert "not the one loaded" in anywhere("status").stdout
    anywhere("stop")
    assert not alive(anywhere.pid)
    assert "cannot be loaded" in anywhere("status", status=3).stdout
    anywhere("start", status=2)


def test_start_reports_the_daemons_own_error(pycron):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        pycron.write(f"{IDLE}[settings]\nmetrics = {taken.getsockname()[1]}")
        assert "cannot serve metrics" in pycron("start", status=1).stderr
    pycron("status", status=3)


def test_of_several_starts_at_once_one_wins(pycron):
    pycron.write(IDLE)
    starts = [pycron.spawn("start") for _ in range(4)]
    assert sorted(start.wait(60) for start in starts) == [0, 1, 1, 1]
    pycron("stop")
    assert len(pycron.notices("started")) == 1


def test_the_socket_is_private_works_under_a_long_path_and_shrugs_off_garbage(pycron):
    pycron.state = pycron.folder / ("long" * 50) / "state"
    pycron.run(IDLE)
    assert (pycron.state / "control.sock").stat().st_mode & 0o777 == 0o600
    garbage = [
        b"", b"\xff\x00\n", b"[" * 100_000 + b"\n", b"x" * 3_000_000, b'{"type":"Trigger"}\n',
        b'{"type":"Trigger","job":"a","command":"touch owned"}\n',
        b'{"type":"Trigger","job":"a","at":1e300}\n',
        b'{"type":"Trigger","job":"a","env":[["A","\\u0000"]]}\n',
        b'{"type":"Pause","jobs":["a"],"seconds":-5}\n',
    ]  # fmt: skip
    for data in garbage:
        with socket.socket(socket.AF_UNIX) as client, chdir(pycron.state):
            client.connect("control.sock")
            try:
                client.sendall(data)
                client.shutdown(socket.SHUT_WR)
                assert b'"Failure"' in client.makefile("rb").read()
            except ConnectionError:
                assert len(data) > 1_000_000
    assert pycron.records("start") == []
    pycron("trigger", "a", "--wait")


def test_trigger(pycron):
    pycron.run(f'[jobs.held]\n{HELD}\n[jobs.echo]\nenabled = false\ncommand = "echo $A; exit 5"')
    assert pycron("trigger", "echo", "--wait", "--env", "A=b=c", status=5).stdout == "b=c\n"
    run = pycron("trigger", "held").stdout.strip()
    assert f"run {run} of held is running" in pycron("trigger", "held", status=1).stderr
    assert "is running" in pycron("trigger", "held", "--local", status=1).stderr
    assert 'did you mean "held"' in pycron("trigger", "hled", status=2).stderr
    pycron("cancel", run)
    assert pycron.wait_for("finish", job="held")["outcome"] == "cancelled"
    pycron("cancel", "held", status=1)


def test_trigger_local_needs_no_scheduler(anywhere):
    anywhere.write(
        '[jobs.a]\ncommand = "echo $PYCRON_JOB $A; sleep 99"\nenv.A = "x"\ntimeout = "500ms"'
    )
    assert anywhere("trigger", "a", "--local", status=124).stdout == "a x\n"
    assert not anywhere.state.exists()


def test_booking_wakes_the_loop_and_bookings_and_pauses_survive_a_crash(pycron):
    scheduler = pycron.run(IDLE + '[jobs.tick]\nevery = "200ms"\ncommand = "true"')
    pycron("pause", "--all")
    later = pycron("trigger", "a", "--in", "1h").stdout.strip()
    kill(scheduler)
    started = len(pycron.records("start"))
    pycron.run()
    soon = pycron("trigger", "a", "--in", "300ms").stdout.strip()
    assert pycron.wait_for("finish", run=soon)["outcome"] == "success"
    assert pycron.json("next", "a", "-n", "1")[0]["run"] == later
    pycron.wait_for("skip", reason="paused")
    assert len(pycron.records("start")) == started + 1
    pycron("cancel", later)
    assert pycron.records("finish", run=later)[0]["started"] is None
    pycron("resume", "tick")
    pycron.wait_for("start", started + 2)


def test_a_broken_then_mended_jobfile(pycron):
    tick = '[jobs.tick]\nevery = "100ms"\ncommand = "true"\n'
    scheduler = pycron.run(f"{tick}[jobs.gone]\non_start = true\n{HELD}\n{IDLE}")
    for text in ("", tick + "oops = 1"):
        pycron.write(text)
        pycron("reload", status=2)
    scheduler.send_signal(signal.SIGHUP)
    assert (
        "jobs.toml:4: jobs.tick.oops"
        in pycron.wait_for("scheduler", 3, what="reload_failed")["errors"][0]
    )
    pycron.wait_for_more("finish", 2)

    pycron.write(
        f"[settings]\nwatch = false\n{tick}{IDLE}nice = 1\n"
        '[jobs.new]\non_start = true\ncommand = "true"'
    )
    (preview,) = pycron.json("reload", "--dry-run")
    assert (preview["added"], preview["changed"], preview["removed"]) == (["new"], ["a"], ["gone"])
    assert pycron.wait_for("scheduler", what="reloaded")["removed"] == ["gone"]  # on save
    (pycron.folder / "go").touch()
    assert pycron.wait_for("finish", job="gone")["exit_code"] == 7
    assert pycron.records("start", job="new") == []
    assert pycron.json("status")[0]["troubles"] == []


def test_restart_hands_a_running_job_over_with_its_output_and_status(anywhere):
    anywhere.write(f'[jobs.held]\n{HELD}\n[jobs.env]\ncommand = "echo $NEW; ls /dev/fd/ | wc -l"')
    anywhere("start")
    descriptors = anywhere("trigger", "env", "--wait").stdout.split()[0]
    anywhere("trigger", "held")
    anywhere.pid_in("pid")
    anywhere.env["NEW"] = "yes"
    anywhere("restart")
    assert anywhere("trigger", "env", "--wait").stdout.split() == ["yes", descriptors]
    (anywhere.folder / "go").touch()
    assert anywhere.wait_for("finish", job="held")["exit_code"] == 7
    assert anywhere("logs", "held").stdout == "before\nafter\n"
    anywhere.write("broken")
    anywhere("restart", status=2)
    anywhere("status")


def test_once_catches_up_runs_reboot_jobs_once_and_says_what_is_next(pycron):
    pycron.write("""
        [jobs.boot]
        schedule = "@reboot"
        command = "true"
        [jobs.then]
        after_success = "boot"
        command = "true"
        [jobs.all]
        every = "100ms"
        catch_up = "all"
        command = "true"
    """)
    pycron.run_once_after_a_boot()
    for _ in range(2):
        assert "next due at 20" in pycron("run", "--once").stdout
    jobs = [each["job"] for each in pycron.records("finish")]
    assert (jobs.count("boot"), jobs.count("then")) == (1, 1)
    assert pycron.records("finish", trigger="catch_up") and pycron.records("skip") == []


def test_a_frozen_scheduler_is_reported_and_accounts_for_the_slots_it_missed(pycron):
    scheduler = pycron.run(IDLE + '[jobs.tick]\nevery = "200ms"\ncommand = "true"')
    scheduler.send_signal(signal.SIGSTOP)
    trigger = pycron.spawn("trigger", "a")
    assert "not answering" in pycron("status", status=1).stdout
    assert trigger.wait(30) == 1
    scheduler.send_signal(signal.SIGCONT)
    until(lambda: [skip for skip in pycron.records("skip", cause="late") if skip["count"] >= 20])
    pycron("status")
    assert pycron.records("start", job="a") == []


def test_a_foreground_scheduler_stops_when_its_terminal_goes(pycron):
    ours, theirs = pty.openpty()
    take_terminal = (
        "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY); "
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    streams = {"stdin": theirs, "stdout": theirs, "start_new_session": True}
    scheduler = pycron.run(IDLE, prefix=[sys.executable, "-c", take_terminal], **streams)
    os.close(theirs)
    scheduler.send_signal(signal.SIGHUP)
    pycron.wait_for("scheduler", what="reloaded")
    os.close(ours)
    assert scheduler.wait(30) == 0 and pycron.notices("stopped")


def test_systemd_is_told_of_readiness_liveness_and_stopping(pycron, tmp_path_factory):
    address = str(tmp_path_factory.mktemp("sd") / "s")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address)
        manager.settimeout(30)
        pycron.env |= {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"}
        pycron.run('[jobs.a]\ncommand = "echo ${NOTIFY_SOCKET-unset}"')
        assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        assert pycron("trigger", "a", "--wait").stdout == "unset\n"
        pycron.spawn("stop")
        assert b"STOPPING=1" in iter(lambda: manager.recv(99), None)


@pytest.mark.parametrize(
    ("command", "hint"), [("run", "pycron trigger a"), ("stop", "pycron cancel a")]
)
def test_a_jobs_name_in_place_of_a_file_gets_a_pointer(pycron, command, hint):
    pycron.write(IDLE)
    assert hint in pycron(command, "a", status=2).stderr


def test_the_default_state_folder_follows_the_jobfile_even_once_it_is_deleted(tmp_path):
    pycron = Pycron(tmp_path)
    pycron.state = ""
    pycron.write(IDLE)
    scheduler = pycron.spawn("run", stdout=subprocess.DEVNULL)
    until(lambda: list(tmp_path.glob(".local/state/pycron/jobs-*/runs.jsonl")))
    pycron.file.unlink()
    pycron("stop")
    assert scheduler.wait(30) == 0


def test_a_clock_step_gets_a_record(pycron):
    shift_clock = pycron.with_shiftable_clock()
    pycron.run('[jobs.a]\nevery = "1h"\ncommand = "true"\nmax_late = "100ms"')
    shift_clock(3 * 3600)
    assert pycron.wait_for("scheduler", what="clock_step")["seconds"] == pytest.approx(10800, abs=1)
    assert pycron.wait_for("skip", cause="asleep")["count"] in (2, 3)
