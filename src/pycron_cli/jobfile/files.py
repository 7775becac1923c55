"""Which files make up a jobfile, and reading them within the limits."""

import glob
import os
import re
import shlex
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from typing import BinaryIO

from msgspec.structs import replace

from pycron_cli.model.config import Dialect, Source, Stamp
from pycron_cli.model.diagnostics import JobfileError, file_error
from pycron_cli.system.trust import anyone_may_write, steps_to

MAX_BYTES = 32_000_000
MAX_JOBS = 200_000
OTHERWISE = "; on a mount without modes, pass --allow-unsafe-permissions"

_WILDCARD = re.compile(r"(?<!\[)[*?]|\[(?![*?\[]\])")  # not one that `glob.escape` has wrapped
_CRON_D_NAME = re.compile(r"[A-Za-z0-9_-]+")
_CRONIE_NAME = re.compile(r"(?![.#]|.*(~|,v|\.rpm(save|orig|new)|\.swp|\.cfsaved)$).+")


def source_for(
    path: str,
    system: bool = False,
    allow_unsafe_permissions: bool = False,
    dialect: Dialect | None = None,
) -> Source:
    path = os.path.expanduser(path)
    here = os.environ.get("PWD", "")  # the shell's own spelling, which keeps the links
    with suppress(OSError):
        if os.path.isabs(here) and os.path.samefile(here, ".") and ".." not in path.split("/"):
            path = os.path.join(here, path)
    started_in = os.getcwd() if dialect == "supercronic" else None
    return Source(os.path.abspath(path), system, allow_unsafe_permissions, dialect, started_in)


def in_real_folder(path: str) -> str:
    """With the links to its folder followed, so that one load reads one release of it."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name) if folder else path


def resolved(source: Source) -> Source:
    return replace(source, path=in_real_folder(source.path))


def is_folder_absent(pattern: str) -> bool:
    """Whether a glob finds nothing because the folder that it starts from cannot be listed."""
    parts = pattern.split("/")
    fixed = list(takewhile(lambda part: not _WILDCARD.search(part), parts[:-1]))
    return not any(os.access(path, os.R_OK | os.X_OK) for path in glob.glob("/".join([*fixed, ""])))


def main_files(source: Source) -> list[str]:
    """The jobfile, or those files of a folder that cron would read."""
    if not (source.system and os.path.isdir(source.path)):
        return [source.path]
    paths = sorted(glob.glob(os.path.join(glob.escape(source.path), "*")))
    return [path for path in paths if cron_reads(path, source.dialect) and os.path.isfile(path)]


def cron_reads(path: str, dialect: Dialect | None) -> bool:
    """Whether cron takes a file of this name from one of its folders."""
    names = _CRONIE_NAME if dialect == "cronie" else _CRON_D_NAME
    return bool(names.fullmatch(os.path.basename(path)))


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
    source = resolved(source)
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
    if source.allow_unsafe_permissions or (path == source.path and not os.path.exists(path)):
        return
    info, quoted = os.stat(path), shlex.quote(path)
    if anyone_may_write(info):
        raise file_error(path, "anyone may write to it", f"run chmod o-w {quoted}{OTHERWISE}")
    if source.system and (info.st_uid != 0 or info.st_mode & stat.S_IWGRP):
        fix = f"run chown root {quoted} && chmod g-w {quoted}{OTHERWISE}"
        raise file_error(path, "someone other than root may write to it", fix)
    if path != source.path:
        _check_way_to(path, source.path)


def _check_way_to(path: str, main: str) -> None:
    """The way to the main jobfile was its user's choice. The way on from there is checked."""
    owners = {0, os.geteuid(), os.stat(main).st_uid}
    chosen = {step for step, _ in steps_to(os.path.dirname(main))}
    for step, info in steps_to(path):
        which, quoted = "it" if step == path else step, shlex.quote(step)
        if step not in chosen and info.st_uid not in owners:
            cause = f"{which} belongs to neither root, this user nor the main jobfile's owner"
            raise file_error(path, cause, f"remove it, or run chown -h on {quoted}{OTHERWISE}")
        if step not in chosen and anyone_may_write(info):
            cause = f"anyone may write to {which}"
            raise file_error(path, cause, f"run chmod o-w {quoted}{OTHERWISE}")
