"""Users' text. This is the one place where control characters are removed before showing it."""

import re
from collections.abc import Mapping

from pycron_cli.schedule.errors import Mistake

_ESCAPE_SEQUENCE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
# C0 and C1 controls but tab and newline, bidirectional overrides, and lone surrogates.
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_UNSAFE = re.compile(f"{_ESCAPE_SEQUENCE}|{_CONTROL}")
_PLAIN = bytes(range(0x20, 0x7F)) + b"\t\n"


def printable(text: str) -> str:
    """The text without anything that a terminal would obey. Tabs and newlines stay."""
    return _UNSAFE.sub("", text)


def printable_bytes(data: bytes) -> bytes:
    """The same for a job's output. Most is plain, which is ten times as quick to confirm."""
    is_plain = not data.translate(None, _PLAIN)
    return data if is_plain else printable(data.decode(errors="replace")).encode()


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def with_variables(text: str, environ: Mapping[str, str]) -> str:
    """The text with each `${NAME}` filled in."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in environ:
            raise Mistake(f"{match[1]} is not set", "set it in the scheduler's environment")
        return environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
