"""Who may use the site, and at which addresses."""

import ipaddress
import os
import re
import secrets
from typing import NamedTuple
from urllib.parse import urlsplit

from pycron_cli.schedule.errors import InvalidValueError

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_EVERYWHERE = ("0.0.0.0", "::")
_USUAL_PORTS = {"http": 80, "https": 443}


class PublicUrl(NamedTuple):
    """The address at which a proxy serves the site."""

    origin: str
    host: str
    prefix: str


class Access(NamedTuple):
    """The rules that the command line sets."""

    token: str
    host: str
    has_tls: bool = False
    proxy: PublicUrl | None = None
    path: str | None = None
    other_hosts: tuple[str, ...] = ()
    allows_control: bool = False

    @property
    def prefix(self) -> str:
        return self.path or (self.proxy.prefix if self.proxy else "")

    @property
    def scheme(self) -> str:
        return "https" if self.has_tls else "http"

    @property
    def is_encrypted(self) -> bool:
        """As the browser sees it."""
        return self.proxy.origin.startswith("https:") if self.proxy else self.has_tls

    @property
    def hosts(self) -> set[str]:
        """A stranger's name that resolves to this machine is not among them."""
        names = [*_LOOPBACK_NAMES, self.host, *self.other_hosts]
        if self.proxy:
            names.append(self.proxy.host)
        if self.host in _EVERYWHERE:
            names.append(os.uname().nodename)
        return {name.lower() for name in names}

    def url(self, port: int) -> str:
        host = os.uname().nodename if self.host in _EVERYWHERE else self.host
        origin = self.proxy.origin if self.proxy else _origin(self.scheme, host, port)
        return f"{origin}{self.prefix}/"

    def check_exposure(self, address: str) -> None:
        if not (ipaddress.ip_address(address).is_loopback or self.has_tls or self.proxy):
            raise InvalidValueError(
                f"{self.host} is beyond loopback, where the token would travel unencrypted",
                "give --cert and --key, or --behind-proxy URL",
            )


def token(fixed: str) -> str:
    if fixed and not re.fullmatch(r"[A-Za-z0-9_.~-]{16,200}", fixed):
        fix = "use 16 to 200 letters, digits, _ and -, as from `openssl rand -hex 24`"
        raise InvalidValueError("is too short, or does not fit in an address", fix)
    return fixed or secrets.token_urlsafe(24)


def listen_address(text: str) -> tuple[str, int]:
    """Unlike a jobfile's addresses, it may have port 0."""
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]:|([A-Za-z0-9.-]*):)?([0-9]{1,5})", text.strip())
    if not found or int(found[3]) > 65535:
        raise InvalidValueError(f'"{text}" is not an address', 'write "127.0.0.1:8642" or "8642"')
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def path_prefix(text: str) -> str:
    parts = [part for part in text.split("/") if part]
    if not all(re.fullmatch(r"[A-Za-z0-9_~-][A-Za-z0-9_.~-]*", part) for part in parts):
        raise InvalidValueError(f'"{text}" is not a plain path', 'write it as "/cron"')
    return "".join(f"/{part}" for part in parts)


def public_url(text: str) -> PublicUrl:
    try:
        url = urlsplit(text)
        scheme, host, port = url.scheme, url.hostname, url.port
    except ValueError:
        host = None
    if not host or scheme not in _USUAL_PORTS or url.query or url.username:
        fix = 'write the one that browsers use, as "https://ops.example.com/cron"'
        raise InvalidValueError(f'"{text}" is not an address', fix)
    return PublicUrl(_origin(scheme, host, port), host, path_prefix(url.path))


def _origin(scheme: str, host: str, port: int | None) -> str:
    """As a browser spells it."""
    name = f"[{host}]" if ":" in host else host
    return f"{scheme}://{name}" + ("" if port in (None, _USUAL_PORTS[scheme]) else f":{port}")
