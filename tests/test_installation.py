"""Installed outside the checkout, as users get it."""

import zipfile

import pytest

from tests.support import needs
from tests.support.installing import Installed, build_wheel
from tests.support.needs import ROOT

pytestmark = pytest.mark.timeout(600)


def assert_runs_a_job(pycron):
    assert (pycron.site / "pycron_cli/__main__.py").exists()
    pycron.write('[jobs.a]\non_start = true\ncommand = "echo installed"')
    assert "│ installed" in pycron("run", "--once").stdout


def test_from_a_wheel_that_holds_the_manual_and_completions(tmp_path):
    wheel, pycron = build_wheel(ROOT, tmp_path), Installed(tmp_path)
    shared = {
        name.rpartition("/")[2] for name in zipfile.ZipFile(wheel).namelist() if "/share/" in name
    }
    assert shared == {"pycron.1", "pycron.5", "pycron", "_pycron", "pycron.fish"}
    pycron.install(wheel)
    assert_runs_a_job(pycron)


def test_from_a_git_url(tmp_path):
    needs.program("git", "git")
    if not (ROOT / ".git").exists():
        needs.lacking("needs a git checkout")
    pycron = Installed(tmp_path)
    pycron.install("--no-deps", f"git+{ROOT.as_uri()}")
    pycron.borrow_dependencies()
    assert_runs_a_job(pycron)
