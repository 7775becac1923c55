"""The file that `PYCRON_OUTPUT` names, in which a job leaves values for its followers."""

import os
import re
import stat
from contextlib import suppress

_LARGEST = 64 * 1024
_LINE = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=([^\0]*)")
_OWNER = re.compile(r"pycron-values-([0-9]+)-")


class BadValuesError(Exception):
    """The file cannot be passed on. The text says why, and quotes none of it."""


def create_values_file(folder: str, owner: int | None) -> str:
    """Another user cannot enter the state folder, so theirs is among the temporary files."""
    uid = os.geteuid() if owner is None else owner
    folder = folder if owner is None else "/tmp"
    path = f"{folder}/pycron-values-{uid}-{os.urandom(8).hex()}"
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        if owner is not None:
            os.fchown(descriptor, owner, -1)
    finally:
        os.close(descriptor)
    return path


def remove_values_file(path: str | None) -> None:
    with suppress(OSError):
        if path:
            os.unlink(path)


def read_values(path: str) -> tuple[tuple[str, str], ...]:
    try:
        text = _read(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadValuesError("PYCRON_OUTPUT is not UTF-8 text") from None
    except OSError as error:
        raise BadValuesError(f"PYCRON_OUTPUT cannot be read: {error.strerror}") from None
    values = {}
    for number, line in enumerate(re.split(r"\r?\n", text), 1):
        if match := _LINE.fullmatch(line):
            values[match[1]] = match[2]
        elif line.strip():
            raise BadValuesError(f"line {number} of PYCRON_OUTPUT is not NAME=value")
    return tuple(values.items())


def _read(path: str) -> bytes:
    """The job could have put anything in its place, so root reads only a file of the job's own."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        info, owner = os.fstat(file.fileno()), _OWNER.match(os.path.basename(path))
        if not (stat.S_ISREG(info.st_mode) and owner and info.st_uid == int(owner[1])):
            raise BadValuesError("PYCRON_OUTPUT is no longer a plain file of the job's user")
        if len(content := file.read(_LARGEST + 1)) > _LARGEST:
            raise BadValuesError(f"PYCRON_OUTPUT is past the limit of {_LARGEST // 1024} KB")
        return content
