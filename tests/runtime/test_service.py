"""The service unit: its text, and the scheduler under what systemd documents."""

import plistlib
import re
import shlex
import shutil
import socket
import subprocess

import pytest

from pycron_cli.runtime.daemon.units import Wishes, launchd_unit, systemd_unit
from tests.support import needs
from tests.support.harness import fake_program, until

JOBS = """
    [settings]
    notify = "n"
    [notifiers.n]
    webhook = "http://${HOOK}/x"
    [jobs.a]
    on_start = true
    command = "echo $HOME $USER $LOGNAME > who; sleep 600"
"""


def test_systemd_accepts_the_unit_whatever_is_in_its_paths(tmp_path):
    folder = tmp_path / "100% of $HOME %h"
    folder.mkdir()
    python = shutil.copy("/bin/true", folder / "python")
    argv = [str(python), "run", f'{folder}/"a"\\;\nExecStop=x.toml', ";"]
    unit = tmp_path / "pycron-test.service"
    made = systemd_unit(
        Wishes("pycron-test", argv, argv, {"PATH": str(folder)}, {"A": '$"\\'}, True)
    )
    unit.write_text(made.text)
    analyze = needs.program("systemd-analyze", "systemd")
    result = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "KillMode=process" in made.text and "\nExecStop" not in made.text
    assert "\nUser=root\n" in made.text and [*made.private.values()] == ['A="\\$\\"\\\\"\n']


def test_the_launchd_agent_keeps_its_arguments_and_shows_no_secret():
    unit = launchd_unit(Wishes("n", ["a <&>"], [], {"PATH": "/x"}, {"A": "s3cret"}, False))
    settings = plistlib.loads(unit.private[unit.path].encode())
    assert (settings["ProgramArguments"], settings["AbandonProcessGroup"]) == (["a <&>"], True)
    assert settings["EnvironmentVariables"]["A"] == "s3cret" and "s3cret" not in unit.text


@pytest.fixture
def unit(pycron, receiver):
    fake_program(pycron, "systemctl", 'echo "$@" >> calls')
    pycron.write(JOBS)
    assert "reads HOOK, which this shell lacks" in pycron("service", "install", status=2).stderr
    pycron.env["HOOK"] = receiver.address
    pycron("service", "install")
    (path,) = pycron.folder.glob(".config/systemd/user/*.service")
    return path


def test_install_keeps_variables_private_restarts_and_uninstall_leaves_nothing(pycron, unit):
    assert unit.read_text() == pycron("service", "show").stdout
    assert pycron.env["HOOK"] not in unit.read_text()
    pycron.env["HOOK"] = "changed"
    pycron("service", "install")
    private = unit.with_suffix(".env")
    assert 'HOOK="changed"' in private.read_text() and private.stat().st_mode & 0o777 == 0o600
    assert pycron.read("calls").count(f"restart {unit.name}") == 2
    pycron("service", "uninstall")
    assert list(unit.parent.iterdir()) == []


@pytest.mark.parametrize("shutdown_timeout", [None, 1])
def test_under_systemd_jobs_have_a_home_reloads_fail_and_a_stop_ends(
    pycron, unit, receiver, shutdown_timeout
):
    settings = re.findall(r"^(\w+)=(.*)", unit.read_text(), re.MULTILINE)
    one = dict(settings)
    with open(one["EnvironmentFile"]) as file:
        assignments = [value for key, value in settings if key == "Environment"] + list(file)
    if shutdown_timeout:
        pycron.write(JOBS.replace("[settings]", "[settings]\nshutdown_timeout = 1"))
    else:
        pycron.patch("import pycron_cli.runtime.daemon.systemd as s\ns.SERVICE_SHUTDOWN = 1")
    env = dict(shlex.split(each)[0].split("=", 1) for each in assignments)
    env |= {"NOTIFY_SOCKET": f"@{unit}"[:100], "PYTHONPATH": str(pycron.folder)}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(env["NOTIFY_SOCKET"].replace("@", "\0", 1))
        manager.settimeout(30)
        pycron.program, *arguments = shlex.split(one["ExecStart"])
        scheduler = pycron.spawn(*arguments, env=env, cwd="/")
        assert manager.recv(100) == b"READY=1"
        assert len(until(lambda: pycron.read("who")).split()) == 3
        pycron.write("broken")
        assert subprocess.run(shlex.split(one["ExecReload"]), env=env, cwd="/").returncode == 2
        scheduler.terminate()
        extension = b"\nEXTEND_TIMEOUT_USEC=61000000" if shutdown_timeout else b""
        assert manager.recv(100) == b"STOPPING=1" + extension
        assert scheduler.wait(30) == 0 and one["TimeoutStopSec"] == "120"
    assert receiver.alerts == ["reload_failed", "failure"]
