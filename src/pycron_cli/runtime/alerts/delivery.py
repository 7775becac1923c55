"""Emptying the outbox: one task for each notifier, so that each keeps its order and none waits."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from pycron_cli.model import events
from pycron_cli.model.alerts import Letter, Origin
from pycron_cli.model.faults import describe_fault
from pycron_cli.runtime.alerts.errors import DeliveryError
from pycron_cli.runtime.alerts.message import Message
from pycron_cli.runtime.alerts.outbox import Outbox
from pycron_cli.runtime.alerts.transports import Transports, is_for_people
from pycron_cli.runtime.driver import Driver
from pycron_cli.runtime.turn import Turn
from pycron_cli.store.history import History
from pycron_cli.system.tasks import in_background

_BETWEEN_MESSAGES = 1.0  # as chat services ask, and a burst then gathers into a digest
_LATE = 60.0
_SHORT_WAIT = 4.0


class Delivery:
    """Sends each notifier's letters, and tells the outbox how that went."""

    def __init__(
        self,
        outbox: Outbox,
        transports: Transports,
        origin: Origin,
        history: History,
        driver: Driver,
        flush: Callable[[], Awaitable[None]],
    ) -> None:
        self._outbox, self._transports, self._origin = outbox, transports, origin
        self._history, self._driver, self._flush = history, driver, flush
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._resting: set[str] = set()  # those whose next try is not soon

    @property
    def is_idle(self) -> bool:
        """Whether a stop has nothing to wait for. The rest is left to the next scheduler."""
        return self._resting.issuperset(self._outbox.waiting())

    def observe(self, _turn: Turn) -> None:
        for name in self._outbox.waiting():
            if name not in self._tasks or self._tasks[name].done():
                self._tasks[name] = in_background(self._serve(name))

    def try_again_now(self) -> None:
        """A reload may have mended a notifier."""
        for name in self._resting:
            self._tasks.pop(name).cancel()
        self._resting.clear()

    async def _serve(self, name: str) -> None:
        while name in self._outbox.waiting():
            wait = await self._send_next(name)
            self._driver.request_turn()
            if wait > _SHORT_WAIT:
                self._resting.add(name)
            await asyncio.sleep(wait)
            self._resting.discard(name)

    async def _send_next(self, name: str) -> float:
        """Returns how long to wait before the next."""
        notifier = self._outbox.config.notifiers.get(name)
        for_people = notifier is not None and is_for_people(notifier)
        letter = self._outbox.next_letter(name, for_people)
        self._driver.turn()
        await self._flush()  # so that a repeat after any crash has the same id
        try:
            if not notifier:
                raise DeliveryError("the jobfile no longer has it", is_final=True)
            message = Message(letter, self._origin)
            await self._transports.send(
                notifier, partial(message.with_output, self._history, notifier.output)
            )
        except DeliveryError as error:
            return self._outbox.failed(name, error, time.time())
        except Exception as error:  # a fault of ours, which trying again would not cure
            return self._outbox.failed(
                name, DeliveryError(describe_fault(error), True), time.time()
            )
        self._outbox.delivered(name)
        self._report_late_failures(letter)
        return _BETWEEN_MESSAGES if for_people and message.kind != "output" else 0.0

    def _report_late_failures(self, letter: Letter) -> None:
        if time.time() - letter.written > _LATE or letter.count > 1:
            failing = {alert.record.job for alert in letter.alerts if alert.kind == "failure"}
            for job in sorted(filter(None, failing)):
                self._driver.submit(events.FailureTold(job))
