"""Alerts and pings, queued for each receiver so that they keep their order and none waits long."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from pycron_cli.engine.effects import Alert
from pycron_cli.model.records import Finish, Notice, Record, Start
from pycron_cli.runtime.alerts import transports
from pycron_cli.runtime.alerts.message import Message
from pycron_cli.runtime.scheduler import Scheduler
from pycron_cli.runtime.tasks import in_background

Send = Callable[[], Awaitable[None]]
Receiver = tuple[str, str]  # ("notifier", its name) or ("ping", the job's)

_MOST_QUEUED = {"notifier": 1000, "ping": 10}
_RETRY_AFTER = (1.0, 4.0, 15.0, 60.0)
_PINGS_AT_ONCE = 32
_SCHEDULER_ALERTS = ("reload_failed", "disk_trouble", "state_set_aside")


class Delivery:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._queues: dict[Receiver, deque[Send]] = {}
        self._dropped: dict[Receiver, int] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._pings = asyncio.Semaphore(_PINGS_AT_ONCE)

    def observe(self, records: list[Record], alerts: list[Alert]) -> None:
        for alert in alerts:
            self._notify(alert.job.notify, alert.kind, alert.record)
        for record in records:
            if isinstance(record, Start | Finish):
                self._ping(record)
            elif isinstance(record, Notice) and record.what in _SCHEDULER_ALERTS:
                self._notify(self._scheduler.config.settings.notify, record.what, record)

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
        scheduler = self._scheduler
        message = Message(kind, record, scheduler.engine.context.node)
        for name in names:
            if notifier := scheduler.config.notifiers.get(name):
                self._enqueue(
                    ("notifier", name), partial(transports.send, scheduler, notifier, message)
                )

    def _ping(self, record: Start | Finish) -> None:
        entry = self._scheduler.engine.entries.get(record.job)
        if not (entry and (url := entry.job.ping)):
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
        what, key = ("alert_failed", "notifier") if kind == "notifier" else ("ping_failed", "job")
        self._scheduler.note(what, **{key: name}, count=count, error=error)


async def _persist(send: Send) -> str | None:
    """Try until it works, or give the last error."""
    for wait in (*_RETRY_AFTER, None):
        try:
            await send()
        except (transports.DeliveryError, RuntimeError) as error:  # the latter: out of threads
            if wait is None:
                return str(error)
            await asyncio.sleep(wait)
        else:
            break
    return None
