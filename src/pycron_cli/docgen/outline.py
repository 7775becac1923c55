"""The command tree as plain data, for the manual and the completions to be made from."""

import re
from typing import Literal, NamedTuple

from typer._click import Parameter
from typer.core import TyperGroup

# What a value is completed with.
Kind = Literal["job", "file", "folder"]


class Value(NamedTuple):
    """An argument, or an option's value."""

    metavar: str
    kinds: tuple[Kind, ...]
    words: tuple[str, ...]


class Flag(NamedTuple):
    """One option."""

    names: tuple[str, ...]
    value: Value | None
    help: str


class Outline(NamedTuple):
    """One command."""

    name: str
    paragraphs: list[str]
    example: str
    arguments: list[Value]
    flags: list[Flag]

    @property
    def summary(self) -> str:
        return self.paragraphs[0].removesuffix(".")


_KINDS: dict[str, Kind] = {"JOB": "job", "FILE": "file", "PATH": "file", "DIR": "folder"}
# Choices that are too wide for a metavar stand at the end of the help.
_CHOICES = re.compile(r": (\w+(?:, \w+)+)\.$")


def outlines(tree: TyperGroup) -> list[Outline]:
    return [
        Outline(
            name,
            (command.help or "").split("\n\n"),
            (command.epilog or "").removeprefix("Example: "),
            [_value(param) for param in command.params if param.param_type_name == "argument"],
            [_flag(param) for param in command.params if param.param_type_name == "option"],
        )
        for name, command in tree.commands.items()
    ]


def _flag(param: Parameter) -> Flag:
    names = tuple(sorted(param.opts, key=len))
    return Flag(names, _value(param) if param.metavar else None, getattr(param, "help", ""))


def _value(param: Parameter) -> Value:
    metavar = param.metavar or ""
    choices = metavar.partition(" ")[0].strip("[].").split("|")
    if listed := _CHOICES.search(getattr(param, "help", None) or ""):
        choices = listed[1].split(", ")
    kinds = tuple(_KINDS[choice] for choice in choices if choice in _KINDS)
    return Value(
        metavar, kinds, tuple(each for each in choices if each.islower() or each.isdigit())
    )
