"""One file's content as plain tables, and the diagnostics about it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from pycron_cli.model.diagnostics import Diagnostic, Severity

Table = dict[str, Any]
KeyPath = tuple[str, ...]

_LONGEST_QUOTE = 300


class Document:
    """A TOML file, or a crontab put into the same terms."""

    def __init__(self, path: str, text: str, find_lines: Callable[[], dict[KeyPath, int]]) -> None:
        self.path = path
        self.text = text
        self.tables: Table = {}
        self.diagnostics: list[Diagnostic] = []
        self.damaged = False  # lines were passed over, so a missing key proves nothing
        self._find_lines = find_lines

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.severity == "error"]

    def error(self, key: KeyPath, cause: str, fix: str = "") -> None:
        self.at_line("error", self.line_of(key), cause, fix, ".".join(key))

    def missing(self, key: KeyPath, cause: str, fix: str = "") -> None:
        if not self.damaged:
            self.error(key, cause, fix)

    def warning(self, key: KeyPath, cause: str, fix: str = "") -> None:
        self.at_line("warning", self.line_of(key), cause, fix, ".".join(key))

    def at_line(
        self, severity: Severity, line: int | None, cause: str, fix: str = "", key: str = ""
    ) -> None:
        text = self.lines[line - 1].strip()[:_LONGEST_QUOTE] if line else ""
        self.diagnostics.append(Diagnostic(severity, self.path, line, key, cause, fix, text))

    def line_of(self, key: KeyPath) -> int | None:
        """Where the key is written, or else the nearest table that would hold it."""
        while key:
            if line := self._lines_by_key.get(key) or self._lines_by_key.get(folded(key)):
                return line
            key = key[:-1]
        return None

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _lines_by_key(self) -> dict[KeyPath, int]:
        """Found only when there is something to report, so a clean file pays nothing."""
        lines = self._find_lines()
        return {folded(key): line for key, line in reversed(lines.items())} | lines


def fold(name: str) -> str:
    """Keys and keywords match whatever their letter case and surrounding spaces."""
    return name.strip().lower()


def folded(key: KeyPath) -> KeyPath:
    """The path with the keys folded. A job's or notifier's own name is kept as it is."""
    named = fold(key[0]) in ("jobs", "notifiers", "pools")
    return tuple(part.strip() if named and i == 1 else fold(part) for i, part in enumerate(key))
