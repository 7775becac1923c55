"""Changing a jobfile without losing its comments, its permissions, or the links to it."""

import codecs
import fcntl
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import tomli
import tomlkit

from pycron_cli.jobfile.document import Table, fold, folded
from pycron_cli.jobfile.export import section
from pycron_cli.jobfile.toml import statements

STARTER = """\
# Preview with `pycron next`, check with `pycron check`, and run with
# `pycron run`. `pycron man 5` lists every key.

[jobs.hello]
every = "10s"
command = "echo Hello from $PYCRON_JOB"

[jobs.daily]
schedule = "30 9 * * *"  # minute, hour, day of month, month, day of week
command = "date"
catch_up = "last"        # if the machine was off then, run when it is back
timeout = "1h"
"""


def with_job(text: str, name: str, table: Table) -> str:
    """Appended as text where TOML allows that, so that nothing above it changes at all."""
    appended = f"{text.rstrip()}\n\n{section(['jobs', name], table)}".lstrip("\n")
    try:
        tomli.loads(appended)
    except tomli.TOMLDecodeError:
        document, jobs = _editable(text, "jobs")
        jobs[name] = tomlkit.inline_table()
        jobs[name].update(table)
        return document.as_string()
    return appended


def without_job(text: str, name: str) -> str:
    """Only the job's own lines go. Comments on lines of their own stay, wherever they are."""
    lines: list[str | None] = list(text.split("\n"))
    spans = [span for key, span in statements(text) if folded(key)[:2] == ("jobs", name)]
    if not spans:
        document, jobs = _editable(text, "jobs")
        del jobs[next(key for key in jobs if key.strip() == name)]
        return document.as_string()
    for span in spans:
        lines[span.start - 1 : span.stop - 1] = [None] * len(span)
    first, after = spans[0].start - 1, spans[-1].stop - 1
    if after < len(lines) - 1 and lines[after] == "" and (first == 0 or lines[first - 1] == ""):
        lines[after] = None
    rest = "\n".join(line for line in lines if line is not None).rstrip()
    return f"{rest or '[jobs]'}\n"  # an empty file would fail the reload


def with_pools(text: str, pools: Table) -> str:
    document, table = _editable(text, "pools")
    table.update(pools)
    return document.as_string()


def _editable(text: str, name: str) -> tuple[tomlkit.TOMLDocument, Any]:
    """For a change within a section, as in `jobs = { … }`, where a job has no lines of its own."""
    document = tomlkit.parse(text)
    return document, next(table for key, table in document.items() if fold(key) == name)


@contextmanager
def editing(path: str) -> Iterator[None]:
    """Keeps two edits at once from losing one of them."""
    descriptor = os.open(os.path.dirname(os.path.realpath(path)), os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def create_file(path: str, text: str) -> None:
    """For its owner alone, as a crontab is. Raises FileExistsError rather than overwrite."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "x", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
        try:
            file.write(text)
            file.flush()
        except OSError:
            os.unlink(path)
            raise


def replace_file(path: str, text: str) -> None:
    """Atomically, keeping the file's owner, mode, byte-order mark and line endings."""
    target = os.path.realpath(path)
    with open(target, "r+b") as old:  # a file that we may not write must not be replaced either
        info, start = os.fstat(old.fileno()), old.readline()
    data = (text.replace("\n", "\r\n") if start.endswith(b"\r\n") else text).encode()
    descriptor, draft = tempfile.mkstemp(prefix=".pycron-", dir=os.path.dirname(target))
    try:
        with open(descriptor, "wb") as new:
            new.write(codecs.BOM_UTF8 * start.startswith(codecs.BOM_UTF8) + data)
            new.flush()
            with suppress(PermissionError):
                os.fchown(descriptor, -1, info.st_gid)
                os.fchown(descriptor, info.st_uid, -1)
            os.fchmod(descriptor, stat.S_IMODE(info.st_mode))
            os.fsync(descriptor)
        os.replace(draft, target)
    except BaseException:
        os.unlink(draft)
        raise
