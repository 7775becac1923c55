"""One try at one delivery, by whichever way its notifier has."""

import asyncio
import os
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module

import msgspec

from pycron_cli.model.config import Notifier, WebhookFormat
from pycron_cli.runtime.alerts import http, webhooks
from pycron_cli.runtime.alerts.errors import TIMEOUT, DeliveryError, filled_in
from pycron_cli.runtime.alerts.message import Message
from pycron_cli.system.files import scratch_file
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.programs import find_sendmail, own_program
from pycron_cli.system.tasks import in_thread


def preload(notifiers: Iterable[Notifier]) -> None:
    """Now, as an upgrade may be replacing these modules when they are needed."""
    for kind in {notifier.kind for notifier in notifiers} & {"webhook", "mail"}:
        import_module("urllib3" if kind == "webhook" else f"{__package__}.mail")


def is_for_people(notifier: Notifier) -> bool:
    """A program can take a burst of alerts one by one."""
    if notifier.kind == "webhook":
        return _format(notifier, os.path.expandvars(str(notifier.target))) != "json"
    return notifier.kind != "command"


class Transports:
    """Sends messages. Programs run in the jobfile's folder."""

    def __init__(self, helpers: Helpers, folder: str) -> None:
        self.folder = folder
        self._helpers = helpers

    async def send(self, notifier: Notifier, message: Callable[[], Message]) -> str:
        """Returns the answer. `message` reads the job's output, so it is called in a thread."""
        target = notifier.target
        match notifier.kind:
            case "webhook":
                url = filled_in(str(target))
                form = _format(notifier, url)
                return await in_time(lambda: http.call(url, webhooks.post_for(form, message())))
            case "command":
                argv = ("/bin/sh", "-c", target) if isinstance(target, str) else target
                return await self._pipe("the command", argv, lambda: message().as_json() + b"\n")
            case "mail":
                return await self._mail(notifier, message)
            case "apprise":
                url, program = filled_in(str(target)), own_program("runtime.alerts.apprise")
                return await self._pipe("apprise", program, lambda: _for_apprise(url, message()))

    async def _mail(self, notifier: Notifier, message: Callable[[], Message]) -> str:
        from pycron_cli.runtime.alerts import mail

        if notifier.smtp:
            url = filled_in(notifier.smtp)
            return await in_time(lambda: mail.send_by_smtp(url, notifier, message()), 3 * TIMEOUT)
        if not (sendmail := find_sendmail()):
            raise DeliveryError("there is no sendmail program")
        sender = ("-f", mail.envelope_sender(notifier)) if notifier.sender else ()
        argv = (sendmail, "-i", *sender, "--", *notifier.target)
        return await self._pipe("sendmail", argv, lambda: bytes(mail.compose(notifier, message())))

    async def _pipe(self, what: str, argv: Sequence[str], content: Callable[[], bytes]) -> str:
        """Through a file, which cannot block however little of it the program reads."""
        try:
            with open(scratch_file(), "w+b", buffering=0) as stdin:
                await in_thread(lambda: stdin.write(content()))
                stdin.seek(0)
                code = await self._helpers.run(argv, 3 * TIMEOUT, stdin=stdin, cwd=self.folder)
        except TimeoutError:
            raise DeliveryError(f"{what} did not end in time") from None
        except OSError as error:
            raise DeliveryError(f"{what} could not start: {error.strerror}") from None
        answer = f"{what} ended with status {code}"
        if code:
            raise DeliveryError(answer)
        return answer


async def in_time(work: Callable[[], str], patience: float = TIMEOUT + 1) -> str:
    """A receiver that trickles its answer would never trip the socket's own timeout."""
    try:
        return await asyncio.wait_for(in_thread(work), patience)
    except TimeoutError:
        raise DeliveryError("no answer in time") from None
    except OSError as error:
        raise DeliveryError(error.strerror or "a bad answer") from None


def _format(notifier: Notifier, url: str) -> WebhookFormat:
    return notifier.format or webhooks.format_of(url)


def _for_apprise(url: str, message: Message) -> bytes:
    is_good = message.kind in ("success", "recovery")
    tone = "failure" if message.is_bad_news else "success" if is_good else "info"
    return msgspec.json.encode([url, tone, message.summary, webhooks.inert(message.as_text())])
