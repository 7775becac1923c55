"""Keeping a job's secrets out of its output, however its writes happen to divide them."""

import re
from collections.abc import Collection

_MASK = b"***"
_SHORTEST_LINE = 8


class Masker:
    """Passes output on, but holds back an end that may be the start of a secret."""

    def __init__(self, secrets: Collection[bytes] | None) -> None:
        """With None they are not known, and so nothing is let through."""
        self._is_blind, secrets = secrets is None, secrets or ()
        # A key of many lines may be printed a line at a time, or with other line endings.
        lines = (line.strip() for secret in secrets for line in secret.splitlines())
        wanted = {*secrets, *(line for line in lines if len(line) >= _SHORTEST_LINE)} - {b""}
        self._secrets = sorted(wanted, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets)) or b"(?!)")
        self._held = b""

    def is_in(self, text: str) -> bool:
        return self._pattern.search(text.encode()) is not None

    def feed(self, data: bytes | memoryview) -> bytes:
        if self._is_blind:
            return _MASK + b"\n"
        text = self._held + data
        cut = min(
            (_start_of_unfinished(text, secret) for secret in self._secrets), default=len(text)
        )
        if not any(secret in text for secret in self._secrets):  # much faster than the pattern
            self._held = text[cut:]
            return text[:cut]
        parts, position = [], 0
        for match in self._pattern.finditer(text):
            if match.start() >= cut:
                break
            parts += [text[position : match.start()], _MASK]
            position = match.end()
        self._held = text[max(cut, position) :]
        return b"".join([*parts, text[position:cut]])

    def flush(self) -> bytes:
        held, self._held = self._held, b""
        return self._pattern.sub(_MASK, held)


def _start_of_unfinished(text: bytes, secret: bytes) -> int:
    position = max(len(text) - len(secret) + 1, 0)
    while (position := text.find(secret[:1], position)) >= 0:
        if secret.startswith(text[position:]):
            return position
        position += 1
    return len(text)
