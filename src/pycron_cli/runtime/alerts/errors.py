"""How a delivery fails. The text is logged, so it never quotes a URL or a command."""

import os
import re
from urllib.parse import unquote

from pycron_cli.model.faults import root_cause
from pycron_cli.model.text import one_line, with_variables
from pycron_cli.schedule.errors import InvalidValueError

TIMEOUT = 10.0
_LONGEST_ANSWER = 200
_SHORTEST_SECRET = 4


class DeliveryError(Exception):
    """One try has failed. If that `is_final`, the receiver will never take this message."""

    def __init__(self, why: str, is_final: bool = False, retry_after: float = 0.0) -> None:
        super().__init__(why)
        self.is_final, self.retry_after = is_final, retry_after


def filled_in(url: str) -> str:
    try:
        return with_variables(url, os.environ)
    except InvalidValueError as invalid:
        raise DeliveryError(invalid.cause) from None


def network_error(error: Exception) -> DeliveryError:
    cause = root_cause(error)
    if getattr(cause, "verify_code", None):  # its own text may name the host
        return DeliveryError("its TLS certificate is not trusted, or is for another host")
    words = getattr(cause, "reason", None) or getattr(cause, "strerror", None)
    fallback = "no answer in time" if isinstance(cause, TimeoutError) else "a bad answer"
    return DeliveryError(words or fallback)


def start_of_answer(answer: bytes, *secrets: str) -> str:
    """Receivers quote the address that they were called by, so every part of that is removed."""
    text = answer.decode(errors="replace")
    parts = {part for secret in secrets for part in re.split(r"[/?&=:@#\s]", secret)}
    for part in sorted(parts | set(map(unquote, parts)), key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET:
            text = text.replace(part, "…")
    return one_line(text)[:_LONGEST_ANSWER]
