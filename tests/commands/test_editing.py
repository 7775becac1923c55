"""Changing a jobfile with `add`, `remove` and `edit`."""

import subprocess
from pathlib import Path

import pytest

from pycron_cli.jobfile.edits import with_job, without_job
from tests.support.harness import PYCRON, fake_program
from tests.support.terminal import Terminal

COMMENTED = """\
# About the file

[jobs.a]  # first
command = '''
[jobs.b]
'''

# About b
[jobs.b]
command = [
  "x",  # inside
]
[jobs.b.env]
K = "v"

# About c
[jobs.c]
command = "true"
"""


@pytest.mark.parametrize(
    ("text", "name", "left"),
    [
        (
            COMMENTED,
            "b",
            COMMENTED[: COMMENTED.rindex("[jobs.b]\n")]
            + COMMENTED[COMMENTED.index("\n# About c") :],
        ),
        (COMMENTED, "a", "# About the file\n\n" + COMMENTED[COMMENTED.index("# About b") :]),
        ('[jobs]\na = { command = "x" }\nb.command = "y"\n', "a", '[jobs]\nb.command = "y"\n'),
        ('jobs = { a = { command = "x" } } # hm\n', "a", "jobs = {  } # hm\n"),
        ('[jobs.a]\ncommand = "x"', "a", "[jobs]\n"),
    ],
)
def test_remove_takes_only_the_jobs_own_lines(text, name, left):
    assert without_job(text, name) == left


def test_add_can_extend_an_inline_table():
    assert 'b = {command = "y"}' in with_job(
        'jobs = { a = { command = "x" } }\n', "b", {"command": "y"}
    )


def test_edits_keep_comments_mode_links_and_line_endings_and_reach_the_scheduler(pycron):
    real = pycron.folder / "real.toml"
    original = b"\xef\xbb\xbf" + COMMENTED.replace("\n", "\r\n").encode()
    real.write_bytes(original)
    real.chmod(0o640)
    pycron.file.symlink_to(real)
    pycron.run()
    pycron(
        "add",
        "new",
        "--every",
        "100ms",
        "--set",
        "retries=2",
        "--set",
        "env.A=1",
        "--",
        "echo",
        'a "b"',
    )
    pycron.wait_for("finish", job="new")
    assert pycron("logs", "new", "--run", pycron.records("finish")[0]["run"]).stdout == 'a "b"\n'
    added = real.read_bytes()
    for bad in (
        ["add", "new", "x"],
        ["add", "z", "x", "--schedule", "61 * * * *"],
        ["add", "a b", "x"],
        ["remove", "z"],
    ):
        pycron(*bad, status=2)
    assert real.read_bytes() == added and added.startswith(original)
    assert "- new" in pycron("remove", "new").stdout
    assert (real.read_bytes(), real.stat().st_mode & 0o777, pycron.file.is_symlink()) == (
        original,
        0o640,
        True,
    )


def test_adds_at_once_lose_nothing(pycron):
    pycron("init")
    pycron("init", status=1)
    adds = [pycron.spawn("add", f"j{n}", "true", "--every", "1h") for n in range(5)]
    assert [add.wait(60) for add in adds] == [0] * 5
    assert "7 jobs, no problems" in pycron("check", "--strict").stdout


@pytest.mark.parametrize(
    "script",
    [
        'echo "typed =" >> "$1"',
        'echo "# typed" >> "$1"; exit 1',
        'echo "# typed" >> "$1"; echo >> jobs.toml',
    ],
)
def test_a_failed_edit_loses_neither_the_file_nor_what_was_typed(pycron, script):
    pycron.write(COMMENTED)
    fake_program(pycron, "editor", script)
    pycron.env |= {"VISUAL": "editor", "TMPDIR": str(pycron.folder)}
    result = pycron("edit", status=None, stdin=subprocess.DEVNULL)
    draft = result.stderr.partition("What you typed is in ")[2].split("\n")[0]
    assert result.returncode and "typed" in Path(draft).read_text()
    assert pycron.read("jobs.toml").strip() == COMMENTED.strip()


def test_edit_offers_another_try(pycron):
    pycron.write(COMMENTED)
    fake_program(
        pycron,
        "editor",
        'if grep -q nice "$1"; then echo 5 >> "$1"; else printf "nice = " >> "$1"; fi',
    )
    pycron.env["VISUAL"] = "editor"
    with Terminal(pycron, f"{PYCRON} edit; sleep 99") as terminal:
        assert "jobs.toml:19: error" in terminal.wait_for("Edit it again?")
        terminal.type("Enter")
        terminal.wait_for("Saved")
    assert pycron.read("jobs.toml") == COMMENTED + "nice = 5\n"
