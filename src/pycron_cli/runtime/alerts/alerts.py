"""The scheduler's alerts and pings as one part, which the service starts and stops."""

from collections.abc import Awaitable, Callable, Iterable
from importlib import import_module

from pycron_cli.model.alerts import Origin
from pycron_cli.model.config import Config
from pycron_cli.model.control import Tried
from pycron_cli.model.job import Job
from pycron_cli.runtime.alerts.delivery import Delivery
from pycron_cli.runtime.alerts.outbox import Outbox
from pycron_cli.runtime.alerts.pings import Pings
from pycron_cli.runtime.alerts.transports import Transports, preload
from pycron_cli.runtime.alerts.trial import try_notifiers
from pycron_cli.runtime.driver import Driver
from pycron_cli.store.history import History
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.tasks import wait_until


class Alerts:
    """Joins the outbox to its transports."""

    def __init__(
        self,
        outbox: Outbox,
        origin: Origin,
        job_named: Callable[[str], Job | None],
        history: History,
        helpers: Helpers,
        driver: Driver,
        flush: Callable[[], Awaitable[None]],
    ) -> None:
        self._outbox, self._origin, self._driver = outbox, origin, driver
        self._transports = Transports(helpers, outbox.config.folder)
        self._delivery = Delivery(outbox, self._transports, origin, history, driver, flush)
        self._pings = Pings(job_named, driver.note)
        self._has_pings = False

    def start(self) -> None:
        self._driver.observe("alerts", self._delivery.observe)
        self._driver.observe(
            "pings", lambda turn: self._pings.observe(turn) if self._has_pings else None
        )

    def configure(self, config: Config, has_pings: bool) -> None:
        if config.notifiers != self._outbox.config.notifiers:
            self._delivery.try_again_now()
        self._outbox.config, self._transports.folder = config, config.folder
        self._has_pings |= has_pings
        preload(config.notifiers.values())
        if has_pings:
            import_module("urllib3")

    async def try_out(self, names: Iterable[str]) -> list[Tried]:
        notifiers = filter(None, map(self._outbox.config.notifiers.get, names))
        return await try_notifiers(notifiers, self._transports, self._origin)

    async def finish(self, patience: float) -> None:
        await wait_until(lambda: self._delivery.is_idle and self._pings.is_idle, patience)
        self._pings.give_up()
