"""`ExecStart=` and its kin, as one command that passes the same arguments."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pycron_cli.importers.systemd import syntax
from pycron_cli.importers.systemd.units import Unit
from pycron_cli.schedule.errors import InvalidValueError

_PREFIXES = "@-:+!"
_REFERENCE = re.compile(r"\$(?:(\$)|\{(\w+)\})", re.ASCII)
_LONGEST = 2_000_000  # about what a system lets a process be given
# Without a path, these would run the shell's own command, and not the program.
_BUILTINS = frozenset("echo printf test kill pwd time [".split())


class Step(NamedTuple):
    """One program of a service."""

    prefixes: str
    argv: list[str]

    @property
    def wants_root(self) -> bool:
        return "+" in self.prefixes or "!" in self.prefixes

    @property
    def is_plain(self) -> bool:
        """Whether it needs no shell."""
        has_variables = ":" not in self.prefixes and any("$" in word for word in self.argv[1:])
        return not (has_variables or "-" in self.prefixes or "@" in self.prefixes)

    @property
    def split_variables(self) -> list[str]:
        """The names of those that stand alone as `$NAME`, and so give any number of arguments."""
        names = (word[1:] for word in self.argv[1:] if word[:1] == "$" and ":" not in self.prefixes)
        return list(filter(syntax.VARIABLE_NAME.fullmatch, names))


def take_steps(service: Unit, *keys: str) -> list[Step]:
    return [
        step
        for key in keys
        for setting in service.take_all("Service", key)
        for step in setting.read(lambda text: list(_steps(service, text)))
    ]


def _steps(service: Unit, text: str) -> Iterator[Step]:
    """A `;` of its own parts two commands."""
    argv: list[str] = []
    for word in [*syntax.raw_words(text), ";"]:
        if word != ";":
            argv.append(";" if word == r"\;" else syntax.unquoted(word))
        elif argv:
            program = argv[0].lstrip(_PREFIXES)
            prefixes = argv[0][: len(argv[0]) - len(program)]
            if not program or ("@" in prefixes and len(argv) < 2):
                raise InvalidValueError("names no program", "put one right after the prefix")
            yield Step(prefixes, list(map(service.expand, [program, *argv[1:]])))
            argv = []


def as_command(steps: list[Step], fixed: Mapping[str, str], prelude: list[str]) -> str | list[str]:
    """`fixed` holds the variables that no file can change, and `prelude` is for the shell."""
    if len(steps) == 1 and steps[0].is_plain and not prelude:
        return steps[0].argv
    return "; ".join([*prelude, as_script(steps, fixed)])


def as_script(steps: list[Step], fixed: Mapping[str, str]) -> str:
    names = [name for step in steps for name in step.split_variables]
    if sum(len(fixed.get(name, "")) for name in names) > _LONGEST:
        raise InvalidValueError(f"its command is past the limit of {_LONGEST // 10**6} MB")
    no_globs = "set -f; " if names else ""
    return no_globs + " && ".join(_shell_step(step, fixed) for step in steps)


def has_quotes(value: str) -> bool:
    """systemd obeys those when it splits a variable into words, and a shell does not."""
    return any(mark in value for mark in "\"'\\")


def _shell_step(step: Step, fixed: Mapping[str, str]) -> str:
    program, *arguments = step.argv
    if ":" in step.prefixes:
        words = list(map(shlex.quote, arguments))
    else:
        words = [_shell_word(each, fixed) for each in arguments]
    start = ["env"] * (program in _BUILTINS) + [shlex.quote(program)]
    if "@" in step.prefixes:  # only bash can set a program's own name
        start = ['bash -c \'exec -a "$0" "$@"\'', words.pop(0), shlex.quote(program)]
    text = " ".join([*start, *words])
    return f"{{ {text} || true; }}" if "-" in step.prefixes else text


def _shell_word(word: str, fixed: Mapping[str, str]) -> str:
    if word[:1] == "$" and syntax.VARIABLE_NAME.fullmatch(word[1:]):
        value = fixed.get(word[1:], "")
        return shlex.join(syntax.words(value)) if has_quotes(value) else word
    pieces, text, end = [], "", 0
    for match in _REFERENCE.finditer(word):
        text, end = text + word[end : match.start()] + (match[1] or ""), match.end()
        if syntax.VARIABLE_NAME.fullmatch(match[2] or ""):
            pieces += [text and shlex.quote(text), f'"{match[0]}"']
            text = ""
    text += word[end:]
    return "".join([*pieces, text and shlex.quote(text)]) or "''"
