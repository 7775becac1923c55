"""What is wrong with a value that a person typed, and how to put it right."""

from collections.abc import Iterable
from itertools import islice

_MOST_CANDIDATES = 2000


class InvalidValueError(ValueError):
    """A value cannot be used, for this cause and with this fix."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}; {fix}" if fix else cause)
        self.cause = cause
        self.fix = fix


class NeverError(InvalidValueError):
    """A schedule is well formed, but names a date that does not exist."""


def closest(typed: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that `typed` was most likely meant to be."""
    from difflib import get_close_matches  # the scheduler never needs it

    by_lower = {name.lower(): name for name in islice(known, _MOST_CANDIDATES)}
    matches = get_close_matches(typed[:200].lower(), by_lower, 1, likeness)
    return by_lower[matches[0]] if matches else None


def did_you_mean(typed: str, known: Iterable[str], otherwise: str = "") -> str:
    match = closest(typed, known)
    return f'did you mean "{match}"?' if match else otherwise
