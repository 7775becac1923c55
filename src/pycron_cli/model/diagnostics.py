"""Mistakes and doubts about a jobfile, each with its place."""

import re
from typing import Literal

from msgspec import Struct

_QUOTED = re.compile(r'".*"', re.DOTALL)
_PLAIN_KEY = re.compile(r"[\w-]+(?:\.[\w-]+){0,2}(?![^.])")

Severity = Literal["error", "warning"]


class Diagnostic(Struct, frozen=True):
    """One error or warning about a jobfile."""

    severity: Severity
    file: str
    line: int | None
    key: str  # such as `jobs.backup.timeout`; empty when it is about the file
    cause: str  # any of the user's own text in it stands in double quotes
    fix: str = ""
    text: str = ""  # the line as written

    @property
    def summary(self) -> str:
        """For logs and alerts. It quotes no value, as a misplaced one may be a secret."""
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        key = _PLAIN_KEY.match(self.key)
        cause = _QUOTED.sub('"…"', self.cause)
        return ": ".join(filter(None, (place, key[0] if key else "", cause)))


class JobfileError(Exception):
    """The jobfile cannot be used, for these reasons."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics


class LeftOutError(JobfileError):
    """These files of a folder such as cron.d cannot be used, and the others run."""


def file_error(file: str, cause: str, fix: str = "", line: int | None = None) -> JobfileError:
    return JobfileError([Diagnostic("error", file, line, "", cause, fix)])
