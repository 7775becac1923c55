"""The manual and the completions."""

import subprocess
from pathlib import Path

import pytest

from pycron_cli.commands.app import command_tree
from pycron_cli.docgen.outline import outlines
from tests.support import needs
from tests.support.harness import PYCRON
from tests.support.needs import ROOT
from tests.support.terminal import Terminal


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
