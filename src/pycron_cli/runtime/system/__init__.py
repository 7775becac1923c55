"""What differs between operating systems, behind one interface."""

import os
import sys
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


def scratch_file() -> int:
    """A descriptor of a new file that has no name, in memory where the system allows."""
    if _LINUX:
        return os.memfd_create("pycron")
    from tempfile import TemporaryFile

    with TemporaryFile() as file:
        return os.dup(file.fileno())
