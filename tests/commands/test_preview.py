"""`next`, and what all commands share."""

import subprocess

import pytest

from pycron_cli import __version__
from tests.support.harness import PYCRON

JOBS = """
    [jobs.backup]
    schedule = "30 2 * * *"
    timezone = "Europe/Berlin"
    command = "true"
    [jobs.poll]
    every = "12h"
    command = "true"
    [jobs.off]
    every = "1s"
    enabled = false
    command = "true"
"""


def test_next_merges_jobs_in_time_order_each_in_its_own_zone(pycron):
    pycron.write(JOBS)
    assert pycron.json("next", "--from", "2027-03-28", "--until", "2027-03-29 00:30") == [
        {"job": "backup", "time": "2027-03-28T03:00:00+02:00"},
        {"job": "poll", "time": "2027-03-28T12:00:00+00:00"},
        {"job": "poll", "time": "2027-03-29T00:00:00+00:00"},
        {"job": "backup", "time": "2027-03-29T02:30:00+02:00"},
    ]
    (slot,) = pycron.json("next", "backup", "--from", "2027-03-28", "-n", 1, "--tz", "asia/tokyo")
    assert slot["time"] == "2027-03-28T10:00:00+09:00"
    assert (
        "DST: clocks skip 02:30, so it runs at 03:00"
        in pycron("next", "--from", "2027-03-28").stdout
    )
    assert len(pycron.json("next")) == 10


def test_next_previews_an_expression_in_english(pycron):
    text = pycron("next", "--cron", "0 9 * * mon", "--from", "2027-01-01", "-n", 1).stdout
    assert "at 09:00, on Monday" in text and "Mon 2027-01-04 09:00:00 UTC" in text


@pytest.mark.parametrize("flags", ["", "--json", "-n 200000"])
def test_next_into_head_is_quiet(pycron, flags):
    pycron.write(JOBS)
    pipeline = f"set -o pipefail; {PYCRON} next {flags} | head -1"
    result = subprocess.run(
        ["bash", "-c", pipeline], cwd=pycron.folder, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout.count("\n"), result.stderr) == (0, 1, "")


def test_the_jobfile_is_looked_for_in_order(pycron):
    places = [
        ".config/pycron/jobs.toml",
        "jobs.toml",
        "variable.toml",
        "option.toml",
        "argument.toml",
    ]
    arguments = []
    for number, place in enumerate(places):
        (pycron.folder / place).parent.mkdir(parents=True, exist_ok=True)
        (pycron.folder / place).write_text(f'[jobs.j{number}]\nevery = "1h"\ncommand = "true"')
        pycron.env |= {"PYCRON_FILE": place} if number == 2 else {}
        arguments += {3: ["-c", place], 4: [place]}.get(number, [])
        assert pycron.json("next", *arguments)[0]["job"] == f"j{number}"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["next", "missing.toml"], "no such file"),
        (["next", "/"], "is a folder"),
        (["next", "/dev/zero"], "limit of 32 MB"),
        (["next", "bakup"], 'did you mean "backup"'),
        (["next", "-n", "x"], "-n: is not a whole number"),
        (["next", "--from", "soon"], "is not a time"),
        (["next", "--from", "25:00"], "is not a time"),
        (["next", "--tz", "Mars"], "not a known time zone"),
        (["next", "--cron", "* *"], "5 to 7 fields"),
        (["history", "pol"], 'did you mean "poll"'),
        (["logs", "../x"], "no job named"),
        (["why", "\udcff"], "error"),
        (["simulate", "--duration", "5m"], "backup=20m"),
        (["trigger", "poll", "--at", "2020-01-01"], "has passed"),
        (["pause"], "--all"),
        (["nxt"], "next"),
    ],
)
def test_bad_usage_is_named(pycron, arguments, words):
    pycron.write(JOBS)
    assert words in pycron(*arguments, status=2, errors="replace").stderr


def test_an_unknown_tz_is_named(pycron):
    pycron.write(JOBS)
    pycron.env["TZ"] = "Nowhere"
    assert 'TZ="Nowhere"' in pycron("check", status=2).stdout


def test_version(pycron):
    assert pycron("--version").stdout == f"pycron {__version__}\n"


def test_a_command_imports_nothing_slow_that_it_does_not_need(pycron):
    pycron.write('[jobs.a]\nevery = "1h"\ncommand = "true"')
    pycron.env["PYTHONPROFILEIMPORTTIME"] = "1"
    for command in ("next", "check", "status", "history"):
        imported = pycron(command, status=None).stderr.split()
        assert "typer" in imported
        assert not {"pydantic", "asyncio", "rich.console", "pycron_cli.cluster"} & set(imported)


def test_next_previews_a_calendar(pycron):
    found = pycron.json(
        "next", "--calendar", "Fri *-*-13 Asia/Tokyo", "--from", "2027-01-01", "-n", 1
    )
    assert found == [{"job": None, "time": "2027-08-13T00:00:00+09:00"}]
