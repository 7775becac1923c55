"""A job's result does not depend on any one of pycron's processes staying alive."""

import os
import signal
import time

import pytest

from tests.support.harness import alive, kill, parent_of, until
from tests.support.times import at

WAIT = "echo $$ > pid; until [ -e go ]; do sleep 0.05; done"
TICK = '[jobs.tick]\nevery = "200ms"\ncommand = "true"\n'


def test_a_run_that_ends_with_no_scheduler_keeps_all_and_what_follows_goes_on(anywhere):
    scheduler = anywhere.run(f"""
        [notifiers.n]
        command = "cat >> alerts"
        [jobs.a]
        command = "[ $PYCRON_ATTEMPT = 2 ] && exit; {WAIT}; seq 500000; exit 3"
        retries = 1
        retry_delay = 0
        notify = "n"
        notify_on = "success"
        [jobs.b]
        after_success = "a"
        command = "true"
    """)
    anywhere("trigger", "a")
    job = anywhere.pid_in("pid")
    keeper = parent_of(job)
    kill(scheduler)
    (anywhere.folder / "go").touch()
    until(lambda: not alive(keeper))
    ended = time.time()
    time.sleep(0.5)
    anywhere.run()
    assert anywhere.wait_for("finish", job="b")["outcome"] == "success"
    first = anywhere.records("finish")[0]
    assert (first["exit_code"], first["output_bytes"], first["will_retry"]) == (3, 3_388_895, True)
    assert at(first["started"]) + first["duration"] < ended
    assert anywhere("logs", "a").stdout.split() == list(map(str, range(1, 500_001)))
    assert '"success"' in until(lambda: anywhere.read("alerts"))


def test_a_timeout_fires_with_no_scheduler(anywhere):
    scheduler = anywhere.run(f'[jobs.a]\non_start = true\ncommand = "{WAIT}"\ntimeout = "1s"')
    job = anywhere.pid_in("pid")
    kill(scheduler)
    until(lambda: not alive(job))
    anywhere.write('[jobs.a]\ncommand = "true"')
    anywhere("run", "--once")
    (finish,) = anywhere.records("finish")
    assert finish["outcome"] == "timeout" and finish["duration"] >= 1


@pytest.mark.parametrize("frozen", ["scheduler", "keeper"])
def test_a_run_that_ends_in_time_while_pycron_is_frozen_past_its_timeout_succeeds(pycron, frozen):
    scheduler = pycron.run(
        f'[jobs.a]\non_start = true\ncommand = "{WAIT}"\ntimeout = 2\nretries = 1'
    )
    pid = scheduler.pid if frozen == "scheduler" else parent_of(pycron.pid_in("pid"))
    pycron.pid_in("pid")
    os.kill(pid, signal.SIGSTOP)
    (pycron.folder / "go").touch()
    time.sleep(2.5)
    os.kill(pid, signal.SIGCONT)
    assert pycron.wait_for("finish")["outcome"] == "success" and len(pycron.records("start")) == 1


def test_a_frozen_scheduler_does_not_block_a_job_that_prints(pycron):
    command = f"{WAIT}; seq 2000000; echo yes > done"
    scheduler = pycron.run(f'[jobs.a]\non_start = true\ncommand = "{command}"')
    pycron.pid_in("pid")
    scheduler.send_signal(signal.SIGSTOP)
    (pycron.folder / "go").touch()
    until(lambda: pycron.read("done"))
    scheduler.send_signal(signal.SIGCONT)
    assert pycron.wait_for("scheduler", what="output_dropped")["lines"] > 1_000_000


@pytest.mark.parametrize("old_python", [False, True])
def test_a_run_outlives_its_keeper_with_its_status_and_output(pycron, old_python):
    if old_python:
        pycron.patch('import os\nfor name in ("memfd_create", "pidfd_open"): vars(os).pop(name, 0)')
    pycron.run(f'{TICK}[jobs.a]\non_start = true\ncommand = "{WAIT}; echo after; exit 7"')
    os.kill(parent_of(pycron.pid_in("pid")), signal.SIGKILL)
    pycron.wait_for("scheduler", what="keeper_lost")
    pycron.wait_for_more("finish", 2, outcome="success")
    (pycron.folder / "go").touch()
    assert pycron.wait_for("finish", job="a")["exit_code"] == 7
    assert pycron("logs", "a").stdout == "after\n"


def test_a_run_that_died_with_all_of_pycron_holds_up_no_start(pycron):
    scheduler = pycron.run(
        '[jobs.a]\non_start = true\ncommand = "echo hi; echo $$ >> pids; exec sleep 60"'
    )
    job = int(until(lambda: pycron.read("pids")))
    until(lambda: pycron("logs", "a").stdout == "hi\n")
    keeper = parent_of(job)
    os.kill(scheduler.pid, signal.SIGSTOP)
    for pid in (keeper, job):
        os.kill(pid, signal.SIGKILL)
    kill(scheduler)
    until(lambda: not alive(job))
    pycron.run()
    until(lambda: len(pycron.read("pids").split()) == 2)
    (lost,) = pycron.json("history")
    assert (lost["outcome"], lost["output_bytes"]) == ("unknown", 3)
    pycron("cancel", "a")


def test_a_run_of_an_earlier_scheduler_can_be_cancelled(pycron):
    scheduler = pycron.run(f'[jobs.a]\ncommand = "{WAIT}"')
    pycron("trigger", "a")
    keeper = parent_of(pycron.pid_in("pid"))
    kill(scheduler)
    pycron.run()
    pycron("cancel", "a")
    assert pycron.wait_for("finish")["outcome"] == "cancelled"
    until(lambda: not alive(keeper))


def test_a_daemon_that_dies_comes_back_with_its_jobs_and_an_alert_and_backs_off(pycron):
    pycron.write(f'{TICK}[settings]\nnotify = "n"\n[notifiers.n]\ncommand = "cat >> alerts"')
    pycron("start")
    pycron.write("broken")
    gaps = []
    for deaths in range(1, 5):
        until(lambda: (pycron.state / "keepers/revive").exists())
        pycron.wait_for_more("finish", 1)
        os.kill(pycron.pid, signal.SIGKILL)
        killed = time.time()
        gaps.append(at(pycron.wait_for("scheduler", what="revived", deaths=deaths)["ts"]) - killed)
    assert gaps[-1] >= 2 and all(gap >= 0.25 * 2**n for n, gap in enumerate(gaps))
    assert '"revived"' in until(lambda: pycron.read("alerts"))
    pycron("stop")
    until(lambda: not os.listdir(pycron.state / "keepers"))


def test_stop_ends_a_daemon_that_is_waiting_to_come_back(pycron):
    pycron.write('[jobs.a]\non_start = true\ncommand = "echo $PPID > keeper"')
    pycron("start")
    keeper = pycron.pid_in("keeper")
    os.kill(keeper, signal.SIGSTOP)
    os.kill(pycron.pid, signal.SIGKILL)
    until(lambda: not alive(pycron.pid))
    assert "about to be started again" in pycron("status", status=3).stdout
    pycron("stop")
    os.kill(keeper, signal.SIGCONT)
    until(lambda: not alive(keeper))
    assert len(pycron.notices("started")) == 1
    pycron("stop", status=3)


def test_killing_a_foreground_scheduler_stops_all_scheduling(pycron):
    scheduler = pycron.run(f'{TICK}[jobs.a]\non_start = true\ncommand = "echo $PPID > keeper"')
    keeper = pycron.pid_in("keeper")
    kill(scheduler)
    until(lambda: not alive(keeper))
    pycron("status", status=3)


def test_a_keeper_leaves_after_a_background_child_though_no_event_says_so(pycron):
    """As under kqueue, which does not report that a FIFO's last writer has gone."""
    pycron.patch("""
        import select, selectors
        real = selectors.DefaultSelector.select
        def is_only_the_end(key):
            poller = select.poll()
            poller.register(key.fd, select.POLLIN)
            return poller.poll(0) == [(key.fd, select.POLLHUP)]
        def without_ends(self, timeout=None):
            return [each for each in real(self, timeout) if not is_only_the_end(each[0])]
        selectors.DefaultSelector.select = without_ends
    """)
    pycron.write(f'[jobs.a]\non_start = true\ncommand = "echo $PPID > keeper; ({WAIT}) &"')
    pycron("run", "--once")
    assert alive(pycron.pid_in("keeper"))
    (pycron.folder / "go").touch()
    until(lambda: not alive(pycron.pid_in("keeper")))
