"""A unit's settings, gathered from its file and its drop-ins."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from glob import escape, glob
from itertools import count
from typing import NamedTuple, TypeVar

from pycron_cli.importers.systemd.manager import Manager
from pycron_cli.importers.systemd.specifiers import expand, meanings, split_name
from pycron_cli.model.diagnostics import JobfileError, file_error
from pycron_cli.schedule.errors import InvalidValueError

T = TypeVar("T")

_LARGEST = 1_000_000  # of a unit with its drop-ins
_MOST_LINES = 1000
_NAME = re.compile(r"[\w:.\\@-]{1,255}")
# An empty value for one of these empties them all.
_GROUPS = (r"On\w+Sec|OnCalendar", r"Condition\w+", r"Assert\w+")


class Setting(NamedTuple):
    """One assignment, and where it stands."""

    key: str
    value: str
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.key}={self.value}"

    def read(self, reader: Callable[[str], T]) -> T:
        try:
            return reader(self.value)
        except InvalidValueError as invalid:
            cause = f"{self.key}: {invalid.cause}"
            raise file_error(self.path, cause, invalid.fix, self.line) from None


class Unit:
    """Gives each setting out once, so that those which nothing asked for can be named."""

    def __init__(self, manager: Manager, name: str, path: str) -> None:
        self.manager, self.name, self.path = manager, name, path
        self.ignored: list[str] = []  # what systemd passes over too
        self._settings: defaultdict[str, dict[str, list[Setting]]] = defaultdict(dict)
        self._lines = count(1)
        room = _LARGEST
        for each in [path, *_drop_ins(manager, name)]:
            if not manager.may_read(each):
                raise file_error(each, f"its user, {manager.user}, may not read it")
            text = manager.root.read(each)
            if (room := room - len(text)) < 0:
                raise file_error(each, f"is past the limit of {_LARGEST // 10**6} MB for a unit")
            self._parse(each, text)

    def peek(self, section: str, key: str) -> str:
        found = self._settings[section].get(key)
        return found[-1].value if found else ""

    def take_all(self, section: str, key: str) -> list[Setting]:
        return self._settings[section].pop(key, [])

    def take(self, section: str, key: str, reader: Callable[[str], T]) -> T | None:
        """For a key of which the last value counts."""
        found = self.take_all(section, key)
        return found[-1].read(reader) if found else None

    def take_matching(self, section: str, keys: str) -> list[Setting]:
        names = [key for key in self._settings[section] if re.fullmatch(keys, key)]
        return [setting for key in names for setting in self.take_all(section, key)]

    def left_over(self) -> Iterator[tuple[str, Setting]]:
        for section, settings in self._settings.items():
            yield from ((section, setting) for each in settings.values() for setting in each)

    def expand(self, text: str) -> str:
        return expand(text, self._specifiers) if "%" in text else text

    @cached_property
    def _specifiers(self) -> dict[str, str]:
        return meanings(self.name, self.path, self.manager)

    def _parse(self, path: str, text: str) -> None:
        section = ""
        for number, line in _logical_lines(text):
            if next(self._lines) > _MOST_LINES:
                raise file_error(path, f"is past the limit of {_MOST_LINES:,} lines for a unit")
            key, equals, value = map(str.strip, line.partition("="))
            if line.startswith("["):
                if not line.endswith("]"):
                    raise file_error(path, "a section's name has no closing ]", "add it", number)
                section = line[1:-1]
            elif not (equals and section):
                self.ignored.append(f"line {number} of {os.path.basename(path)}")
            elif value:
                setting = Setting(key, value, path, number)
                self._settings[section].setdefault(key, []).append(setting)
            else:
                self._empty(section, key)

    def _empty(self, section: str, key: str) -> None:
        self.take_all(section, key)
        for group in _GROUPS:
            if re.fullmatch(group, key):
                self.take_matching(section, group)


def find_unit(manager: Manager, name: str) -> str | None:
    """The file of a unit, or of its template. It is the null device if the unit is masked."""
    prefix, instance, kind = split_name(name)
    names = [name, *[f"{prefix}@.{kind}"] * bool(instance)] if _NAME.fullmatch(name) else []
    paths = (os.path.join(folder, each) for each in names for folder in manager.folders)
    targets = map(manager.root.followed, paths)
    return next((path for path in targets if path == os.devnull or os.path.isfile(path)), None)


def missing_unit(name: str, wanted_by: str) -> JobfileError:
    return file_error(wanted_by, f'there is no unit "{name}" beside it', "put its file there")


def _drop_ins(manager: Manager, name: str) -> list[str]:
    """In the order of their names. Of two with one name, the nearer and more specific wins."""
    prefix, instance, kind = split_name(name)
    cuts = [f"{prefix[: dash.end()]}.{kind}" for dash in re.finditer("-", prefix)][::-1]
    owners = [name, *[f"{prefix}@.{kind}"] * bool(instance), *cuts]
    folders = [f"{folder}/{owner}.d" for folder in manager.folders for owner in owners]
    folders += [f"{folder}/{kind}.d" for folder in manager.folders]
    found = {
        os.path.basename(path): manager.root.followed(path)
        for folder in reversed(folders)
        for path in glob(f"{escape(folder)}/*.conf")
    }
    return [path for _, path in sorted(found.items()) if os.path.isfile(path)]


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """A backslash at the end joins the next line on, past any comments."""
    first, parts = 0, []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if line.lstrip().startswith(("#", ";")):
            continue
        first, line = first or number, line.rstrip()
        goes_on = (len(line) - len(line.rstrip("\\"))) % 2 == 1
        parts.append(line[:-1] if goes_on else line)
        if not goes_on:
            if whole := " ".join(parts).strip():
                yield first, whole
            first, parts = 0, []
