"""Pings, which tell a monitor that a job has run. A stale one would mislead, so none is stored."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from urllib.parse import parse_qsl, urlencode, urlsplit

from pycron_cli.model import notices
from pycron_cli.model.faults import describe_fault
from pycron_cli.model.job import Job
from pycron_cli.model.phrases import phrase
from pycron_cli.model.records import Finish, Notice, Record, Skip, Start, encode_lines
from pycron_cli.runtime.alerts import http
from pycron_cli.runtime.alerts.errors import DeliveryError, filled_in
from pycron_cli.runtime.alerts.transports import in_time
from pycron_cli.runtime.turn import Turn
from pycron_cli.system.tasks import in_background

_MOST_QUEUED = 10
_RETRY_AFTER = (1.0, 4.0, 15.0, 60.0)
_AT_ONCE = 32


def request_for(url: str, record: Record) -> tuple[str, http.Post] | None:
    """As Healthchecks has it, or Uptime Kuma for one of its push URLs."""
    parts = urlsplit(url)
    succeeded = isinstance(record, Skip) or (
        isinstance(record, Finish) and record.outcome == "success"
    )
    if "/api/push/" in parts.path:
        if isinstance(record, Start):
            return None
        query = dict(parse_qsl(parts.query))
        query |= {"status": "up" if succeeded else "down", "msg": phrase(record)}
        if isinstance(record, Finish) and record.duration is not None:
            query["ping"] = str(round(record.duration * 1000))
        return parts._replace(query=urlencode(query)).geturl(), http.Post(None, {})
    code = record.exit_code if isinstance(record, Finish) and record.outcome == "failed" else None
    ending = "start" if isinstance(record, Start) else code or "fail"
    path = parts.path if succeeded else f"{parts.path.rstrip('/')}/{ending}"
    # A run's id has to be a UUID there.
    run_id = f"rid=00000000-0000-4000-8000-{_run_of(record):0>12}"
    parts = parts._replace(path=path, query="&".join(filter(None, (parts.query, run_id))))
    return parts.geturl(), http.Post(encode_lines([record]))


def _run_of(record: Record) -> str | None:
    """If the record begins a run, or ends one."""
    match record:
        case Start(attempt=1) | Finish(will_retry=False) | Skip(reason="condition"):
            return record.run
        case Notice(body=notices.RetryDropped(run=run)):
            return run
    return None


class Pings:
    """Sends each job's pings in order, and tries again for a little over a minute."""

    def __init__(
        self, job_named: Callable[[str], Job | None], note: Callable[[notices.Body], None]
    ) -> None:
        self._job_named, self._note = job_named, note
        self._queues: dict[str, deque[tuple[str, Record]]] = {}
        self._begun: set[str | None] = set()  # runs
        self._room = asyncio.Semaphore(_AT_ONCE)

    @property
    def is_idle(self) -> bool:
        return not self._queues

    def observe(self, turn: Turn) -> None:
        for record in turn.records:
            job = self._job_named(record.job or "")
            if job and job.ping and self._is_wanted(record):
                if job.name not in self._queues:
                    self._queues[job.name] = deque()
                    in_background(self._serve(job.name))
                self._queues[job.name].append((job.ping, record))

    def give_up(self) -> None:
        for name, queue in self._queues.items():
            self._note(notices.PingFailed(name, len(queue), error="the scheduler stopped first"))

    def _is_wanted(self, record: Record) -> bool:
        """A run that is cancelled before its `/start` is nothing to the monitor."""
        run = _run_of(record)
        had_begun = run in self._begun
        (self._begun.add if run and isinstance(record, Start) else self._begun.discard)(run)
        is_dropped = (
            isinstance(record, Finish) and record.outcome == "cancelled" and not record.started
        )
        return bool(run) and (had_begun or not is_dropped)

    async def _serve(self, name: str) -> None:
        queue = self._queues[name]
        while queue:
            if error := await self._send(*queue[0]):
                self._note(notices.PingFailed(name, 1, error=error))
            queue.popleft()
            if (excess := len(queue) - _MOST_QUEUED) > 0:  # the newest say how things stand
                self._queues[name] = queue = deque(list(queue)[excess:])
                self._note(notices.PingFailed(name, excess, error="too many were waiting"))
        del self._queues[name]

    async def _send(self, url: str, record: Record) -> str | None:
        """Try until it works, or give the last error."""
        for wait in (*_RETRY_AFTER, None):
            try:
                if request := request_for(filled_in(url), record):
                    async with self._room:
                        await in_time(partial(http.call, *request))
            except DeliveryError as error:
                if wait is None or error.is_final:
                    return str(error)
                await asyncio.sleep(min(max(wait, error.retry_after), _RETRY_AFTER[-1]))
            except Exception as error:  # a fault of ours, which trying again would not cure
                return describe_fault(error)
            else:
                break
        return None
