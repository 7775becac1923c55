"""Which files make up a jobfile, and reading them within the limits."""

import glob
import os
import re
import shlex
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO

from pycron_cli.model.config import Source, Stamp
from pycron_cli.model.diagnostics import JobfileError, file_error

MAX_BYTES = 32_000_000
MAX_JOBS = 200_000

_CRON_D_NAME = re.compile(r"[A-Za-z0-9_-]+")


def source_for(path: str, system: bool = False, allow_unsafe_permissions: bool = False) -> Source:
    folder, name = os.path.split(os.path.abspath(os.path.expanduser(path)))
    return Source(os.path.join(os.path.realpath(folder), name), system, allow_unsafe_permissions)


def main_files(source: Source) -> list[str]:
    """The jobfile, or those files of a folder that cron would read."""
    if not (source.system and os.path.isdir(source.path)):
        return [source.path]
    paths = sorted(glob.glob(os.path.join(glob.escape(source.path), "*")))
    return [p for p in paths if _CRON_D_NAME.fullmatch(os.path.basename(p)) and os.path.isfile(p)]


def included_files(source: Source, patterns: Iterable[str]) -> list[str]:
    """Each file once, however many patterns or links lead to it."""
    found = {os.path.realpath(source.path): source.path}
    for pattern in patterns:
        for path in sorted(glob.glob(pattern, recursive=True)):
            if not os.path.isdir(path):
                found.setdefault(os.path.realpath(path), path)
    return list(found.values())[1:]


def stamp_of(paths: Iterable[str]) -> Stamp:
    marks = []
    for path in paths:
        with suppress(OSError):
            info = os.stat(path)
            marks.append((path, info.st_ino, info.st_size, info.st_ctime_ns, info.st_mode))
    return tuple(marks)


def current_stamp(source: Source, patterns: Iterable[str]) -> Stamp:
    return stamp_of(main_files(source) + included_files(source, patterns))


def read_text(path: str, room: int = MAX_BYTES) -> str:
    try:
        with open(path, "rb") as file:
            return read_stream(file, path, room)
    except FileNotFoundError:
        raise file_error(path, "no such file", "`pycron init` writes a starter jobfile") from None
    except IsADirectoryError:
        fix = "name a file in it, or add --system for a folder such as /etc/cron.d"
        raise file_error(path, "is a folder", fix) from None
    except OSError as error:
        raise file_error(path, f"cannot be read: {error.strerror}") from None


def read_stream(file: BinaryIO, name: str, room: int = MAX_BYTES) -> str:
    data = file.read(room + 1)
    if len(data) > room:
        raise too_large(name)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(name, error.object.count(b"\n", 0, error.start)) from None
    if "\0" in text:
        raise _not_utf8(name, text.count("\n", 0, text.index("\0")))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def too_large(name: str) -> JobfileError:
    return file_error(name, f"is past the limit of {MAX_BYTES // 10**6} MB of jobfile")


def too_many_jobs(name: str) -> JobfileError:
    return file_error(name, f"is past the limit of {MAX_JOBS:,} jobs")


def _not_utf8(name: str, lines_before: int) -> JobfileError:
    return file_error(
        name, "is not UTF-8 text", "save it with the UTF-8 encoding", lines_before + 1
    )


def check_permissions(source: Source, path: str) -> None:
    """Whoever may write a jobfile may run anything as the scheduler's user."""
    if source.allow_unsafe_permissions:
        return
    info = os.stat(path)
    quoted = shlex.quote(path)
    otherwise = "; on a mount without modes, pass --allow-unsafe-permissions"
    if info.st_mode & stat.S_IWOTH:
        raise file_error(path, "anyone may write to it", f"run chmod o-w {quoted}{otherwise}")
    if source.system and (info.st_uid != 0 or info.st_mode & stat.S_IWGRP):
        fix = f"run chown root {quoted} && chmod g-w {quoted}{otherwise}"
        raise file_error(path, "someone other than root may write to it", fix)
