"""`pycron service`."""

import os
import re
import shlex
import subprocess
import sys
from typing import Annotated

from typer import Argument, Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location, usual_folder
from pycron_cli.commands.options import ConfigFile, File, StateDir, Unsafe
from pycron_cli.commands.times import option
from pycron_cli.jobfile.load import load
from pycron_cli.jobfile.values import keyword
from pycron_cli.model.text import one_line
from pycron_cli.render.terminal import aside, say, short_path
from pycron_cli.runtime.daemon.units import Unit, launchd_unit, systemd_unit

_RECORDED = ("PATH", "TZ", "LANG", "PYCRON_NODE")


def service_command(
    action: Annotated[
        str, Argument(metavar="install|uninstall|show", help="What to do with the unit.")
    ],
    file: File = None,
    system_wide: Annotated[
        bool, Option("--system", help="For the whole system, not this user.")
    ] = False,
    system_crontab: Annotated[
        bool, Option("--system-crontab", help="The crontab has a user column.")
    ] = False,
    unsafe: Unsafe = False,
    config: ConfigFile = None,
    state_dir: StateDir = None,
) -> None:
    """Have systemd or launchd keep the scheduler running.

    The unit records this shell's PATH, and lets jobs outlive a crash of the scheduler.

    Example: pycron service install jobs.toml
    """
    action = option("service", action, keyword("install", "uninstall", "show"))
    location = Location(file or config, state_dir, system_crontab, unsafe)
    unit = _unit(location, system_wide)
    if action == "uninstall":
        return _uninstall(unit)
    load(location.source, to_run=True)
    if action == "show":
        sys.stdout.write(unit.text)
        return aside(f"`pycron service install` writes this to {short_path(unit.path)}")
    if location.folder.is_locked() and not os.path.exists(unit.path):
        raise CommandError(
            "a scheduler is already running this jobfile; `pycron stop` it first", FAILED
        )
    _install(unit)
    if sys.platform != "darwin" and not system_wide:
        aside("To keep it running while you are logged out: loginctl enable-linger")
    return None


def _unit(location: Location, system_wide: bool) -> Unit:
    source = location.source
    usual = usual_folder(source)
    name = "pycron-" + re.sub(r"[^A-Za-z0-9_-]", "_", os.path.basename(usual.path))
    argv = [sys.executable, "-P", "-m", "pycron_cli", "run", source.path, "--quiet"]
    argv += ["--state-dir", location.folder.path, *["--system"] * source.system]
    argv += ["--allow-unsafe-permissions"] * source.allow_unsafe_permissions
    env = {key: os.environ[key] for key in _RECORDED if key in os.environ}
    return (launchd_unit if sys.platform == "darwin" else systemd_unit)(
        name, argv, env, system_wide
    )


def _install(unit: Unit) -> None:
    os.makedirs(os.path.dirname(unit.path), exist_ok=True)
    with open(os.open(unit.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644), "wb") as file:
        file.write(unit.text.encode())
    say(f"Wrote {short_path(unit.path)}.")
    if failure := _carry_out(unit.activate):
        raise CommandError(f"it is not running yet: {failure}", FAILED)
    say("It is running, and will start again by itself.")


def _uninstall(unit: Unit) -> None:
    if not os.path.exists(unit.path):
        raise CommandError(f"there is no service at {short_path(unit.path)}", FAILED)
    failure = _carry_out(unit.deactivate)
    os.unlink(unit.path)
    say(f"Removed {short_path(unit.path)}. The jobfile and its history are kept.")
    if failure:
        raise CommandError(f"it may still be running: {failure}", FAILED)


def _carry_out(commands: list[list[str]]) -> str | None:
    for command in commands:
        try:
            result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except FileNotFoundError:
            return f"there is no {command[0]} here"
        if result.returncode:
            return f"`{shlex.join(command)}` said: {one_line(result.stderr)}"
    return None
