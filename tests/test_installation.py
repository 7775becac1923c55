"""Installed outside the checkout, as users get it."""

import subprocess
import sys
import zipfile

import pytest

from tests.support import needs
from tests.support.needs import ROOT


def pip(*arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", "--quiet", *arguments], check=True, capture_output=True
    )


def assert_runs_a_job(tmp_path, requirement):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    pip("--python", tmp_path / "env/bin/python", "install", "--no-compile", requirement)
    (tmp_path / "jobs.toml").write_text('[jobs.a]\non_start = true\ncommand = "echo installed"')
    command = [tmp_path / "env/bin/pycron", "run", "--once", "--state-dir", "state"]
    assert "│ installed" in subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")


@pytest.mark.timeout(600)
def test_from_a_wheel_that_holds_the_manual_and_completions(tmp_path):
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    shared = {
        name.rpartition("/")[2] for name in zipfile.ZipFile(wheel).namelist() if "/share/" in name
    }
    assert shared == {"pycron.1", "pycron.5", "pycron", "_pycron", "pycron.fish"}
    assert_runs_a_job(tmp_path, wheel)


@pytest.mark.timeout(600)
def test_from_a_git_url(tmp_path):
    needs.program("git", "git")
    if not (ROOT / ".git").exists():
        needs.lacking("needs a git checkout")
    assert_runs_a_job(tmp_path, f"git+{ROOT.as_uri()}")
