"""Alerts and pings, queued for each receiver so that they keep their order and none waits long."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from importlib import import_module

from pycron_cli.model import notices
from pycron_cli.model.config import Config
from pycron_cli.model.faults import describe_fault
from pycron_cli.model.job import Job
from pycron_cli.model.records import Finish, Notice, Record, Start
from pycron_cli.runtime.alerts import transports
from pycron_cli.runtime.alerts.message import Message
from pycron_cli.runtime.driver import Driver
from pycron_cli.runtime.turn import Turn
from pycron_cli.store.history import History
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.tasks import in_background

Send = Callable[[], Awaitable[None]]
Receiver = tuple[str, str]  # ("notifier", its name) or ("ping", the job's)

_MOST_QUEUED = {"notifier": 1000, "ping": 10}
_RETRY_AFTER = (1.0, 4.0, 15.0, 60.0)
_PINGS_AT_ONCE = 32


class Delivery:
    """Sends alerts and pings, and tries again when that fails."""

    def __init__(
        self,
        config: Config,
        node: str,
        job_named: Callable[[str], Job | None],
        history: History,
        helpers: Helpers,
        driver: Driver,
    ) -> None:
        self._config, self._node, self._job_named = config, node, job_named
        self._history, self._helpers, self._driver = history, helpers, driver
        self._queues: dict[Receiver, deque[Send]] = {}
        self._dropped: dict[Receiver, int] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._pings = asyncio.Semaphore(_PINGS_AT_ONCE)

    def configure(self, config: Config, has_pings: bool) -> None:
        self._config = config
        if has_pings or any(each.kind == "webhook" for each in config.notifiers.values()):
            import_module("urllib3")  # now, as an upgrade may be replacing it when it is needed

    def observe(self, turn: Turn) -> None:
        for alert in turn.alerts:
            self._notify(alert.job.notify, alert.kind, alert.record)
        for record in turn.records:
            if isinstance(record, Start | Finish):
                self._ping(record)
            elif isinstance(record, Notice) and isinstance(record.body, notices.ALERTING):
                self._notify(self._config.settings.notify, record.what, record)

    async def flush(self, patience: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=patience)
        for receiver, queue in self._queues.items():
            self._report(
                receiver, "the scheduler stopped first", len(queue) + self._dropped.pop(receiver, 0)
            )
        for task in self._tasks:
            task.cancel()

    def _notify(self, names: Iterable[str], kind: str, record: Record) -> None:
        message, folder = Message(kind, record, self._node), self._config.folder
        for name in names:
            if notifier := self._config.notifiers.get(name):
                whole = partial(message.with_output, self._history, notifier.output)
                send = partial(transports.send, notifier, whole, self._helpers, folder)
                self._enqueue(("notifier", name), send)

    def _ping(self, record: Start | Finish) -> None:
        job = self._job_named(record.job)
        if not (job and (url := job.ping)):
            return
        if isinstance(record, Start):
            suffix = "/start" if record.attempt == 1 else None
        elif record.will_retry or record.outcome == "cancelled":
            suffix = None
        else:
            suffix = "" if record.outcome == "success" else "/fail"

        async def send(suffix: str) -> None:
            async with self._pings:
                await transports.call(url, suffix, Message("ping", record, record.node).as_json)

        if suffix is not None:
            self._enqueue(("ping", record.job), partial(send, suffix))

    def _enqueue(self, receiver: Receiver, send: Send) -> None:
        if receiver not in self._queues:
            self._queues[receiver] = deque()
            task = in_background(self._serve(receiver))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        queue = self._queues[receiver]
        queue.append(send)
        if len(queue) > _MOST_QUEUED[receiver[0]]:
            del queue[1]  # the oldest that is not being sent: the newest says how things stand
            self._dropped[receiver] = self._dropped.get(receiver, 0) + 1

    async def _serve(self, receiver: Receiver) -> None:
        queue = self._queues[receiver]
        while queue:
            if error := await _persist(queue[0]):
                self._report(receiver, error, 1)
            queue.popleft()
            if dropped := self._dropped.pop(receiver, 0):
                self._report(receiver, "too many were waiting", dropped)
        del self._queues[receiver]

    def _report(self, receiver: Receiver, error: str, count: int) -> None:
        kind, name = receiver
        failed = notices.AlertFailed if kind == "notifier" else notices.PingFailed
        self._driver.note(failed(name, count, error=error))


async def _persist(send: Send) -> str | None:
    """Try until it works, or give the last error."""
    for wait in (*_RETRY_AFTER, None):
        try:
            await send()
        except transports.DeliveryError as error:
            if wait is None:
                return str(error)
            await asyncio.sleep(wait)
        except Exception as error:  # a fault of ours, which trying again would not cure
            return describe_fault(error)
        else:
            break
    return None
