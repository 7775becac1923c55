"""Readers for single values. Each returns the model's form or raises an `InvalidValueError`."""

import math
import os
import re
from collections.abc import Callable
from datetime import date, datetime, time
from functools import lru_cache
from typing import Any, TypeVar

import durationpy

from pycron_cli.jobfile.document import fold
from pycron_cli.model.job import Variables
from pycron_cli.schedule.errors import InvalidValueError, did_you_mean
from pycron_cli.schedule.spans import format_span

T = TypeVar("T")
Reader = Callable[[Any], T]
R = TypeVar("R", bound=Reader[Any])
Schema = dict[str, Any]

_LONGEST_SPAN = 100 * 365 * 86400
_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})"
_SPAN_PART = re.compile(
    rf"({_NUMBER})\s*(?:(ms)|(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:(?:ou)?rs?)?"
    r"|(d)(?:ays?)?|(w)(?:eeks?)?)\s*"
)
_SIZE = re.compile(rf"({_NUMBER})\s*(?:([kmgt])(i)?)?b?")
_KINDS = {
    bool: "true or false", int: "a number", float: "a number", str: "text", list: "a list",
    dict: "a table", datetime: "a date-time", date: "a date", time: "a time of day",
}  # fmt: skip


_TEXT: Schema = {"type": "string"}
_AMOUNT: Schema = {"type": ["string", "number"], "pattern": r"^\s*[0-9.]", "minimum": 0}
_COMMAND: Schema = {"type": ["string", "array"], "items": {"type": ["string", "integer"]}}
_schemas: dict[Reader[Any], Schema] = {}


def takes(schema: Schema) -> Callable[[R], R]:
    """Says, in JSON Schema, what a reader takes when that is more than text."""

    def register(reader: R) -> R:
        _schemas[reader] = schema
        return reader

    return register


def schema_of(reader: Reader[Any]) -> Schema:
    return _schemas.get(reader, _TEXT)


def one_or_more(schema: Schema = _TEXT) -> Schema:
    return {"anyOf": [schema, {"type": "array", "items": schema}]}


def wrong_kind(value: Any, wanted: str, example: str = "") -> InvalidValueError:
    return InvalidValueError(
        f"expected {wanted}, not {_KINDS[type(value)]}", example and f"write {example}"
    )


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise wrong_kind(value, "text", "it in quotes")
    if "\0" in value:
        raise InvalidValueError("holds a NUL character", "remove it")
    return value


def word(value: Any) -> str:
    if not text(value).strip():
        raise InvalidValueError("is empty", "give it a value, or remove the key")
    return text(value).strip()


def optional_word(value: Any) -> str | None:
    """Empty text switches off what `[defaults]` set."""
    return text(value).strip() or None


@takes({"type": "boolean"})
def flag(value: Any) -> bool:
    spelt = fold(value) if isinstance(value, str) else value
    if not isinstance(value, bool) and spelt not in ("true", "false"):
        raise wrong_kind(value, "true or false", "true or false")
    return value is True or spelt == "true"


def integer(low: int, high: int = 2**31) -> Reader[int]:
    @takes({"type": "integer", "minimum": low, "maximum": high})
    def read(value: Any) -> int:
        if isinstance(value, str) and re.fullmatch(r"\s*[-+]?[0-9]{1,20}\s*", value):
            value = int(value)
        if type(value) is not int:
            raise InvalidValueError("is not a whole number", f"write one such as {max(low, 1)}")
        if not low <= value <= high:
            raise InvalidValueError("is out of range", f"use a number from {low:,} to {high:,}")
        return value

    return read


def keyword(*choices: str) -> Reader[str]:
    @takes({"enum": choices})
    def read(value: Any) -> str:
        listed = f"use {', '.join(choices[:-1])} or {choices[-1]}"
        if not isinstance(value, str):
            raise InvalidValueError(f"expected a word, not {_KINDS[type(value)]}", listed)
        if fold(value) not in choices:
            raise InvalidValueError(
                f'"{value[:40]}" is not a choice here', did_you_mean(value, choices, listed)
            )
        return choices[choices.index(fold(value))]

    return read


def list_of(read_one: Reader[T], at_least_one: bool = False) -> Reader[tuple[T, ...]]:
    @takes(one_or_more(schema_of(read_one)))
    def read(value: Any) -> tuple[T, ...]:
        if not isinstance(value, list):
            return (read_one(value),)
        if at_least_one and not value:
            raise InvalidValueError("is an empty list", "give it a value, or remove the key")
        return tuple(dict.fromkeys(map(read_one, value)))

    return read


@takes(_AMOUNT)
def duration(value: Any) -> float:
    if type(value) not in (int, float, str):
        raise wrong_kind(value, "a duration", '"90s" or "1h30m"')
    seconds = _span(fold(value)) if isinstance(value, str) else value
    if not 0 <= seconds <= _LONGEST_SPAN:
        raise InvalidValueError("is out of range", "use a duration from 0s to 100 years")
    return float(seconds)


@lru_cache(maxsize=1024)
def _span(spelt: str) -> float:
    if re.fullmatch(_NUMBER, spelt):
        return float(spelt)
    if not spelt or len(spelt) > 100 or _SPAN_PART.sub("", spelt):
        fix = 'write a number and a unit (ms, s, m, h, d, w), as in "90s" or "1h30m"'
        raise InvalidValueError(f'"{spelt[:40]}" is not a duration', fix)
    try:
        return durationpy.from_str("".join(map("".join, _SPAN_PART.findall(spelt)))).total_seconds()
    except durationpy.DurationError:
        return math.inf


def duration_from(shortest: float) -> Reader[float]:
    @takes(_AMOUNT)
    def read(value: Any) -> float:
        seconds = duration(value)
        if seconds < shortest:
            raise InvalidValueError("is too short", f"use {format_span(shortest)} or more")
        return seconds

    return read


def or_none(read_one: Reader[T]) -> Reader[T | None]:
    @takes({"anyOf": [schema_of(read_one), {"const": "none"}]})
    def read(value: Any) -> T | None:
        return None if isinstance(value, str) and fold(value) == "none" else read_one(value)

    return read


def size_from(smallest: int) -> Reader[int]:
    @takes(_AMOUNT)
    def read(value: Any) -> int:
        match = _SIZE.fullmatch(fold(str(value))) if type(value) in (int, str) else None
        if not match:
            raise InvalidValueError(
                "is not a size", 'write a number and a unit, as in "10MB" or "512KiB"'
            )
        power = " kmgt".index(match[2] or " ")
        size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
        if size < smallest:
            raise InvalidValueError("is too small", f"use {smallest:,} bytes or more")
        return min(size, 2**62)

    return read


def tag(value: Any) -> str:
    if not re.fullmatch(r"[\w.:-]{1,50}", word(value)):
        raise InvalidValueError("is not a tag", "use up to 50 letters, digits and _ . : -")
    return fold(value)


@takes(_COMMAND)
def optional_command(value: Any) -> str | tuple[str, ...] | None:
    return None if isinstance(value, str) and not value.strip() else command(value)


@takes({"type": "object", "additionalProperties": _TEXT})
def secret_files(value: Any) -> Variables:
    if not isinstance(value, dict):
        raise wrong_kind(value, "a table", 'secrets.NAME = "/run/secrets/name"')
    return tuple((name, word(path)) for name, path in variables(value))


@takes(_COMMAND)
def command(value: Any) -> str | tuple[str, ...]:
    if isinstance(value, str):
        word(value)
        return value
    if not isinstance(value, list):
        raise wrong_kind(value, "text or a list", '"ls -l" or ["ls", "-l"]')
    if not value:
        raise InvalidValueError("is an empty list", "name the program to run")
    arguments = [str(item) if type(item) is int else text(item) for item in value[1:]]
    return os.path.expanduser(word(value[0])), *arguments


@takes({"type": "object", "additionalProperties": {"type": ["string", "integer", "boolean"]}})
def variables(value: Any) -> Variables:
    if not isinstance(value, dict):
        raise wrong_kind(value, "a table", 'env = { NAME = "value" }')
    for name, item in value.items():
        if not name.strip() or "=" in name or "\0" in name:
            raise InvalidValueError(
                "a variable's name is empty or holds =", 'write env = { NAME = "value" }'
            )
        if not isinstance(item, str | int):
            raise InvalidValueError(
                f"{name} is {_KINDS[type(item)]}, not text", "put its value in quotes"
            )
    return tuple(
        (name.strip(), text(item) if isinstance(item, str) else str(item).lower())
        for name, item in value.items()
    )


def text_type(value: Any) -> str:
    if not re.fullmatch(r"text/[a-z0-9.+-]+ *(;.*)?", fold(word(value))):
        raise InvalidValueError("is not a type of text", 'write "text/html"')
    return fold(value)


def scheduler_name(value: Any) -> str:
    if not re.fullmatch(r"[\w-]{1,50}", word(value)):
        raise InvalidValueError("is not a valid name", "use up to 50 letters, digits, _ and -")
    return word(value)
