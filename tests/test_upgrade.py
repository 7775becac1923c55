"""Installing another version over a running daemon."""

import os
import shutil
import subprocess

import pytest

from tests.cluster.etcd import Etcd
from tests.support import needs
from tests.support.harness import alive, until
from tests.support.installing import Installed, build_wheel
from tests.support.ledger import faults_in
from tests.support.needs import ROOT

RELEASED = "8c24887"
JOBS = """
[jobs.tick]
every = "200ms"
catch_up = "all"
command = "echo $PYCRON_JOB $PYCRON_SCHEDULED >> witness; echo $PYCRON_RUN"
env_file = "vars"
[jobs.paused]
every = "200ms"
command = "true"
[jobs.held]
command = "echo $$ > pid; echo before; until [ -e go ]; do sleep 0.05; done; echo after; exit 7"
"""

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The released version, this one, and a later one whose insides have changed."""
    folder, git = tmp_path_factory.mktemp("wheels"), needs.program("git", "git")
    archive = subprocess.run([git, "archive", RELEASED], cwd=ROOT, capture_output=True)
    if archive.returncode:
        needs.lacking("needs the project's git history")
    (folder / "released").mkdir()
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder / "released", check=True)
    for name in ("this", "later"):
        shutil.copytree(ROOT, folder / name, ignore=shutil.ignore_patterns(".*", "tests"))
    package = folder / "later/src/pycron_cli"
    (package / "__init__.py").write_text('__version__ = "99.0"')
    for old, new in (
        ("engine/queue.py", "engine/ready.py"),
        ("processes/echo.py", "processes/relay.py"),
    ):
        (package / old).rename(package / new)
    changes = {
        "engine.queue": "engine.ready", "processes.echo": "processes.relay",
        "    # When.\n": "    colour: str = ''\n    # When.\n", "max_late": "latest",
    }  # fmt: skip
    for path in package.rglob("*.py"):
        text = path.read_text()
        for old, new in changes.items():
            text = text.replace(old, new)
        path.write_text(text)
    names = ("released", "this", "later")
    return {name: build_wheel(folder / name, folder / name / "dist") for name in names}


def goes_on(pycron):
    pycron.wait_for_more("finish", 3, job="tick", outcome="success")


@pytest.fixture
def installed(tmp_path):
    pycron = Installed(tmp_path)
    pycron.borrow_dependencies()
    (pycron.folder / "vars").write_text("A=b\n")
    yield pycron
    (pycron.folder / "go").touch()
    pycron.close()


@pytest.mark.parametrize(
    ("old", "new", "clustered"),
    [("released", "this", False), ("released", "this", True), ("this", "later", False)],
)
def test_a_restart_after_an_upgrade_keeps_all_and_repeats_nothing(
    installed, wheels, old, new, clustered
):
    if old == "released" and not hasattr(os, "memfd_create"):
        pytest.skip("the released version does not start on this Python")
    pycron = installed
    with Etcd(pycron.folder, size=int(clustered)) as etcd:
        jobs = JOBS + "".join(f'[cluster]\netcd = "{url}"' for url in etcd.urls)
        pycron.install("--no-deps", wheels[old])
        pycron.write(jobs)
        pycron("start")
        pycron("pause", "paused")
        booked = pycron("trigger", "held", "--in", "1h").stdout.strip()
        pycron("trigger", "held")
        job = pycron.pid_in("pid")
        goes_on(pycron)
        history, version = pycron.json("history", "-n", "999"), pycron.json("status")[0]["version"]

        pycron.install("--no-deps", wheels[new])
        goes_on(pycron)
        pycron("restart")
        assert alive(job) and pycron.json("status")[0]["version"] != version
        assert pycron.json("history", "-n", "99999")[: len(history)] == history
        first = pycron.records("finish", job="tick")[0]["run"]
        assert pycron("logs", "tick", "--run", first).stdout == f"{first}\n"
        assert pycron.job_status("paused")["paused"]
        assert {each["state"]: each["run"] for each in pycron.job_status("held")["runs"]}[
            "booked"
        ] == booked
        (pycron.folder / "go").touch()
        finish = pycron.wait_for("finish", job="held")
        assert pycron("logs", "held").stdout == "before\nafter\n"
        goes_on(pycron)
        until(lambda: pycron.job_status("tick")["backlog"] == 0)
        pycron("stop")
    assert faults_in(pycron.records(), pycron.read("witness").splitlines(), {"tick": 0.2}) == []
    if old == "this":  # the released one was the job's parent, and took its status with it
        assert finish["exit_code"] == 7 and pycron.records("finish", outcome="unknown") == []


def test_a_scheduler_goes_on_through_an_upgrade_and_reloads_what_it_understands(installed, wheels):
    pycron = installed
    pycron.install("--no-deps", wheels["this"])
    pycron.write(JOBS)
    pycron("start")
    goes_on(pycron)
    pycron.site.rename(pycron.site.with_name("away"))  # as in the middle of an upgrade
    goes_on(pycron)
    pycron.site.with_name("away").rename(pycron.site)
    pycron.install("--no-deps", wheels["later"])
    pycron.write(JOBS + '[jobs.new]\ncommand = "true"\n')
    assert pycron.wait_for("scheduler", what="reloaded")["added"] == ["new"]
    pycron.write(JOBS + '[jobs.new]\ncommand = "true"\nlatest = "5m"')
    assert "pycron restart" in pycron("reload", status=2).stderr
    goes_on(pycron)
    assert pycron.records("finish", outcome="error") == []

    (pycron.site / "pycron_cli/runtime/service.py").write_text("raise ImportError")
    assert "does not start" in pycron("restart", status=1).stderr
    goes_on(pycron)
