"""Whose systemd a unit belongs to, which decides where its files are and what `%h` means."""

import os
import re
import shlex
import stat
from glob import escape, glob
from typing import NamedTuple

from pycron_cli.importers.root import Root, current_user
from pycron_cli.system.trust import steps_to

# Each list starts with the folder that wins.
_SYSTEM_FOLDERS = [
    f"{prefix}/systemd/system" for prefix in ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")
]
_HOME_FOLDERS = ["/.config/systemd/user", "/.local/share/systemd/user"]
SHARED_USER_FOLDERS = ["/etc/systemd/user", "/usr/local/lib/systemd/user", "/usr/lib/systemd/user"]


class Manager(NamedTuple):
    """The system's manager, or one user's."""

    root: Root
    folders: list[str]
    user: str | None  # None for a unit that lies where no manager looks
    is_system: bool

    @classmethod
    def of_system(cls, root: Root) -> "Manager":
        return cls(root, list(map(root, _SYSTEM_FOLDERS)), "root", True)

    @classmethod
    def of_user(cls, root: Root, user: str, home: str) -> "Manager":
        own = [home.rstrip("/") + folder for folder in _HOME_FOLDERS]
        return cls(root, [*own, *map(root, SHARED_USER_FOLDERS)], user, False)

    @classmethod
    def of_path(cls, path: str) -> "Manager":
        folder = re.sub(r"/[^/]+\.(wants|requires)$", "", os.path.dirname(path))
        for known in _SYSTEM_FOLDERS:
            if folder.endswith(known):
                return cls.of_system(Root(folder.removesuffix(known) or "/"))
        for known in _HOME_FOLDERS:
            if folder.endswith(known):
                home = folder.removesuffix(known) or "/"
                owner = Root().account(uid := str(os.stat(home).st_uid))
                return cls.of_user(Root(), owner.pw_name if owner else uid, home)
        return cls(Root(), [folder], None, not folder.endswith("/user"))

    @property
    def is_anothers(self) -> bool:
        """Whether its units were written by someone with fewer rights than the importer."""
        return not self.is_system and self.user not in (None, "root", current_user())

    def may_read(self, path: str) -> bool:
        """A user's unit must not get root to copy, into that user's job, what is closed to them."""
        if not self.is_anothers:
            return True
        account = self.root.account(self.user or "")
        return all(
            (account and info.st_uid == account.pw_uid)
            or info.st_mode & (stat.S_IXOTH if stat.S_ISDIR(info.st_mode) else stat.S_IROTH)
            for step, info in steps_to(path)
            if not self.root("").startswith(os.path.join(step, ""))  # the way to the root is ours
        )

    def enabled_timers(self) -> dict[str, str]:
        """Each name, and the link that enables it."""

        return {
            os.path.basename(link): link
            for folder in reversed(self.folders)
            for kind in ("wants", "requires")
            for link in sorted(glob(f"{escape(folder)}/*.{kind}/*.timer"))
        }

    def systemctl(self, *arguments: str) -> list[str]:
        whose = [] if self.is_system else ["--user"]
        whose += [f"--machine={self.user}@.host"] * self.is_anothers
        return ["systemctl", *whose, *arguments]

    def switch_off(self, timer: str, link: str | None) -> str:
        """A timer that its package enables can only be masked."""
        is_vendors = link and re.search("/lib/systemd/|/etc/systemd/user/", link)
        now = "--now" if self.root.is_ours else f"--root={self.root.path}"
        dashes = ["--"] * timer.startswith("-")
        return shlex.join(self.systemctl("mask" if is_vendors else "disable", now, *dashes, timer))
