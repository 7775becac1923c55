"""How the scheduler is, for `status`, `/healthz` and requests that it may have to refuse."""

import os
import time
from collections.abc import Callable
from typing import Protocol

from pycron_cli import __version__
from pycron_cli.engine import EngineView
from pycron_cli.model.alerts import Backlog
from pycron_cli.model.control import ClusterView, SchedulerView
from pycron_cli.model.phrases import clock_behind_phrase
from pycron_cli.runtime.attempts.tracker import Attempts
from pycron_cli.runtime.daemon.launch import Plan
from pycron_cli.runtime.daemon.lifecycle import Lifecycle
from pycron_cli.runtime.disk.monitor import DiskMonitor
from pycron_cli.runtime.reload.reloader import Reloader


class Membership(Protocol):
    """This node in a cluster."""

    trouble: str | None

    def view(self) -> ClusterView: ...


class Status:
    """Gathers what the parts know about themselves."""

    def __init__(
        self,
        plan: Plan,
        node: str,
        jobs: EngineView,
        attempts: Attempts,
        reloader: Reloader,
        lifecycle: Lifecycle,
        disk: DiskMonitor,
        try_commit: Callable[[], str | None],
        undelivered: Callable[[], list[Backlog]],
    ) -> None:
        self.cluster: Membership | None = None
        self._plan, self._node, self._jobs, self._attempts = plan, node, jobs, attempts
        self._reloader, self._lifecycle, self._disk = reloader, lifecycle, disk
        self._try_commit, self._undelivered = try_commit, undelivered
        self._since = time.time()

    def troubles(self) -> list[str]:
        """Those that keep jobs from running or from being recorded. Any thread may ask."""
        now = time.time()
        waiting = self._jobs.waiting_for_clock(now)
        clock = clock_behind_phrase(max(waiting) - now, len(waiting)) if waiting else None
        cluster = self.cluster.trouble if self.cluster else None
        return list(filter(None, (self._disk.trouble, cluster, clock)))

    def unhealthy(self) -> list[str]:
        """Why `/healthz` fails, if it does."""
        return ["the scheduler is stopping"] * self._lifecycle.is_stopping + self.troubles()

    def obstacle(self, jobs: list[str]) -> str | None:
        """Why a change to those jobs could not be committed now."""
        if self.cluster and any(map(self._jobs.is_shared, jobs)):
            return self.cluster.trouble
        trouble = self._try_commit()
        return trouble and f"nothing was done, as it could not be stored: {trouble}"

    async def describe(self) -> SchedulerView:
        return SchedulerView(
            pid=os.getpid(),
            version=__version__,
            node=self._node,
            since=self._since,
            daemon=self._plan.is_daemon,
            source=self._plan.source,
            file_changed=await self._reloader.file_changed(),
            jobs=len(self._jobs),
            running=len(self._attempts.running()),
            stopping=self._lifecycle.is_stopping,
            troubles=tuple(filter(None, (*self.troubles(), self._reloader.trouble))),
            cluster=self.cluster.view() if self.cluster else None,
            undelivered=tuple(self._undelivered()),
        )
