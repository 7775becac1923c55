"""Metrics and health: counted as records go by, and served when `settings.metrics` is set."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from pycron_cli.engine.effects import Alert
from pycron_cli.model.records import Record
from pycron_cli.runtime.scheduler import Scheduler

if TYPE_CHECKING:
    from pycron_cli.runtime.alerts.endpoint import Endpoint
    from pycron_cli.runtime.alerts.metrics import Metrics

_STALLED_AFTER = 12.0  # a heartbeat turns the loop every 5 s


class Monitor:
    def __init__(self, scheduler: Scheduler, troubles: Callable[[], list[str]]) -> None:
        self._scheduler = scheduler
        self._troubles = troubles
        self._address: tuple[str, int] | None = None
        self._endpoint: Endpoint | None = None
        self._metrics: Metrics | None = None

    def serve(self) -> None:
        """Listen where the settings now say. The HTTP modules are loaded only if they say so."""
        self._address = address = self._scheduler.config.settings.metrics
        if self._endpoint:
            self._endpoint.stop()
            self._endpoint = None
        if address:
            from pycron_cli.runtime.alerts.endpoint import Endpoint
            from pycron_cli.runtime.alerts.metrics import Metrics

            self._metrics = metrics = self._metrics or Metrics(self._scheduler.engine)
            try:
                self._endpoint = Endpoint(
                    address, lambda: metrics.render(not self.problems()), self.problems
                )
            except (OSError, UnicodeError) as error:
                cause = getattr(error, "strerror", None) or "not a host name"
                raise OSError(
                    f"cannot serve metrics on {address[0]}:{address[1]}: {cause}"
                ) from None

    def observe(self, records: list[Record], _alerts: list[Alert]) -> None:
        if self._scheduler.config.settings.metrics != self._address:
            try:
                self.serve()
            except OSError as error:
                self._scheduler.note("metrics_failed", error=str(error))
        if self._metrics:
            self._metrics.count(records)

    def problems(self) -> list[str]:
        silence = time.monotonic() - self._scheduler.last_turn
        stalled = [f"the scheduler's loop has not turned for {silence:.0f}s"]
        return (stalled if silence > _STALLED_AFTER else []) + self._troubles()
