"""What differs between operating systems, behind one interface."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pycron_cli.runtime.system.portable import System

# PYCRON_PORTABLE=1 chooses the code that macOS runs, so that Linux can test it.
_LINUX = sys.platform == "linux" and not os.environ.get("PYCRON_PORTABLE")


def detect() -> "System":
    if _LINUX:
        from pycron_cli.runtime.system.linux import Linux

        return Linux()
    from pycron_cli.runtime.system.portable import System

    return System()


def undo_locale_coercion() -> None:
    """Under the C locale, Python sets LC_CTYPE as it starts. What we run must not inherit that."""
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
        if b"LC_CTYPE" in given:
            os.environb[b"LC_CTYPE"] = given[b"LC_CTYPE"]
        else:
            os.environ.pop("LC_CTYPE", None)


def scratch_file() -> int:
    """A descriptor of a new file that has no name, in memory where the system allows."""
    if _LINUX:
        return os.memfd_create("pycron")
    from tempfile import TemporaryFile

    with TemporaryFile() as file:
        return os.dup(file.fileno())
