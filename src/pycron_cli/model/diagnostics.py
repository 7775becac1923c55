"""Mistakes and doubts about a jobfile, each with its place."""

from typing import Literal

from msgspec import Struct

Severity = Literal["error", "warning"]


class Diagnostic(Struct, frozen=True):
    """One error or warning about a jobfile."""

    severity: Severity
    file: str
    line: int | None
    key: str  # such as `jobs.backup.timeout`; empty when it is about the file
    cause: str  # an error's cause never quotes a command, variable or URL, so it may be logged
    fix: str = ""
    text: str = ""  # the line as written

    @property
    def summary(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return ": ".join(filter(None, (place, self.key, self.cause)))


class JobfileError(Exception):
    """The jobfile cannot be used, for these reasons."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics


def file_error(file: str, cause: str, fix: str = "", line: int | None = None) -> JobfileError:
    return JobfileError([Diagnostic("error", file, line, "", cause, fix)])
