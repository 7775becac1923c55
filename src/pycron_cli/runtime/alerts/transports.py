"""One try at one delivery. A failure's text is logged, so it never quotes a URL or a command."""

import asyncio
import os
from collections.abc import Callable, Sequence

from pycron_cli import __version__
from pycron_cli.jobfile.host import find_sendmail
from pycron_cli.model.config import Notifier
from pycron_cli.model.text import with_variables
from pycron_cli.runtime.alerts.message import Message
from pycron_cli.runtime.identity import own_program
from pycron_cli.runtime.scheduler import Scheduler
from pycron_cli.runtime.system import scratch_file
from pycron_cli.runtime.tasks import in_thread
from pycron_cli.schedule.errors import InvalidValueError

TIMEOUT = 10.0


class DeliveryError(Exception):
    pass


async def send(scheduler: Scheduler, notifier: Notifier, message: Message) -> None:
    target = notifier.target

    def whole() -> Message:
        return message.with_output(scheduler.folder, notifier.output)

    match notifier.kind:
        case "webhook":
            await call(str(target), "", lambda: whole().as_json())
        case "command":
            argv = ("/bin/sh", "-c", target) if isinstance(target, str) else target
            await _pipe_to(scheduler, "the command", argv, lambda: whole().as_json() + b"\n")
        case "mail":
            if not (sendmail := find_sendmail()):
                raise DeliveryError("there is no sendmail program")
            argv = (sendmail, "-i", "--", *target)
            await _pipe_to(scheduler, "sendmail", argv, lambda: whole().as_mail(tuple(target)))
        case "apprise":
            url = _filled_in(str(target))
            program = own_program("runtime.alerts.apprise")
            await _pipe_to(scheduler, "apprise", program, lambda: whole().as_apprise(url))


async def call(url: str, suffix: str, body: Callable[[], bytes]) -> None:
    """POST to the URL, with `suffix` added to its path."""
    url = _filled_in(url)
    try:
        # A receiver that trickles its answer would never trip the socket's own timeout.
        await asyncio.wait_for(in_thread(lambda: _post(url, suffix, body())), TIMEOUT + 1)
    except TimeoutError:
        raise DeliveryError("no answer in time") from None


def _filled_in(url: str) -> str:
    try:
        return with_variables(url, os.environ)
    except InvalidValueError as invalid:
        raise DeliveryError(invalid.cause) from None


def _post(url: str, suffix: str, body: bytes) -> None:
    from base64 import b64encode
    from http.client import HTTPException
    from urllib import error, parse, request

    headers = {"Content-Type": "application/json", "User-Agent": f"pycron/{__version__}"}
    # No redirect handler: a redirected POST becomes a GET, and would seem to have worked.
    opener = request.OpenerDirector()
    try:
        parts = parse.urlsplit(url)
        login, _, host = parts.netloc.rpartition("@")
        if login:
            headers["Authorization"] = "Basic " + b64encode(parse.unquote_to_bytes(login)).decode()
        path = parts.path.rstrip("/") + suffix if suffix else parts.path
        address = parse.quote(
            parts._replace(netloc=host, path=path).geturl(), safe="%/:=&?~#+!$,;'@()*[]"
        )
        handler = {"http": request.HTTPHandler, "https": request.HTTPSHandler}[parts.scheme]
        opener.add_handler(request.ProxyHandler())
        opener.add_handler(handler())
        with opener.open(request.Request(address, body, headers), timeout=TIMEOUT) as response:
            status = response.status
    except (OSError, HTTPException) as failure:
        cause = failure.reason if isinstance(failure, error.URLError) else failure
        # A certificate error's own text names the host.
        words = getattr(cause, "reason", None) or getattr(cause, "strerror", None)
        raise DeliveryError(
            words or ("no answer in time" if isinstance(cause, TimeoutError) else "a bad answer")
        ) from None
    except (KeyError, ValueError, AttributeError):
        raise DeliveryError("the address is not an http or https URL") from None
    if not 200 <= status < 300:
        raise DeliveryError(f"the receiver answered HTTP {status}")


async def _pipe_to(
    scheduler: Scheduler, what: str, argv: Sequence[str], content: Callable[[], bytes]
) -> None:
    """Through a file, which cannot block however little of it the program reads."""
    try:
        with open(scratch_file(), "w+b", buffering=0) as stdin:
            await in_thread(lambda: stdin.write(content()))
            stdin.seek(0)
            folder = scheduler.config.source.folder
            code = await scheduler.supervisor.children.run(
                argv, 3 * TIMEOUT, stdin=stdin, cwd=folder
            )
    except TimeoutError:
        raise DeliveryError(f"{what} did not end in time") from None
    except OSError as error:
        raise DeliveryError(f"{what} could not start: {error.strerror}") from None
    if code:
        raise DeliveryError(f"{what} ended with status {code}")
