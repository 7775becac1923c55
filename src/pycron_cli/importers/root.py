"""The file system that an import looks at: this machine's, or one that is mounted in it."""

import os
import pwd
from contextlib import suppress

from pycron_cli.jobfile.files import MAX_BYTES, read_text

_MOST_LINKS = 40


class Root:
    """Finds and reads files under one root, within the jobfile's limit on size."""

    def __init__(self, path: str = "/") -> None:
        self.path = os.path.abspath(path)
        self._room = MAX_BYTES

    @property
    def is_ours(self) -> bool:
        return self.path == "/"

    def __call__(self, path: str) -> str:
        """Where that machine's absolute path is found from here."""
        return os.path.join(self.path, path.lstrip("/"))

    def inside(self, path: str) -> str:
        """What that machine calls a path under this root."""
        return "/" + os.path.relpath(path, self.path)

    def followed(self, path: str) -> str:
        """An absolute link starts at this root."""
        for _ in range(_MOST_LINKS):
            if not os.path.islink(path):
                break
            target = os.readlink(path)
            is_inside = os.path.isabs(target) and target != os.devnull
            path = self(target) if is_inside else os.path.join(os.path.dirname(path), target)
        return path

    def read(self, path: str) -> str:
        text = read_text(path if self.is_ours else self.followed(path), self._room)
        self._room -= len(text.encode())
        return text

    def accounts(self) -> list[pwd.struct_passwd]:
        if self.is_ours:
            return pwd.getpwall()
        with suppress(OSError), open(self("/etc/passwd"), errors="replace") as file:
            rows = [line.rstrip("\n").split(":") for line in file]
            return [
                pwd.struct_passwd((*row[:2], int(row[2]), int(row[3]), *row[4:]))
                for row in rows
                if len(row) == 7 and row[2].isdecimal() and row[3].isdecimal()
            ]
        return []

    def account(self, user: str) -> pwd.struct_passwd | None:
        """By name or by number."""
        if not self.is_ours:
            found = (each for each in self.accounts() if user in (each.pw_name, str(each.pw_uid)))
            return next(found, None)
        with suppress(KeyError, ValueError, OverflowError):
            return pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
        return None


def current_user() -> str:
    account = Root().account(str(os.geteuid()))
    return account.pw_name if account else str(os.geteuid())
