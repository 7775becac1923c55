"""`pycron service`."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location, usual_folder
from pycron_cli.commands.options import File, option
from pycron_cli.jobfile.load import load
from pycron_cli.jobfile.values import keyword
from pycron_cli.model.config import Config
from pycron_cli.model.text import VARIABLE, one_line
from pycron_cli.render.terminal import aside, say, short_path
from pycron_cli.runtime.daemon.units import Unit, Wishes, launchd_unit, systemd_unit
from pycron_cli.system.files import replace_durably

_RECORDED = ("PATH", "TZ", "LANG", "PYCRON_NODE")
_FOR_RECEIVERS = re.compile(r"(?i:https?_proxy|no_proxy)|SSL_CERT_(FILE|DIR)")


def service_command(
    location: Location,
    action: Annotated[
        str, Argument(metavar="install|uninstall|show", help="What to do with the unit.")
    ],
    file: File = None,
    system_wide: Annotated[
        bool, Option("--system", help="For the whole system, not this user.")
    ] = False,
    system: Annotated[
        bool, Option("--system-crontab", help="The crontab has a user column.")
    ] = False,
) -> None:
    """Have systemd or launchd keep the scheduler running.

    The unit records this shell's PATH, and a private file holds the variables that the jobfile
    reads. Installing again restarts the scheduler.

    Example: pycron service install jobs.toml
    """
    action = option("service", action, keyword("install", "uninstall", "show"))
    location = location.at(file)
    if action == "uninstall":
        return _uninstall(_unit(location, system_wide, ()))
    variables = _variables_in(load(location.source, to_run=True))
    unit = _unit(location, system_wide, variables)
    if action == "show":
        sys.stdout.write(unit.text)
        return aside(f"`pycron service install` writes this to {short_path(unit.path)}")
    if location.folder.is_locked() and not os.path.exists(unit.path):
        raise CommandError(
            "a scheduler is already running this jobfile; `pycron stop` it first", FAILED
        )
    if unset := sorted(variables - os.environ.keys()):
        fix = "export them first, and under sudo use --preserve-env"
        raise CommandError(f"the jobfile reads {', '.join(unset)}, which this shell lacks; {fix}")
    _install(unit)
    if sys.platform != "darwin" and not system_wide:
        aside("To keep it running while you are logged out: loginctl enable-linger")
    return None


def _variables_in(config: Config) -> set[str]:
    """Those that the scheduler reads as `${NAME}`."""
    urls = [
        each.target for each in config.notifiers.values() if each.kind in ("webhook", "apprise")
    ]
    urls += [each.smtp or "" for each in config.notifiers.values()]
    return set(VARIABLE.findall(repr([urls, config.cluster, {job.ping for job in config.jobs}])))


def _unit(location: Location, system_wide: bool, variables: Collection[str]) -> Unit:
    source = location.source
    usual = usual_folder(source)
    name = "pycron-" + re.sub(r"[^A-Za-z0-9_-]", "_", os.path.basename(usual.path))
    program = [sys.executable, "-P", "-m", "pycron_cli"]
    place = [source.path, "--state-dir", location.folder.path, *source.options]
    run = [
        *program,
        "run",
        *place,
        "--quiet",
    ]
    secrets = {k: v for k, v in os.environ.items() if k in variables or _FOR_RECEIVERS.fullmatch(k)}
    env = {key: os.environ[key] for key in _RECORDED if key in os.environ}
    wishes = Wishes(name, run, [*program, "reload", *place], env, secrets, system_wide)
    return (launchd_unit if sys.platform == "darwin" else systemd_unit)(wishes)


def _install(unit: Unit) -> None:
    os.makedirs(os.path.dirname(unit.path), exist_ok=True)
    for path, text in ({unit.path: unit.text} | unit.private).items():
        replace_durably(path, f"{path}.draft", os.fsencode(text))
        if path not in unit.private:
            os.chmod(path, 0o644)
        say(f"Wrote {short_path(path)}{', for its owner alone' * (path in unit.private)}.")
    if failure := _carry_out(unit.activate):
        raise CommandError(f"it is not running yet: {failure}", FAILED)
    say("It is running, and will start again by itself.")


def _uninstall(unit: Unit) -> None:
    if not os.path.exists(unit.path):
        raise CommandError(f"there is no service at {short_path(unit.path)}", FAILED)
    failure = _carry_out(unit.deactivate)
    for path in {unit.path, *unit.private}:
        with suppress(FileNotFoundError):
            os.unlink(path)
    say(f"Removed {short_path(unit.path)}. The jobfile and its history are kept.")
    if failure:
        raise CommandError(f"it may still be running: {failure}", FAILED)


def _carry_out(commands: list[list[str]]) -> str | None:
    for command in commands:
        try:
            result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except FileNotFoundError:
            return f"there is no {command[0]} here"
        is_tidying = "bootout" in command and command is not commands[-1]  # it may not be loaded
        if result.returncode and not is_tidying:
            return f"`{shlex.join(command)}` said: {one_line(result.stderr)}"
    return None
