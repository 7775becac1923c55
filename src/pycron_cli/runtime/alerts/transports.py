"""One try at one delivery. A failure's text is logged, so it never quotes a URL or a command."""

import asyncio
import os
from collections.abc import Callable, Sequence
from functools import partial
from urllib.parse import unquote

from pycron_cli import __version__
from pycron_cli.model.config import Notifier
from pycron_cli.model.faults import root_cause
from pycron_cli.model.text import with_variables
from pycron_cli.runtime.alerts.message import Message
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.system.files import scratch_file
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.programs import find_sendmail, own_program
from pycron_cli.system.tasks import in_thread

TIMEOUT = 10.0


class DeliveryError(Exception):
    """One try has failed. The text says why."""


async def send(
    notifier: Notifier, message: Callable[[], Message], helpers: Helpers, folder: str
) -> None:
    """`message` reads the job's output, so it is called in a thread."""
    target, pipe_to = notifier.target, partial(_pipe_to, helpers, folder)
    match notifier.kind:
        case "webhook":
            await call(str(target), "", lambda: message().as_json())
        case "command":
            argv = ("/bin/sh", "-c", target) if isinstance(target, str) else target
            await pipe_to("the command", argv, lambda: message().as_json() + b"\n")
        case "mail":
            if not (sendmail := find_sendmail()):
                raise DeliveryError("there is no sendmail program")
            argv = (sendmail, "-i", "--", *target)
            await pipe_to("sendmail", argv, lambda: message().as_mail(tuple(target)))
        case "apprise":
            url = _filled_in(str(target))
            program = own_program("runtime.alerts.apprise")
            await pipe_to("apprise", program, lambda: message().as_apprise(url))


async def call(url: str, suffix: str, body: Callable[[], bytes]) -> None:
    """POST to the URL, with `suffix` added to its path."""
    url = _filled_in(url)
    try:
        # A receiver that trickles its answer would never trip the socket's own timeout.
        await asyncio.wait_for(in_thread(lambda: _post(url, suffix, body())), TIMEOUT + 1)
    except TimeoutError:
        raise DeliveryError("no answer in time") from None
    except OSError as error:
        raise DeliveryError(error.strerror) from None


def _filled_in(url: str) -> str:
    try:
        return with_variables(url, os.environ)
    except InvalidValueError as invalid:
        raise DeliveryError(invalid.cause) from None


def _post(url: str, suffix: str, body: bytes) -> None:
    from urllib.request import getproxies, proxy_bypass

    import urllib3

    headers = {"Content-Type": "application/json", "User-Agent": f"pycron/{__version__}"}
    try:
        parts = urllib3.util.parse_url(url)
        if parts.scheme not in ("http", "https") or not parts.host:
            raise DeliveryError("the address is not an http or https URL")
        headers |= urllib3.make_headers(basic_auth=_login(parts.auth), basic_auth_encoding="utf-8")
        path = (parts.path or "").rstrip("/") + suffix if suffix else parts.path
        proxy = None if proxy_bypass(parts.netloc or "") else getproxies().get(parts.scheme)
        if proxy:
            via = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
            login = urllib3.make_headers(proxy_basic_auth=_login(via.auth))
            manager: urllib3.PoolManager = urllib3.ProxyManager(via.url, proxy_headers=login)
        else:
            manager = urllib3.PoolManager()
        # No redirects: a redirected POST becomes a GET, and would seem to have worked.
        with manager, manager.request(
            "POST", parts._replace(auth=None, path=path).url, body=body, headers=headers,
            timeout=TIMEOUT, retries=False, redirect=False, preload_content=False,
        ) as response:  # fmt: skip
            status = response.status
    except ValueError:
        raise DeliveryError("the address is not an http or https URL") from None
    except (OSError, urllib3.exceptions.HTTPError) as error:
        cause = root_cause(error)
        # A certificate error's own text names the host.
        words = getattr(cause, "reason", None) or getattr(cause, "strerror", None)
        raise DeliveryError(
            words or ("no answer in time" if isinstance(cause, TimeoutError) else "a bad answer")
        ) from None
    if not 200 <= status < 300:
        raise DeliveryError(f"the receiver answered HTTP {status}")


def _login(written: str | None) -> str | None:
    """Basic credentials always have a colon, even with no password."""
    return written and unquote(written if ":" in written else f"{written}:")


async def _pipe_to(
    helpers: Helpers, folder: str, what: str, argv: Sequence[str], content: Callable[[], bytes]
) -> None:
    """Through a file, which cannot block however little of it the program reads."""
    try:
        with open(scratch_file(), "w+b", buffering=0) as stdin:
            await in_thread(lambda: stdin.write(content()))
            stdin.seek(0)
            code = await helpers.run(argv, 3 * TIMEOUT, stdin=stdin, cwd=folder)
    except TimeoutError:
        raise DeliveryError(f"{what} did not end in time") from None
    except OSError as error:
        raise DeliveryError(f"{what} could not start: {error.strerror}") from None
    if code:
        raise DeliveryError(f"{what} ended with status {code}")
