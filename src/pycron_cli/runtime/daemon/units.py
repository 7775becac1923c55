"""The files that make systemd or launchd run a scheduler."""

import glob
import os
import plistlib
import re
from typing import NamedTuple

from pycron_cli.runtime.daemon.systemd import SERVICE_SHUTDOWN, STOP_MARGIN
from pycron_cli.schedule.errors import InvalidValueError


class Wishes(NamedTuple):
    """What a unit is to run."""

    name: str
    run: list[str]
    reload: list[str]
    env: dict[str, str]
    secrets: dict[str, str]  # variables that only the owner may read
    system_wide: bool


class Unit(NamedTuple):
    """A service manager's file, and the commands that switch it on and off."""

    path: str
    text: str  # this holds no secret
    private: dict[str, str]  # by path, the files that do, which may include the unit's own
    activate: list[list[str]]  # these also replace a scheduler that it started earlier
    deactivate: list[list[str]]


def systemd_unit(wishes: Wishes) -> Unit:
    name, system_wide = wishes.name, wishes.system_wide
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    folder = "/etc/systemd/system" if system_wide else f"{config}/systemd/user"
    env_path = f"{folder}/{name}.env"
    settings = [f"Environment={_quoted(f'{key}={value}')}" for key, value in wishes.env.items()]
    settings.append("EnvironmentFile=" + glob.escape(env_path).replace("%", "%%"))
    settings += ["User=root"] * system_wide  # without it, systemd sets no HOME, USER or LOGNAME
    surroundings = "\n".join(settings)
    text = f"""\
[Unit]
Description=pycron scheduler ({name})
After=network.target time-sync.target
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={_command(wishes.run)}
ExecReload={_command(wishes.reload)}
{surroundings}
Restart=on-failure
RestartSec=2
WatchdogSec=60
# Jobs and their keeper outlive a crash of the scheduler, and the next one takes them over.
KillMode=process
OOMPolicy=continue
# A stop gives running jobs {SERVICE_SHUTDOWN:.0f}s. shutdown_timeout moves both limits.
TimeoutStopSec={SERVICE_SHUTDOWN + STOP_MARGIN:.0f}
TimeoutAbortSec=10

[Install]
WantedBy={"multi-user.target" if system_wide else "default.target"}
"""
    escaped = {key: re.sub(r'["\\$`]', r"\\\g<0>", value) for key, value in wishes.secrets.items()}
    private = {env_path: "".join(f'{key}="{value}"\n' for key, value in escaped.items())}
    control, file = ["systemctl"] if system_wide else ["systemctl", "--user"], f"{name}.service"
    activate = [
        [*control, "daemon-reload"],
        [*control, "enable", file],
        [*control, "restart", file],
    ]
    return Unit(f"{folder}/{file}", text, private, activate, [[*control, "disable", "--now", file]])


def _command(argv: list[str]) -> str:
    """systemd expands `$` in arguments, but not in the program's path or in Environment=."""
    return " ".join([_quoted(argv[0]), *(_quoted(word.replace("$", "$$")) for word in argv[1:])])


def _quoted(word: str) -> str:
    word = word.replace("%", "%%")
    if re.fullmatch(r"[\w/.:=,@+%-]+", word, re.ASCII):
        return word
    return '"' + re.sub(r'["\\\x00-\x1f\x7f]', lambda found: f"\\x{ord(found[0]):02x}", word) + '"'


def launchd_unit(wishes: Wishes) -> Unit:
    name, library = (
        wishes.name,
        "/Library" if wishes.system_wide else os.path.expanduser("~/Library"),
    )
    settings = {
        "Label": name,
        "ProgramArguments": wishes.run,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "AbandonProcessGroup": True,  # jobs outlive a crash of the scheduler
        "ExitTimeOut": 3600,
        "StandardErrorPath": f"{library}/Logs/{name}.log",
    }
    try:
        shown, whole = (
            plistlib.dumps(settings | {"EnvironmentVariables": env}).decode()
            for env in (wishes.env, wishes.env | wishes.secrets)
        )
    except ValueError:
        raise InvalidValueError(
            "launchd cannot hold a path or variable that has control characters"
        ) from None
    folder, domain = (
        ("LaunchDaemons", "system")
        if wishes.system_wide
        else ("LaunchAgents", f"gui/{os.getuid()}")
    )
    path = f"{library}/{folder}/{name}.plist"
    stop, start = (["launchctl", verb, domain, path] for verb in ("bootout", "bootstrap"))
    return Unit(path, shown, {path: whole}, [stop] * os.path.exists(path) + [start], [stop])
