"""Living with many jobs: finding the scheduler, choosing jobs, and tables that fit."""

import re

import pytest

from tests.support.harness import json_lines, until
from tests.support.terminal import Terminal

JOBS = """
    [settings]
    notify = "n"
    [notifiers.n]
    command = "true"
    [defaults]
    timeout = "5m"
    env.SHARED = "s3cret"
    [jobs.db-dump]
    schedule = "30 3 * * *"
    command = "echo dumped"
    tags = ["db", "Nightly"]
    env.TOKEN = "s3cret"
    ping = "http://127.0.0.1:9/s3cret"
    [jobs.db-vacuum-the-warehouse]
    after_success = "db-dump"
    command = "echo vacuumed"
    tags = "db"
    [jobs.web]
    command = ["no-such-program"]
    only_if = ["nor-is-there-such-a-program"]
"""


def usual(pycron, *arguments, **options):
    """With the state in its usual place."""
    return pycron(*arguments, env=pycron.env, **options)


def test_commands_find_the_only_scheduler_from_anywhere_and_list_shows_all(pycron):
    (pycron.folder / "crontab").write_text("0 3 * * * root true\n")
    pycron.write(JOBS)
    usual(pycron, "run", "--once", "--system", "./crontab")
    assert "0 3 * * *" in usual(pycron, "status", cwd="/", status=3).stdout
    assert "no such file" in usual(pycron, "run", cwd="/", status=2).stderr
    usual(pycron, "run", "--once")
    assert "2 schedulers" in usual(pycron, "status", cwd="/", status=2).stderr
    pycron.spawn("run", env=pycron.env)
    until(lambda: "running" in usual(pycron, "list").stdout)
    assert "db-dump" in usual(pycron, "status", cwd="/").stdout
    listed = json_lines(usual(pycron, "list", "--json").stdout)
    assert [(each["state"], each["jobs"]) for each in listed] == [("running", 3), ("stopped", None)]
    usual(pycron, "stop", cwd="/")


def test_commands_take_several_jobs_globs_and_tags(pycron):
    pycron.run(JOBS.replace("ping", "# ping"))
    both = ["db-dump", "db-vacuum-the-warehouse"]
    for choice in (both, ["db-*"], ["--tag", "db"], ["--tag", "nightly", "*house"]):
        assert sorted(each["job"] for each in pycron.json("pause", *choice)) == both
        assert sorted(each["job"] for each in pycron.json("status", *choice)[1:]) == both
    pycron("resume", "--tag", "db")
    pycron("trigger", "--tag", "nightly", "--wait-all")
    assert pycron("logs", "db-*").stdout == "dumped\nvacuumed\n"
    for command in ("history", "why", "graph", "next"):
        assert sorted({each["job"] for each in pycron.json(command, "--tag", "db")}) == both
    pycron("trigger", "web", "--in", "1h")
    assert len(pycron.json("cancel", "*")) == 1
    assert 'did you mean "nightly"' in pycron("pause", "--tag", "nighty", status=2).stderr
    assert 'no job matches "x*"' in pycron("history", "x*", status=2).stderr
    assert pycron("remove", "--tag", "db").stdout.count("Removed") == 2
    assert "[jobs.db-" not in pycron.file.read_text()


def test_a_jobs_page_says_where_each_setting_came_from_and_shows_no_secret(pycron):
    pycron.run(JOBS)
    page = pycron.job_status("db-dump")
    settings = {
        each["key"]: (each["value"], each["origin"], each["line"]) for each in page["settings"]
    }
    assert (
        settings.items()
        >= {
            "command": ("echo dumped", "job", 11),
            "timeout": ("5m", "defaults", 7),
            "env.SHARED": ("(hidden)", "defaults", 8),
            "notify": ("n", "settings", 3),
            "overlap": ("skip", "built in", None),
        }.items()
    )
    assert (page["source"]["line"], len(page["coming"])) == (9, 3)
    shown = pycron("status", "db-dump").stdout
    assert "db-vacuum-the-warehouse" in shown and "s3cret" not in shown + str(page)


def test_failing_shows_only_what_needs_attention(pycron):
    pycron.run(JOBS)
    assert "No job needs attention" in pycron("status", "--failing").stderr
    pycron("trigger", "web", "--wait", status=1)
    assert [each["job"] for each in pycron.json("status", "--failing")[1:]] == ["web"]


@pytest.mark.parametrize("columns", [80, 120])
def test_history_never_cuts_a_result_short(pycron, columns):
    pycron.run(JOBS)
    pycron("trigger", "web", "db-vac*", "--wait", status=1)
    with Terminal(pycron, f"{pycron.program} history; echo end; sleep 60", columns) as terminal:
        screen = terminal.wait_for("end\n")
    words = " ".join(word for word in screen.split() if not re.fullmatch("[0-9a-f]{12}", word))
    assert "its only_if could not start: its program was not found" in words
