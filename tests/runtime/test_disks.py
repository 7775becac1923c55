"""Power cuts and full disks, on real file systems."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import needs
from tests.support.harness import alive, parent_of, until
from tests.support.ledger import faults_in

WITNESS = "echo $PYCRON_JOB $PYCRON_SCHEDULED >> witness"
TICK = f'[jobs.tick]\nevery = "200ms"\ncatch_up = "all"\ncommand = "{WITNESS}"\n'


@pytest.fixture
def image(tmp_path):
    needs.root()
    path = tmp_path / "disk.img"
    path.write_bytes(bytes(16 << 20))
    subprocess.run([needs.program("mkfs.ext4", "e2fsprogs"), "-q", "-m0", path], check=True)
    return path


@contextmanager
def mounted(image, pycron):
    pycron.state.mkdir(exist_ok=True)
    if subprocess.run(["mount", "-o", "loop", image, pycron.state]).returncode:
        needs.lacking("needs permission to mount a loop device")
    try:
        yield
    finally:
        pycron.close()
        subprocess.run(["umount", "--lazy", pycron.state], check=True)


def fill(pycron):
    for name, block in (("filler", 1 << 16), ("crumbs", 512)):
        with suppress(OSError), open(pycron.state / name, "ab", buffering=0) as file:
            while True:
                file.write(bytes(block))
        os.sync()


def ran(pycron):
    return pycron.read("witness").splitlines()


@pytest.mark.parametrize("trigger", ["every", "at"])
def test_a_power_cut_just_after_a_start_does_not_run_the_slot_again(pycron, image, trigger):
    soon = (datetime.now(UTC) + timedelta(seconds=4)).isoformat()
    when = {"every": 'every = "3s"', "at": f"at = {soon}"}[trigger]
    # The job itself stops the scheduler, before it can flush anything more.
    stop = "[ -e pid ] || kill -STOP $(cat state/pid)"
    command = f"{stop}; {WITNESS}; echo $$ > pid; [ -e go ] || sleep 99"
    alerts = '[notifiers.n]\ncommand = "cat >> alerts"\n'
    with mounted(image, pycron):
        scheduler = pycron.run(
            f'{alerts}[jobs.a]\n{when}\ncatch_up = "all"\nnotify = "n"\ncommand = "{command}"'
        )
        job = pycron.pid_in("pid")
        shutil.copy(image, after_the_cut := image.with_name("copy.img"))
        os.kill(parent_of(job), signal.SIGKILL)
        os.killpg(job, signal.SIGKILL)
        scheduler.kill()
        until(lambda: not alive(job))
    (pycron.folder / "go").touch()
    with mounted(after_the_cut, pycron):
        pycron("run", "--once")
        (finish,) = pycron.records("finish", scheduled=ran(pycron)[0].split()[1])
    assert len(ran(pycron)) == len(set(ran(pycron))) and finish["outcome"] == "unknown"
    assert '"failure"' in pycron.read("alerts")


def test_a_full_disk_repeats_no_slot_and_loses_no_pause_or_record_across_restarts(pycron, image):
    with mounted(image, pycron):
        pycron.run(
            f'{TICK}[jobs.paused]\nevery = "200ms"\ncommand = "touch wrong"\nenabled = false'
        )
        pycron.wait_for("finish")
        fill(pycron)
        pycron("pause", "paused")
        until(lambda: "disk trouble" in pycron.read("stdout") and len(ran(pycron)) > 30)
        pycron("stop")
        pycron.write(pycron.read("jobs.toml").replace("false", "true"))
        for _ in range(3):
            before = len(ran(pycron))
            fill(pycron)
            until(lambda before=before: pycron("run", "--once") and len(ran(pycron)) > before)
        (pycron.state / "filler").unlink()
        pycron("run", "--once")
        assert faults_in(pycron.records(), ran(pycron), {"tick": 0.2}) == []
    assert not (pycron.folder / "wrong").exists()


def test_while_the_state_fails_jobs_go_on_requests_are_refused_and_no_slot_repeats(pycron):
    pycron.patch(f"""
        import os, sqlite3, sys
        if "pycron_cli.runtime" in sys.orig_argv:
            from pycron_cli.store.database import Database
            real = Database._write
            def write(self, writes):
                if os.path.exists("{pycron.folder}/failing"):
                    raise sqlite3.OperationalError("disk I/O error")
                real(self, writes)
            Database._write = write
    """)
    pycron.run(TICK)
    pycron.wait_for("finish")
    (pycron.folder / "failing").touch()
    assert "nothing was done" in pycron("pause", "tick", status=1).stderr
    pycron.wait_for_more("finish", 5)
    pycron("stop")
    (pycron.folder / "failing").unlink()
    pycron.run()
    pycron.wait_for_more("finish", 3)
    assert len(ran(pycron)) == len(set(ran(pycron))) and pycron.records("skip", cause="unsaved")


def test_a_triggered_runs_variables_are_gone_from_the_folder_once_it_has_ended(pycron):
    def is_stored():
        files = (path for path in pycron.state.rglob("*") if path.is_file())
        return any(b"hunter2" in path.read_bytes() for path in files)

    pycron.run('[jobs.a]\ncommand = "until [ -e go ]; do sleep 0.05; done"')
    pycron("trigger", "a", "--env", "KEY=hunter2")
    assert is_stored()
    (pycron.folder / "go").touch()
    pycron.wait_for("finish")
    until(lambda: not is_stored(), 5)
