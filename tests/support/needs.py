"""Skips for what a machine lacks. With PYCRON_TEST_STRICT set, as in CI, they are failures."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CASES = ROOT.parent / "shared" / "cases"

outside_cases = pytest.mark.skipif(not CASES.is_dir(), reason="no ../shared/cases folder")


def lacking(reason):
    if os.environ.get("PYCRON_TEST_STRICT"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name, package):
    return shutil.which(name) or lacking(f"needs {name}, from the package {package}")


def root():
    if os.geteuid() != 0:
        lacking("needs root")


def as_user(uid):
    """A prefix. Python may live under root's home, so the user keeps the right to read anywhere."""
    root()
    ids = [f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    rights = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return [program("setpriv", "util-linux"), *ids, *rights]


def namespaces():
    unshare = program("unshare", "util-linux")
    if subprocess.run([unshare, "-pfm", "--mount-proc", "true"], capture_output=True).returncode:
        lacking("needs permission to make pid and mount namespaces")
    return unshare
