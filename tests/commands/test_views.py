"""`history`, `logs`, `why`, `status`, `top` and `simulate`, on what a real scheduler did."""

import subprocess

import pytest

from tests.support.harness import PYCRON, until
from tests.support.terminal import Terminal
from tests.support.times import at

HOSTILE = r"""
    [jobs."备份"]
    description = "[bold]x[/tmp] :100: \u001b]0;owned\u0007\u001b[2J"
    on_start = true
    command = '''printf '[/tmp] :100: \033[31mred\033]0;owned\007 \302\233 宽\r\n'; exit 3'''
"""


def test_hostile_text_is_shown_as_text_in_every_view(pycron):
    pycron.write(HOSTILE)
    views = [
        ["run", "--once"],
        ["logs", "备份"],
        ["why", "备份"],
        ["status"],
        ["top"],
        ["history"],
        ["history", "--stats"],
    ]
    shown = [pycron(*view, status=None).stdout for view in views]
    assert all("备份" in text or "宽" in text for text in shown)
    assert not any(
        sign in text for text in shown for sign in ("\x1b", "\x07", "\x9b", "\r", "owned")
    )
    assert (
        all("[/tmp] :100: red  宽" in text for text in shown[:3])
        and "[bold]x[/tmp] :100:" in shown[3]
    )
    assert "\x1b[31m" in pycron("logs", "备份", "--raw").stdout
    for view in views:
        assert pycron.json(*view, status=None)


def test_logs_follows_this_run_and_the_next(pycron):
    pycron.run('[jobs.a]\ncommand = "echo one $N; until [ -e go ]; do sleep 0.05; done; echo two"')
    assert "has not run yet" in pycron("logs", "a", status=1).stderr
    pycron("trigger", "a", "--env", "N=1")
    follower = pycron.spawn("logs", "a", "-f", stdout=subprocess.PIPE)
    assert follower.stdout.readline() == b"one 1\n"
    (pycron.folder / "go").touch()
    assert follower.stdout.readline() == b"two\n"
    pycron.wait_for("finish")
    pycron("trigger", "a", "--env", "N=2")
    assert [follower.stdout.readline() for _ in range(2)] == [b"one 2\n", b"two\n"]


def test_trigger_wait_sees_a_run_through_its_retries(pycron):
    pycron.run(
        '[jobs.a]\ncommand = "echo $PYCRON_ATTEMPT; [ $PYCRON_ATTEMPT = 3 ]"\n'
        'retries = 5\nretry_delay = "50ms"'
    )
    assert pycron("trigger", "a", "--wait").stdout == pycron("logs", "a").stdout == "1\n2\n3\n"
    (stats,) = pycron.json("history", "--stats")
    assert (stats["runs"], stats["successes"]) == (3, 1)
    assert [
        each["attempt"] for each in pycron.json("history", "a", "--failed", "--since", "1h")
    ] == [1, 2]
    assert pycron.json("why", "a")[0]["fate"] == "success"


def test_simulate_agrees_with_a_real_run(pycron):
    pycron.write("""
        [pools]
        db = 1
        [jobs.slow]
        every = "2s"
        command = "sleep 3"
        [jobs.first]
        every = "4s"
        pool = "db"
        command = "sleep 1"
        [jobs.second]
        every = "4s"
        pool = "db"
        command = "sleep 9"
        timeout = "1500ms"
        [jobs.after]
        after_success = "first"
        command = "true"
    """)
    pycron.run()
    pycron.wait_for("finish", 2, job="second")
    pycron("stop")
    start = pycron.notices("schedules")[0]["ts"]
    last_slot = at(pycron.records("start", job="second")[1]["scheduled"])
    durations = [f"--duration={pair}" for pair in ("slow=3s", "first=1s", "second=9s")]
    simulated = pycron.json("simulate", "--from", start, "--for", "20s", *durations)

    def story(records):
        keys = ("event", "job", "outcome", "reason", "waited_for")
        told = [r for r in records if "scheduled" in r and at(r["scheduled"]) < last_slot + 1.9]
        return sorted((int(at(r["scheduled"])), *(r.get(key) or "" for key in keys)) for r in told)

    assert story(simulated) == story(pycron.records()) and len(story(simulated)) > 15
    assert "peak" in {each["event"] for each in simulated}


def test_simulate_draws_skips_waits_and_dst(pycron):
    pycron.write("""
        [pools]
        db = 1
        [defaults]
        pool = "db"
        timezone = "Europe/Berlin"
        [jobs.backup]
        schedule = "30 2 * * *"
        command = "true"
        [jobs.poll]
        every = "1h"
        command = "true"
    """)
    text = pycron("simulate", "--from", "2027-03-27 23:30", "--duration", "backup=150m").stdout
    backup, poll = (
        next(line for line in text.splitlines() if line.startswith(name))
        for name in ("backup", "poll")
    )
    assert "████" in backup and poll.count("x") == 2 and "~" in poll
    assert "up to 2h 30m, for pool db" in text and "clocks skip 02:30" in text


@pytest.mark.parametrize("columns", [80, 160])
def test_top_in_a_real_terminal(pycron, columns):
    pycron.run(HOSTILE + '[jobs.long]\nevery = "1h"\non_start = true\ncommand = "sleep 99"')
    with Terminal(pycron, f"{PYCRON} top; echo left; sleep 99", columns) as terminal:
        screen = terminal.wait_for("exit code 3")
        assert "running for" in screen and "every 1h" in screen
        pycron("cancel", "long")
        terminal.wait_for("cancelled")
        terminal.type("q")
        assert until(lambda: terminal.screen().strip() == "left")


def test_status_and_why_say_who_paused_or_muted_a_job_and_why(pycron, receiver):
    pycron.env["SUDO_USER"] = "ada"
    pycron.run(f"""
        notifiers.n.webhook = "http://{receiver.address}"
        jobs.a = {{ command = "false", notify = "n" }}
    """)
    pycron("mute", "--all", "--for", "2h", "--reason", "new \x1b[2Jdisk")
    pycron("pause", "a", "--reason", "audit")
    pycron("trigger", "a", "--wait", status=1)
    for shown in (pycron("status").stdout, pycron("why", "a").stdout):
        assert "by ada: new disk" in shown and "by ada: audit" in shown and "muted since" in shown
    assert pycron.json("unmute", "a") == [{"job": "a", "muted": False}]
    pycron("trigger", "a", "--wait", status=1)
    pycron("stop")
    assert [body["failures"] for _, body, _ in receiver.requests] == [2]


def test_missed_slots_show_in_status_and_among_the_failures(pycron):
    shift = pycron.with_shiftable_clock()
    pycron.write('[jobs.a]\nevery = "1h"\ncommand = "true"\nmax_late = "100ms"')
    pycron("run", "--once")
    shift(3 * 3600)
    pycron("run", "--once")
    assert "a: missed 3 slots" in pycron("status", status=3).stdout
    assert [each["count"] for each in pycron.json("history", "--failed")] == [3]
