"""Keeping Python's own choice of locale from the programs that we run."""

import os
from contextlib import suppress


def undo_locale_coercion() -> None:
    """Under the C locale, Python sets LC_CTYPE as it starts. What we run must not inherit that."""
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
        if b"LC_CTYPE" in given:
            os.environb[b"LC_CTYPE"] = given[b"LC_CTYPE"]
        else:
            os.environ.pop("LC_CTYPE", None)
