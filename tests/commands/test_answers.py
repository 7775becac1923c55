"""The commands answer the question that was typed: about that day, that slot, that chain."""

import re
import shutil
from datetime import UTC, datetime, timedelta

from tests.support.harness import Pycron, until

NIGHTLY = '[jobs.a]\nschedule = "0 23 * * *"\ncommand = "test ! -e down"\n'


def day(offset):
    return str(datetime.now(UTC).date() + timedelta(offset))


def backfill(pycron, first, last, *options, **expected):
    return pycron("backfill", "a", "--from", day(first), "--until", day(last), *options, **expected)


def test_a_date_alone_stands_for_its_whole_day(pycron):
    pycron.run(NIGHTLY)
    assert "23:00:00 UTC" in backfill(pycron, -4, -3, "--wait").stdout
    (answer,) = pycron.json("why", "a", day(-3))
    assert (answer["slot"], answer["fate"]) == (f"{day(-3)}T23:00:00+00:00", "success")
    assert "had no slot" not in str(answer["why"])
    assert len(pycron.json("next", "--from", day(2), "--until", day(3))) == 2
    assert len(pycron.json("history", "--until", pycron.records("finish")[-1]["ts"][:10])) == 2


def test_why_names_the_step_that_a_backfilled_slot_waits_for(pycron):
    stalled = '[jobs.b]\nafter_success = "a"\nwait_for = "false"\ncommand = "true"\n'
    pycron.run(f'{NIGHTLY}{stalled}[jobs.c]\nafter_success = "b"\ncommand = "true"')
    backfill(pycron, -5, -5)
    until(lambda: pycron.job_status("b")["runs"])
    (answer,) = pycron.json("why", "c", f"{day(-5)} 23:00")
    assert (answer["fate"], answer["why"]) == ("waiting", ["It is waiting for b."])
    assert "waiting for its wait_for" in answer["causes"][0]["why"][0]


def test_rerun_points_to_an_earlier_slot_that_is_still_failed(pycron):
    pycron.run(NIGHTLY)
    (pycron.folder / "down").touch()
    assert "a did not succeed in 2 slots" in backfill(pycron, -4, -3, "--wait", status=1).stderr
    (pycron.folder / "down").unlink()
    pycron("rerun", "a", "--wait")
    command = re.search("`pycron (.*)`", pycron("rerun", "a", status=1).stderr)[1]
    assert command == f"rerun a {day(-4)}T23:00:00+00:00"
    pycron(*command.split(), "--wait")
    assert "no slot of a is left failed" in pycron("rerun", "a", status=1).stderr


def test_a_backfill_with_nothing_to_do_says_why(pycron):
    pycron.run(NIGHTLY)
    assert "no slot in that span that has come" in backfill(pycron, 2, 3).stdout
    backfill(pycron, -3, -3, "--wait")
    assert "--all" in backfill(pycron, -3, -3).stdout


def test_wait_all_fails_if_the_chain_is_held_up_from_outside(pycron):
    other = NIGHTLY.replace("jobs.a", "jobs.b")
    declining = '[jobs.no]\nonly_if = "false"\ncommand = "true"\n'
    pycron.run(
        f'{NIGHTLY}{other}{declining}[jobs.c]\nafter_success = ["a", "b"]\ncommand = "true"\n'
        '[jobs.d]\nafter_success = "no"\ncommand = "true"'
    )
    said = pycron("trigger", "a", "--wait-all", status=1).stderr
    assert "c did not run, as b had not succeeded" in said
    pycron("trigger", "b", "--wait-all")
    pycron("trigger", "no", "--wait-all")


def test_a_failed_condition_is_in_logs_and_is_not_called_killed(pycron):
    keys = 'wait_for = "echo no such table; false"\nwait_every = 0.1\nwait_timeout = 0.2'
    pycron.run(f'[jobs.a]\ncommand = "true"\n{keys}')
    pycron("trigger", "a", "--wait", status=1)
    assert "no such table" in pycron("logs", "a").stdout
    assert "✗ failed, " in pycron("status").stdout


def test_the_history_dates_a_cancelled_booking_by_its_cancellation(pycron):
    pycron.run('[jobs.a]\ncommand = "true"')
    pycron("trigger", "a", "--at", "2099-01-01 09:00")
    pycron("cancel", "a")
    row = pycron("history").stdout.splitlines()[1]
    assert row.startswith(pycron.wait_for("finish")["ts"][:10])
    assert "was cancelled before it started: by request, for 2099-01-01 09:00" in row


def test_the_page_of_a_job_has_its_own_files_defaults_and_its_commands_lines(pycron):
    pycron.write('settings.include = "more.toml"\n[defaults]\ntimeout = "1h"\nretries = 2')
    more = pycron.folder / "more.toml"
    more.write_text('[defaults]\ntimeout = "5m"\n[jobs.a]\ncommand = "cd /\\nls"')
    more.chmod(0o644)
    page = pycron("status", "a", status=3).stdout
    assert re.search(r"\ntimeout +5m +\[defaults\], line 2\n", page)
    assert re.search(r"\nretries +2 +\[defaults\], jobs.toml:4\n", page)
    assert re.search(r"\ncommand +cd / +line 4\n +ls\n", page)


def test_list_has_a_scheduler_with_a_state_folder_of_its_own(pycron):
    pycron.run('[jobs.a]\ncommand = "true"')
    (listed,) = Pycron(pycron.folder).json("list")
    assert (listed["state"], listed["state_dir"]) == ("running", str(pycron.state))
    assert re.search(r"STATE DIR\n.* state\n", pycron("list", env=_here(pycron)).stdout)
    pycron("stop")
    shutil.rmtree(pycron.state)
    assert pycron.json("list") == []


def _here(pycron):
    return pycron.env | {"PWD": str(pycron.folder)}


def test_simulate_counts_only_the_time_that_a_follower_itself_waited(pycron):
    pycron.write("""
        pools.db = 1
        jobs.a = { schedule = "0 1 * * *", command = "x" }
        jobs.hog = { schedule = "0 2 * * *", command = "x", pool = "db" }
        jobs.b = { after_success = "a", command = "x", pool = "db" }
        jobs.c = { after_success = "a", command = "x", wait_for = "x" }
    """)
    lengths = ("--duration", "a=2h", "--duration", "hog=90m")
    events = pycron.json("simulate", "--from", "2031-01-01", *lengths)
    waits = {e["job"]: (e["waits"], e["longest_wait"]) for e in events if "waits" in e}
    assert (waits["b"], waits["c"]) == ((1, 1800), (0, 0))
