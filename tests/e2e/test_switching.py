"""Crontabs, editing, services, the manual and completions."""

import json
import os
import pwd
import subprocess
import sys
from pathlib import Path

import pytest

from pycron_cli.commands.app import command_tree
from pycron_cli.docgen.outline import outlines
from pycron_cli.jobfile.edits import with_job, without_job
from tests.support import needs
from tests.support.harness import PYCRON, fake_program
from tests.support.needs import ROOT
from tests.support.terminal import Terminal

SHOW = f"""#!{sys.executable}
import json, os, sys
env = {{k: v for k, v in os.environ.items()
       if not k.startswith(("PYCRON_", "LC_", "__CF")) and k not in ("_", "SHLVL")}}
json.dump([sys.argv[2:], sys.stdin.read(), os.getcwd(), env],
          open(os.path.dirname(sys.argv[0]) + "/" + sys.argv[1], "w"))
"""
CRONTAB = r"""@reboot SHOW plain a  "b  c" # comment
@reboot SHOW escapes 'a\%b' 'c\\d' 'e\f' '\\\%'%one%two\%x\\y\z
@reboot SHOW line x%line%
@reboot SHOW empty x%
@reboot SHOW spaces x\\%in{spaces}
@reboot SHOW trailing x%%a\\%b\
A=one
B = two words{spaces}
C="  padded  "
D='single'
E=$A/x # not comment
F=""
I=a"b"c
J=~/x
K=50%
L=a=b
@reboot SHOW first
A=changed
"G H"=spaced
LOGNAME=other
USER=someone
HOME={folder}
SHELL=/bin/bash
PATH=/bin:/opt
MAILTO=""
@reboot SHOW second "$0" "${{BASH_VERSION:+bash}}"
"""


@pytest.mark.parametrize("imported", [False, True])
def test_jobs_see_what_they_saw_under_debians_cron(pycron, imported):
    """The expected values were recorded under cron 3.0pl1-162, with `* * * * *` for `@reboot`."""
    folder, account = str(pycron.folder), pwd.getpwuid(os.geteuid())
    pycron.env["HOME"] = home = account.pw_dir
    show, crontab = pycron.folder / "show", pycron.folder / "my.crontab"
    show.write_text(SHOW)
    show.chmod(0o755)
    crontab.write_text(CRONTAB.format(spaces="  ", folder=folder).replace("SHOW", str(show)))
    if imported:
        assert "still runs the original" in pycron("import", crontab, "-o", "jobs.toml").stderr
    pycron.run_once_after_a_boot("jobs.toml" if imported else crontab)

    bare = {
        "HOME": home,
        "LOGNAME": account.pw_name,
        "PATH": "/usr/bin:/bin",
        "SHELL": "/bin/sh",
        "PWD": home,
    }
    first = bare | {
        "A": "one", "B": "two words", "C": "  padded", "D": "single", "E": "$A/x # not comment",
        "F": "",
        "I": 'a"b"c', "J": "~/x", "K": "50%", "L": "a=b",
    }  # fmt: skip
    second = first | {
        "A": "changed", "G H": "spaced", "USER": "someone", "HOME": folder, "PWD": folder,
        "SHELL": "/bin/bash", "PATH": "/bin:/opt", "MAILTO": "",
    }  # fmt: skip
    expected = {
        "plain": [["a", "b  c"], "", home, bare],
        "escapes": [["a%b", "c\\d", "e\\f", "\\%"], "one\ntwo%x\\\\y\\z\n", home, bare],
        "line": [["x"], "line\n", home, bare],
        "empty": [["x"], "", home, bare],
        "spaces": [["x\\"], "in  \n", home, bare],
        "trailing": [["x"], "\na\\%b\\\n", home, bare],
        "first": [[], "", home, first],
        "second": [["/bin/bash", "bash"], "", folder, second],
    }
    assert {name: json.loads(pycron.read(name)) for name in expected} == expected


def test_import_reads_stdin_or_the_installed_crontab_and_never_overwrites(pycron):
    fake_program(pycron, "crontab", "echo '@daily backup'")
    assert pycron("import").stdout == pycron("import", "-", input="@daily backup").stdout != ""
    assert "<stdin>:2: error" in pycron("import", "-", input="\n61 * * * * x", status=2).stderr
    pycron.write("precious")
    pycron("import", "-o", "jobs.toml", status=1)
    assert pycron.read("jobs.toml") == "precious"


def test_a_system_crontab_that_others_may_write_is_not_run(pycron):
    (pycron.folder / "crontab").write_text("@daily root true\n")
    (pycron.folder / "crontab").chmod(0o664)
    assert "other than root" in pycron("run", "./crontab", "--system", status=2).stderr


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


@pytest.mark.parametrize(
    ("path", "arguments"),
    [
        ("man/pycron.1", "man 1 --roff"),
        ("man/pycron.5", "man 5 --roff"),
        ("completions/pycron.bash", "completion bash"),
        ("completions/_pycron", "completion zsh"),
        ("completions/pycron.fish", "completion fish"),
    ],
)
def test_generated_files_are_fresh(pycron, path, arguments):
    assert (ROOT / path).read_text() == pycron(*arguments.split()).stdout, "run `make generated`"


def test_the_manual_is_clean_and_opens(pycron):
    lint = subprocess.run(
        [needs.program("mandoc", "mandoc"), "-Tlint", *ROOT.glob("man/*")], capture_output=True
    )
    # Whether the pages under SEE ALSO are installed says nothing about ours.
    assert [
        line for line in lint.stdout.splitlines() if b"referenced manual not found" not in line
    ] == []
    assert pycron("man", "5").stdout


def test_every_command_has_an_example_and_the_shared_options(pycron):
    for command in outlines(command_tree()):
        assert "pycron " + command.name in command.example
        assert {("-c", "--config"), ("--state-dir",)} <= {flag.names for flag in command.flags}
    assert "Example: pycron why backup" in pycron("why", "--help").stdout


SHELLS = {
    "bash": ("bash --norc -i", "source {}/pycron.bash"),
    "zsh": ("zsh -f", "fpath=({} $fpath); autoload compinit; compinit -uD"),
    "fish": ("fish --no-config", "set fish_autosuggestion_enabled 0; source {}/pycron.fish"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion_in_a_real_shell(pycron, shell):
    needs.program(shell, shell)
    start, setup = SHELLS[shell]
    pycron.write('[jobs.backup-db]\ncommand = "true"')
    (pycron.folder / "other.toml").write_text('[jobs.billing]\ncommand = "true"')
    path = f"PATH={Path(PYCRON).parent}:$PATH"
    with Terminal(pycron, f"{path} exec {start}", 200) as terminal:
        terminal.type(setup.format(ROOT / "completions") + "; echo rea''dy", "Enter")
        terminal.wait_for("ready")
        for typed, completed in [
            ("trig", "trigger"),
            ("logs ba", "logs backup-db"),
            ("history --sta", "history --stat"),
            ("next --job b", "next --job backup-db"),
            ("why -c other.toml b", "why -c other.toml billing"),
            ("run oth", "run other.toml"),
            ("service unin", "service uninstall"),
        ]:
            terminal.type("C-u", f"pycron {typed}", "Tab")
            terminal.wait_for(f"pycron {completed}")
