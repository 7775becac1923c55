"""Jobfiles that move, links that are pointed elsewhere, and surroundings that change."""

import hashlib
import json
import shutil
import time
from pathlib import Path

import pytest
import tzdata

from tests.support import needs
from tests.support.harness import until

WHERE = '[jobs.a]\ncommand = "pwd -P"\n'
ZONES = Path(tzdata.__file__).with_name("zoneinfo")


@pytest.fixture
def by_default(pycron):
    """With no state folder named."""
    pycron.state = ""
    yield pycron
    for identity in pycron.folder.glob(".local/state/pycron/*/pycron.json"):
        pycron("stop", "--state-dir", identity.parent, status=None)
        pycron.state = identity.parent


def start(pycron, *arguments, status=0, **options):
    result = pycron("run", "--daemon", "--json", *arguments, status=status, **options)
    return json.loads(result.stdout) if status == 0 else result.stderr


def release(pycron, name, text=WHERE):
    folder = pycron.folder / name
    folder.mkdir()
    (folder / "jobs.toml").write_text(text)
    (pycron.folder / "next").symlink_to(name)
    (pycron.folder / "next").replace(pycron.folder / "current")
    return folder


@pytest.mark.parametrize("how", ["reload", "watch"])
def test_a_deploy_that_moves_a_link_keeps_one_scheduler_which_follows_it(by_default, how):
    pycron, file = by_default, ["-c", "current/jobs.toml"]
    first = release(pycron, "r1")
    started = start(pycron, *file)
    assert pycron("trigger", "a", "--wait", *file).stdout == f"{first}\n"
    second = release(pycron, "r2")
    for path in ("current", "r1", "r2"):
        assert "already running" in start(pycron, f"{path}/jobs.toml", status=1)
    if how == "reload":
        pycron("reload", *file)
    until(lambda: pycron("trigger", "a", "--wait", *file).stdout == f"{second}\n")
    assert pycron.json("status", *file)[0]["pid"] == started["pid"]
    assert len(pycron.json("history", *file)) >= 2
    inside = {
        "cwd": pycron.folder / "current",
        "env": pycron.env | {"PWD": f"{pycron.folder}/current"},
    }
    assert f"{pycron.folder}/current/jobs.toml" in pycron("service", "show", **inside).stdout


def test_two_paths_started_at_once_get_one_scheduler(by_default):
    release(by_default, "r1")
    starts = [by_default.spawn("start", f"{path}/jobs.toml") for path in ("current", "r1") * 2]
    assert sorted(each.wait(60) for each in starts) == [0, 1, 1, 1]


def test_a_running_jobfiles_folder_that_is_moved_gets_no_second_scheduler(by_default):
    pycron = by_default
    release(pycron, "r1")
    start(pycron, "r1/jobs.toml")
    (pycron.folder / "r1").rename(pycron.folder / "moved")
    assert "already running" in start(pycron, "moved/jobs.toml", status=1)
    pycron.spawn("restart", "moved/jobs.toml").wait(60)
    assert pycron("trigger", "a", "--wait", "-c", "moved/jobs.toml").stdout.endswith("/moved\n")


def test_a_name_keeps_the_history_through_any_move(by_default):
    pycron, named = by_default, f'[settings]\nname = "billing"\n{WHERE}on_start = true'
    first = release(pycron, "r1", f"{WHERE}on_start = true")
    pycron("run", "--once", "r1/jobs.toml")
    (first / "jobs.toml").write_text(named)
    pycron("run", "--once", "r1/jobs.toml")
    shutil.rmtree(first)
    (pycron.folder / "elsewhere.toml").write_text(named)
    pycron("run", "--once", "elsewhere.toml")
    assert len(pycron.json("history", "-c", "elsewhere.toml")) == 3


def test_a_state_folder_named_after_the_real_path_is_found_through_a_link(by_default):
    pycron = by_default
    real = release(pycron, "r1") / "jobs.toml"
    digest = hashlib.sha256(bytes(real)).hexdigest()[:8]
    (old := pycron.folder / f".local/state/pycron/jobs-{digest}").mkdir(parents=True)
    assert start(pycron, "current/jobs.toml")["state"] == str(old)
    release(pycron, "r2")
    assert pycron.json("status", "current/jobs.toml")[0]["state_dir"] == str(old)


def test_an_included_folder_that_is_away_fails_the_reload_and_the_jobs_stay(pycron):
    (folder := pycron.folder / "jobs.d").mkdir()
    (folder / "a.toml").write_text(WHERE)
    pycron.run('[settings]\ninclude = ["jobs.d/*.toml", "never/*.toml"]')
    folder.rename(pycron.folder / "away")
    assert "included folder" in pycron("reload", status=2).stderr
    pycron("restart")
    pycron("trigger", "a", "--wait")
    folder.mkdir()
    assert pycron.json("reload")[0]["removed"] == ["a"]


def test_a_reload_says_what_a_rename_does_to_a_pause(pycron):
    def jobs(first, second, command):
        keys = 'every = "200ms"\ncommand'
        tables = f'[jobs.{first}]\n{keys} = "true"\n[jobs.{second}]\n{keys} = "{command}"'
        return f"[settings]\nwatch = false\n{tables}"

    pycron.run(jobs("a", "b", "echo"))
    pycron("pause", "--all")
    pycron.write(jobs("x", "y", "echo changed"))
    for arguments in (["--dry-run"], []):
        said = pycron("reload", *arguments).stdout
        assert "a is now x, which keeps its pause" in said and "b was paused" in said
    pycron.wait_for("skip", 2, job="x", reason="paused")
    assert pycron.wait_for("start", job="y") and pycron.records("start", job="x") == []


@pytest.mark.parametrize("what", ["rules", "machine"])
def test_a_change_of_zone_is_noticed_and_loads_no_unwatched_edit(pycron, what):
    file = pycron.folder / "zones/Test/Zone"
    file.parent.mkdir(parents=True)
    shutil.copy(ZONES / "Europe/Berlin", file)
    pycron.env |= {"PYTHONTZPATH": str(pycron.folder / "zones"), "TZ": "Test/Zone"}
    if what == "machine":
        (link := pycron.folder / "localtime").symlink_to(ZONES / "Europe/Berlin")
        pycron.env["TZ"] = str(link)
    jobs = '[settings]\nwatch = false\n[jobs.a]\nschedule = "0 12 1 1 *"\ncommand = "true"\n'
    pycron.run(jobs)
    assert pycron.job_status("a")["next"].endswith("12:00:00+01:00")
    pycron.write(jobs + '[jobs.unwatched]\ncommand = "true"')
    if what == "machine":
        link.unlink()
        link.symlink_to(ZONES / "Asia/Tokyo")
    else:
        shutil.copy(ZONES / "Asia/Tokyo", file)
    pycron.wait_for("scheduler", what="zone_changed")
    until(lambda: pycron.job_status("a")["next"] == pycron.json("next", "a", "-n", "1")[0]["time"])
    assert (
        pycron.job_status("a")["next"].endswith("12:00:00+09:00")
        and len(pycron.json("status")) == 2
    )


def test_a_boot_in_1970_is_reported_and_repeats_nothing(pycron):
    shift_clock = pycron.with_shiftable_clock()
    pycron.run(
        '[jobs.a]\nevery = "200ms"\ncatch_up = "all"\ncommand = "echo $PYCRON_SCHEDULED >> ran"'
    )
    pycron.wait_for("finish", 3)
    pycron("stop")
    shift_clock(100 - time.time())
    pycron.run()
    assert pycron.wait_for("scheduler", what="clock_behind")["waiting"] == 1
    assert "behind a slot" in pycron("status").stdout
    shift_clock(0)
    pycron("status")
    pycron.wait_for("finish", trigger="catch_up")
    until(lambda: pycron.job_status("a")["backlog"] == 0)
    ran = pycron.read("ran").split()
    assert len(ran) == len(set(ran)) < 500 and pycron.json("status")[0]["troubles"] == []


def test_reboot_runs_in_a_new_container_and_waits_on_a_machine_that_is_long_up(pycron):
    pycron.write('[jobs.a]\nschedule = "@reboot"\ncommand = "true"')
    container = [needs.namespaces(), "-pf", "--mount-proc"]
    assert "succeeded" in pycron("run", "--once", prefix=container).stdout
    shutil.rmtree(pycron.state)
    pycron.patch(
        "from pycron_cli.system import process_table\nprocess_table.uptime = lambda _: 3e6"
    )
    assert "waits for the next boot" in pycron("run", "--once").stdout
    assert "waits for the next one" in pycron("why", "a").stdout
    assert pycron.records("start") == []
