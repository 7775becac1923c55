"""Starting programs, ours among them."""

import subprocess
import sys
from collections.abc import Sequence
from typing import Any


def own_program(module: str, *arguments: str, python: str = sys.executable) -> list[str]:
    """The argv that runs one of our modules. `-P` keeps the current folder off its import path."""
    return [python, "-P", "-m", f"pycron_cli.{module}", *arguments]


def spawn(argv: Sequence[str], **options: Any) -> int:
    """The pid of a new child in a session of its own. This may block."""
    streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    child = subprocess.Popen(argv, start_new_session=True, **(streams | options))
    child.returncode = 0  # so that Popen never waits: children have one reaper
    return child.pid


def find_program(name: str, path: str | None = None) -> str | None:
    from shutil import which  # its compression imports would weigh on the scheduler and the keeper

    return which(name, path=path)


def find_sendmail() -> str | None:
    return find_program("sendmail") or find_program("sendmail", "/usr/sbin:/usr/lib")
