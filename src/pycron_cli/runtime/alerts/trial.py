"""A test alert, which goes straight to each notifier and is tried once."""

import asyncio
import signal
import time
from collections.abc import Iterable

from pycron_cli.model import notices
from pycron_cli.model.alerts import Alert, Letter, Origin, line_of
from pycron_cli.model.config import Config, Notifier
from pycron_cli.model.control import Tried
from pycron_cli.model.records import notice
from pycron_cli.runtime.alerts.errors import DeliveryError
from pycron_cli.runtime.alerts.message import Message
from pycron_cli.runtime.alerts.transports import Transports
from pycron_cli.runtime.identity import new_id
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.reaper import Reaper


async def try_notifiers(
    notifiers: Iterable[Notifier], transports: Transports, origin: Origin
) -> list[Tried]:
    async def try_one(notifier: Notifier) -> Tried:
        now, name = time.time(), notifier.name
        alert = Alert(new_id(), "test", line_of(notice(now, notices.AlertTest())), (name,))
        message = Message(Letter(alert.id, name, (alert,), 1, now), origin)
        try:
            return Tried(name, True, await transports.send(notifier, lambda: message))
        except DeliveryError as error:
            return Tried(name, False, str(error))

    return await asyncio.gather(*map(try_one, notifiers))


def try_locally(config: Config, names: Iterable[str], origin: Origin) -> list[Tried]:
    """With no scheduler."""

    async def run() -> list[Tried]:
        reaper = Reaper()
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, reaper.reap)
        transports = Transports(Helpers(reaper), config.folder)
        return await try_notifiers((config.notifiers[name] for name in names), transports, origin)

    return asyncio.run(run())
