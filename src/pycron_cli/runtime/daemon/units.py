"""The files that make systemd or launchd run a scheduler."""

import os
import plistlib
import re
from typing import NamedTuple

from pycron_cli.schedule.errors import InvalidValueError


class Unit(NamedTuple):
    """A service manager's file, and the commands that switch it on and off."""

    path: str
    text: str
    activate: list[list[str]]
    deactivate: list[list[str]]


def systemd_unit(name: str, argv: list[str], env: dict[str, str], system_wide: bool) -> Unit:
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    folder = "/etc/systemd/system" if system_wide else f"{config}/systemd/user"
    # systemd expands `$` in arguments, but not in the program's path or in Environment=.
    command = " ".join([_quoted(argv[0]), *(_quoted(word.replace("$", "$$")) for word in argv[1:])])
    variables = "".join(f"Environment={_quoted(f'{key}={value}')}\n" for key, value in env.items())
    text = f"""\
[Unit]
Description=pycron scheduler ({name})
After=network.target time-sync.target
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={command}
ExecReload=/bin/kill -HUP $MAINPID
{variables}Restart=on-failure
RestartSec=2
WatchdogSec=60
# Jobs and their keeper outlive a crash of the scheduler, and the next one takes them over.
KillMode=process
OOMPolicy=continue
# A stop waits for running jobs. Set shutdown_timeout in the jobfile to bound it.
TimeoutStopSec=infinity
TimeoutAbortSec=10

[Install]
WantedBy={"multi-user.target" if system_wide else "default.target"}
"""
    control, file = ["systemctl"] if system_wide else ["systemctl", "--user"], f"{name}.service"
    activate = [[*control, "daemon-reload"], [*control, "enable", "--now", file]]
    return Unit(f"{folder}/{file}", text, activate, [[*control, "disable", "--now", file]])


def _quoted(word: str) -> str:
    word = word.replace("%", "%%")
    if re.fullmatch(r"[\w/.:=,@+%-]+", word, re.ASCII):
        return word
    return '"' + re.sub(r'["\\\x00-\x1f\x7f]', lambda found: f"\\x{ord(found[0]):02x}", word) + '"'


def launchd_unit(name: str, argv: list[str], env: dict[str, str], system_wide: bool) -> Unit:
    folder = (
        "/Library/LaunchDaemons" if system_wide else os.path.expanduser("~/Library/LaunchAgents")
    )
    logs = "/Library/Logs" if system_wide else os.path.expanduser("~/Library/Logs")
    settings = {
        "Label": name,
        "ProgramArguments": argv,
        "EnvironmentVariables": env,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "AbandonProcessGroup": True,  # jobs outlive a crash of the scheduler
        "ExitTimeOut": 3600,
        "StandardErrorPath": f"{logs}/{name}.log",
    }
    try:
        text = plistlib.dumps(settings).decode()
    except ValueError:
        raise InvalidValueError(
            "launchd cannot hold a path or variable that has control characters"
        ) from None
    path, domain = f"{folder}/{name}.plist", "system" if system_wide else f"gui/{os.getuid()}"
    return Unit(
        path,
        text,
        [["launchctl", "bootstrap", domain, path]],
        [["launchctl", "bootout", domain, path]],
    )
