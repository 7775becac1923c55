"""Metrics and health: counted as records go by, and served when `settings.metrics` is set."""

import asyncio
import time
from collections.abc import Callable
from http import HTTPStatus

from pycron_cli.engine import EngineView
from pycron_cli.model import notices
from pycron_cli.model.alerts import Backlog
from pycron_cli.model.faults import describe_fault
from pycron_cli.model.phrases import backlog_phrase
from pycron_cli.runtime.driver import Driver
from pycron_cli.runtime.metrics.endpoint import Endpoint, Page
from pycron_cli.runtime.metrics.exposition import CONTENT_TYPE, Metrics
from pycron_cli.runtime.turn import Turn
from pycron_cli.system.tasks import in_thread

Address = tuple[str, int]

_STALLED_AFTER = 12.0  # a heartbeat turns the loop every 5 s


class Monitor:
    """Serves `/metrics` and `/healthz` wherever the jobfile says."""

    def __init__(
        self,
        jobs: EngineView,
        driver: Driver,
        troubles: Callable[[], list[str]],
        undelivered: Callable[[], list[Backlog]],
    ) -> None:
        self._jobs, self._driver, self._troubles = jobs, driver, troubles
        self._undelivered = undelivered
        self._loop = asyncio.get_running_loop()
        self._address: Address | None = None
        self._endpoint: Endpoint | None = None
        self._metrics: Metrics | None = None
        self._rendering: asyncio.Future[bytes] | None = None

    def serve(self, address: Address | None) -> None:
        if self._endpoint:
            self._endpoint.stop()
        self._address, self._endpoint, self._rendering = address, None, None
        if address:
            self._metrics = self._metrics or Metrics(
                self._jobs, lambda: not self._problems(), self._undelivered
            )
            try:
                self._endpoint = Endpoint(address, self._get)
            except (OSError, UnicodeError) as error:
                cause = getattr(error, "strerror", None) or "not a host name"
                raise OSError(
                    f"cannot serve metrics on {address[0]}:{address[1]}: {cause}"
                ) from None

    def move(self, address: Address | None) -> None:
        """After a reload, a port that is taken must not stop the jobs."""
        try:
            if address != self._address:
                self.serve(address)
        except OSError as error:
            self._driver.note(notices.MetricsFailed(error=str(error)))

    def observe(self, turn: Turn) -> None:
        if self._metrics:
            self._metrics.count(turn.records)

    def _problems(self) -> list[str]:
        silence = time.monotonic() - self._driver.last_turn
        stalled = [f"the scheduler's loop has not turned for {silence:.0f}s"]
        return (stalled if silence > _STALLED_AFTER else []) + self._troubles()

    async def _get(self, path: str) -> Page:
        """This runs on the endpoint's loop. Scrapes that come together share one rendering."""
        if path == "/healthz":
            problems = self._problems()
            status = HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK
            # These do not fail it, as restarting the scheduler would not bring a receiver back.
            backlogs = [backlog_phrase(each, time.time()) for each in self._undelivered()]
            return Page(status, "\n".join([*(problems or ["ok"]), *backlogs, ""]).encode())
        if path != "/metrics" or not self._metrics:
            return Page(HTTPStatus.NOT_FOUND, b"try /metrics or /healthz\n")
        if not self._rendering or self._rendering.done():
            self._rendering = in_thread(self._metrics.render)
        try:
            return Page(HTTPStatus.OK, await self._rendering, CONTENT_TYPE)
        except Exception as error:
            fault = describe_fault(error)
            self._loop.call_soon_threadsafe(self._driver.note_fault, "metrics", fault)
            return Page(HTTPStatus.INTERNAL_SERVER_ERROR, f"{fault}\n".encode())
