"""Readers for URLs, mail addresses and ports."""

import re
from typing import Any
from urllib.parse import urlsplit

from pycron_cli.jobfile.values import list_of, one_or_more, optional_word, takes, word
from pycron_cli.schedule.errors import InvalidValueError

_MAIL_WORDS = r"[\w!#$%&'*+/=?^`{}~-]+(?:\.[\w!#$%&'*+/=?^`{}~-]+)*"
# Not an option, file, pipe or encoded word. A local user's name has no domain.
_MAIL_ADDRESS = re.compile(rf"(?![-/]|.*=\?){_MAIL_WORDS}(?:@(?:[\w-]+(?:\.[\w-]+)*|\[[0-9.]+\]))?")


def url(value: Any, schemes: tuple[str, ...] = ("https", "http")) -> str:
    spelt = word(value)
    if "${" in spelt:
        return spelt
    try:
        parts = urlsplit(spelt)
        valid = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\s\x00-\x1f]", spelt):
        what, example = (
            ("web", "https://host/path") if "https" in schemes else ("server's", "smtp://host")
        )
        raise InvalidValueError(f"is not a {what} address", f'write it as "{example}"')
    return spelt


def smtp_url(value: Any) -> str:
    return url(value, ("smtp", "smtps", "smtp+plain"))


def sender(value: Any) -> str:
    named = re.fullmatch(r"""([\w .'-]+|"[\w .,'()-]+") *<(.*)>""", word(value))
    if not _MAIL_ADDRESS.fullmatch(named[2] if named else word(value)):
        raise InvalidValueError("is not a mail address", 'write "Cron <cron@example.org>"')
    return word(value)


def optional_url(value: Any) -> str | None:
    return url(value) if optional_word(value) else None


@takes(one_or_more())
def recipients(value: Any) -> tuple[str, ...]:
    addresses = [part.strip() for item in list_of(word, True)(value) for part in item.split(",")]
    if not all(map(_MAIL_ADDRESS.fullmatch, addresses)):
        raise InvalidValueError(
            "is not a mail address", 'write "me@example.org", or a local user\'s name'
        )
    return tuple(addresses)


@takes({"type": ["string", "integer"]})
def listen_address(value: Any) -> tuple[str, int]:
    host, _, port = str(value).strip().rpartition(":")
    if not re.fullmatch("[0-9]{1,5}", port) or not 0 < int(port) < 65536:
        raise InvalidValueError("is not a port or an address", 'write "9464" or "0.0.0.0:9464"')
    return host.strip("[]") or "127.0.0.1", int(port)
