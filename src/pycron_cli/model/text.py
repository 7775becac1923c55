"""Users' text. This is the one place where control characters are removed before showing it."""

import re
from collections.abc import Mapping, Sequence

from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.spans import format_span

VARIABLE = re.compile(r"\$\{(\w+)\}")

# In UTF-8, and by first byte: looking for one byte is many times quicker than for a set of them.
_UNSAFE_SEQUENCES = {
    0x1B: re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"),
    0xC2: re.compile(rb"\xc2[\x80-\x9f]"),  # C1 controls
    0xE2: re.compile(rb"\xe2(?:\x80[\xaa-\xae]|\x81[\xa6-\xa9])"),  # bidirectional overrides
}
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_USUAL_COLOURS = 8
_CONTROLS = bytes(code for code in (*range(0x20), 0x7F) if code not in b"\t\n")


def printable(text: str) -> str:
    """The text without anything that a terminal would obey. Tabs and newlines stay."""
    return text if text.isprintable() else printable_bytes(text.encode(errors="ignore")).decode()


def printable_bytes(data: bytes) -> bytes:
    """The same for a job's output, which need not be valid UTF-8."""
    if not data.isascii() and "\ufffd" in (mended := data.decode(errors="replace")):
        data = mended.encode()
    data = _with_colours_blanked(data) if 0x1B in data else data
    for first, sequence in _UNSAFE_SEQUENCES.items():
        if first in data:
            data = sequence.sub(b"", data)
    return data.translate(None, _CONTROLS) if any(map(data.__contains__, _CONTROLS)) else data


def _with_colours_blanked(data: bytes) -> bytes:
    """A log repeats a few codes, and `replace` overwrites them in half the time of a pattern."""
    for _ in range(_USUAL_COLOURS):
        if not (colour := _COLOUR.search(data)):
            break
        data = data.replace(colour[0], bytes(len(colour[0])))
    return data


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def with_variables(text: str, environ: Mapping[str, str]) -> str:
    """The text with each `${NAME}` filled in."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in environ:
            raise InvalidValueError(
                f"{match[1]} is not set", "set it in the scheduler's environment"
            )
        return environ[match[1]]

    return VARIABLE.sub(value, text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def some_of(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def spelt_setting(name: str, value: object) -> str:
    """A value of the model's, as a jobfile would write it."""
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    if isinstance(value, float):
        return format_span(value)
    if isinstance(value, int) and name in ("max_output", "max_disk"):
        return f"{value // 10**9}GB" if value >= 10**9 else f"{value // 10**6}MB"
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
