"""Dotenv files, on which checking a job and running it must agree."""

import io
from typing import NamedTuple

LARGEST = 2_000_000  # about what a system lets a process be given


class EnvFile(NamedTuple):
    """What a dotenv file sets, and the numbers of its lines that set nothing."""

    variables: dict[str, str]
    malformed: list[int]
    ignored: list[int]  # a name with no value


def parse_env_file(content: bytes) -> EnvFile:
    """Raises UnicodeDecodeError."""
    from dotenv.parser import parse_stream

    found = EnvFile({}, [], [])
    for binding in parse_stream(io.StringIO(content.decode("utf-8-sig"), newline=None)):
        text = binding.original.string
        line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if binding.error or "\0" in text:
            found.malformed.append(line)
        elif binding.key and binding.value is None:
            found.ignored.append(line)
        elif binding.key and binding.value is not None:
            found.variables[binding.key] = binding.value
    return found
