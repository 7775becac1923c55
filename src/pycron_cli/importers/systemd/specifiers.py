"""What `%i`, `%h` and their kin stand for in a unit."""

import grp
import os
import re
from contextlib import suppress

from pycron_cli.importers.root import current_user
from pycron_cli.importers.systemd.manager import Manager
from pycron_cli.importers.systemd.syntax import unescaped
from pycron_cli.schedule.errors import InvalidValueError

_SYSTEM_FOLDERS = {"t": "/run", "S": "/var/lib", "C": "/var/cache", "L": "/var/log", "E": "/etc"}
_HOME_FOLDERS = {"S": ".local/state", "C": ".cache", "L": ".local/state/log", "E": ".config"}


def split_name(name: str) -> tuple[str, str | None, str]:
    """The prefix, the instance and the kind. The instance of a template is empty."""
    stem, _, kind = name.rpartition(".")
    prefix, at, instance = stem.partition("@")
    return prefix, instance if at else None, kind


def meanings(name: str, path: str, manager: Manager) -> dict[str, str]:
    return _of_unit(name, path) | _of_manager(manager)


def expand(text: str, known: dict[str, str]) -> str:
    def meaning(match: re.Match[str]) -> str:
        if match[1] not in known:
            fix = "write its value out, or %% for a percent sign"
            raise InvalidValueError(f"pycron cannot tell what {match[0]} stands for", fix)
        return known[match[1]]

    return re.sub("%([A-Za-z0-9%])", meaning, text)


def _of_unit(name: str, path: str) -> dict[str, str]:
    prefix, instance, _ = split_name(name)
    escaped = {"p": prefix, "i": instance or "", "j": prefix.rpartition("-")[2]}
    plain = {key.upper(): unescaped(value.replace("-", "/")) for key, value in escaped.items()}
    return escaped | plain | {
        "n": name, "N": name.rpartition(".")[0], "f": "/" + (plain["I"] or plain["P"]).lstrip("/"),
        "y": path, "Y": os.path.dirname(path), "%": "%",
    }  # fmt: skip


def _of_manager(manager: Manager) -> dict[str, str]:
    """These go by the manager's user, whatever `User=` says."""
    system = os.uname()
    known = {"H": system.nodename, "l": system.nodename.partition(".")[0], "v": system.release}
    known |= {"T": "/tmp", "V": "/var/tmp"} | (_SYSTEM_FOLDERS if manager.is_system else {})
    with suppress(OSError, ValueError), open(manager.root("/etc/machine-id")) as file:
        known["m"] = file.read(32)
    if manager.user == "root":
        known |= {"u": "root", "U": "0", "g": "root", "G": "0", "h": "/root", "s": "/bin/sh"}
    elif account := manager.root.account(manager.user or current_user()):
        known |= {"u": account.pw_name, "U": str(account.pw_uid), "G": str(account.pw_gid)}
        known |= {"h": account.pw_dir, "s": account.pw_shell}
        with suppress(KeyError):
            known["g"] = grp.getgrgid(account.pw_gid).gr_name
    if "h" in known and not manager.is_system:
        known |= {key: f"{known['h']}/{folder}" for key, folder in _HOME_FOLDERS.items()}
        known["t"] = f"/run/user/{known['U']}"
    return known
