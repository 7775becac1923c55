"""A machine that is short of something, or lacks something."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.harness import PYCRON, until, worst_delay

TICK = '[jobs.tick]\nevery = "100ms"\ncommand = "true"\n'
HOG = """
import os, time
children = []
while not os.path.exists("go"):
    try:
        if not (child := os.fork()):
            os.execv("/bin/sleep", ["sleep", "99"])
        children.append(child)
    except OSError:
        time.sleep(0.001)
for child in children:
    os.kill(child, 9)
    os.waitpid(child, 0)
"""


def test_short_of_processes_an_attempt_is_an_error_and_the_scheduler_recovers(in_the_open):
    uid = 50_000 + os.getpid() % 10_000  # nobody else's processes count against it
    prefix = [needs.program("prlimit", "util-linux"), "--nproc=40", *needs.as_user(uid)]
    pycron = in_the_open
    os.chown(pycron.folder, uid, uid)
    (pycron.folder / "hog.py").write_text(HOG)
    python = Path(PYCRON).with_name("python")
    alerts = '[defaults]\nnotify = "n"\n[notifiers.n]\ncommand = "cat >> alerts"\n'
    try:
        scheduler = pycron.run(
            f'{alerts}{TICK}[jobs.hog]\ncommand = "exec {python} hog.py"', prefix=prefix
        )
        pycron("trigger", "hog")
        assert "too many processes" in pycron.wait_for("finish", 20, outcome="error")["error"]
        pycron("status")
        (pycron.folder / "go").touch()
        pycron.wait_for_more("finish", 5, outcome="success")
        until(lambda: '"failure"' in pycron.read("alerts"))
        assert scheduler.poll() is None and pycron.notices("internal_error") == []
    finally:
        (pycron.folder / "go").touch()


def test_short_of_descriptors_an_attempt_is_an_error_and_the_scheduler_recovers(pycron):
    job = 'on_start = true\ncommand = "until [ -e go ]; do sleep 0.2; done"\n'
    jobs = "".join(f"[jobs.j{n}]\n{job}" for n in range(60))
    pycron.run(TICK + jobs, prefix=["sh", "-c", 'ulimit -n 40; exec "$@"', "sh"])
    assert "too many open files" in pycron.wait_for("finish", 20, outcome="error")["error"]
    (pycron.folder / "go").touch()
    until(lambda: len([each for each in pycron.records("finish") if each["job"] != "tick"]) == 60)
    done = len(pycron.records("finish", outcome="success"))
    pycron.wait_for("finish", done + 3, outcome="success")
    assert pycron.notices("internal_error") == []


def test_under_gvisor_no_slot_is_missed(tmp_path):
    needs.root()
    (tmp_path / "jobs.toml").write_text('[jobs.a]\nevery = "1s"\ncommand = "true"')
    sandbox = [needs.program("runsc", "runsc"), "--network=none", "--ignore-cgroups", "do"]
    script = (
        f"{PYCRON} run {tmp_path}/jobs.toml --state-dir /dev/shm/s & "
        "until [ $(cat /dev/shm/s/runs.jsonl | grep -c '\"finish') -ge 4 ]; do sleep 0.2; done; "
        "kill $!; wait"
    )
    shown = subprocess.check_output(
        [*sandbox, "/bin/sh", "-c", script], text=True, timeout=120, stderr=subprocess.STDOUT
    )
    after_the_first = shown.partition("succeeded")[2]
    assert after_the_first.count("succeeded") >= 3 and "missed" not in after_the_first


@pytest.mark.parametrize("refusal", ["EINVAL", "ENOSYS"])
def test_a_timer_that_the_system_refuses_costs_no_slot(pycron, refusal):
    pycron.patch(f"""
        import errno
        from pycron_cli.system import libc
        def refuse(*_):
            raise OSError(errno.{refusal}, "no")
        libc.set_timer = refuse
    """)
    pycron.run(TICK.replace("100ms", "1s"))
    pycron.wait_for("finish", 3)
    assert pycron.records("skip") == []


def test_a_slow_glob_delays_no_job(pycron):
    pycron.patch("""
        import glob, sys, time
        real = glob.glob
        if "pycron_cli.runtime" in sys.orig_argv:
            glob.glob = lambda *arguments, **options: time.sleep(3) or real(*arguments, **options)
    """)
    pycron.run(f'[settings]\ninclude = "**/*.jobs"\n{TICK}')
    pycron("status")
    pycron.wait_for_more("finish", 10)
    assert worst_delay(pycron.records("finish")) < 1.5
    assert sum(each["count"] for each in pycron.records("skip")) < 15
