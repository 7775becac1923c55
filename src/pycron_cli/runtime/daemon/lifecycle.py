"""Deciding when the scheduler's process ends, and whether another takes its place."""

import asyncio
import math
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from pycron_cli.model import control, events, notices
from pycron_cli.model.config import Source
from pycron_cli.model.exits import STOPPED
from pycron_cli.runtime.attempts.tracker import Attempts
from pycron_cli.runtime.daemon.launch import Plan
from pycron_cli.runtime.daemon.systemd import SERVICE_SHUTDOWN, STOP_MARGIN, Systemd
from pycron_cli.runtime.driver import Driver
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.programs import own_program
from pycron_cli.system.signals import has_terminal

_DOUBLE_SIGNAL = 0.05
_SLOWEST_PROBE = 60.0


class Successor(NamedTuple):
    """The scheduler that a restart brings."""

    python: str
    environment: dict[str, str]
    source: Source


class Lifecycle:
    """Handles stops and restarts, whether asked for by request or by signal."""

    def __init__(
        self,
        plan: Plan,
        driver: Driver,
        attempts: Attempts,
        helpers: Helpers,
        systemd: Systemd,
        cancel_revival: Callable[[], None],
    ) -> None:
        self.is_stopping = False
        self.shutdown_timeout: float | None = None
        self.successor: Successor | None = None
        self.may_exit = asyncio.Event()
        self._plan, self._driver, self._attempts = plan, driver, attempts
        self._helpers, self._systemd, self._cancel_revival = helpers, systemd, cancel_revival
        self._had_terminal = has_terminal() and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
        self._signalled = -math.inf

    @property
    def has_lost_terminal(self) -> bool:
        return self._had_terminal and not has_terminal()

    def stop(self, now: bool) -> dict[str, str]:
        """Returns the job of each run that it waits for, or ends."""
        running = self._attempts.running()
        if not self.is_stopping or self.successor:
            self.successor = None
            self.start_nothing_new()
            self._cancel_revival()
            limit = "" if self.shutdown_timeout is None else _extension(self.shutdown_timeout)
            self._systemd.notify(f"STOPPING=1{limit}")
            self._driver.note(notices.Stopping(sorted(set(running.values()))))
            if self.shutdown_timeout is not None:
                asyncio.get_running_loop().call_later(self.shutdown_timeout, self.stop, True)
        for run_id in running if now else ():
            self._attempts.end(run_id, STOPPED)
        self._driver.request_turn()
        return running

    def on_stop_signal(self) -> None:
        # Wrappers such as timeout(1) deliver one signal twice: to us, and to our group.
        if time.monotonic() - self._signalled > _DOUBLE_SIGNAL:
            self._signalled = time.monotonic()
            self.stop(now=self.is_stopping and not self.successor)
            if self.shutdown_timeout is None and self._systemd.is_present:  # a reboot waits for us
                asyncio.get_running_loop().call_later(SERVICE_SHUTDOWN, self.stop, True)

    async def restart(self, request: control.Restart) -> str | None:
        """Returns the reason, if it is refused. The command has checked the jobfile."""
        if self._plan.once:
            return "the scheduler is running once, and will stop by itself"
        environment = request.environment
        if environment is None or not self._plan.is_daemon:
            environment = os.environ | self._systemd.variables
        successor = Successor(
            request.python or sys.executable, environment, request.source or self._plan.source
        )
        if not await self._can_start(successor):
            return "the installed pycron does not start, so this scheduler goes on"
        if self.is_stopping:
            return "the scheduler is stopping"
        self.successor = successor
        self.start_nothing_new()
        self.may_exit.set()
        return None

    def start_nothing_new(self) -> None:
        self.is_stopping = True
        self._driver.submit(events.SchedulerStopping())
        self._attempts.gates.stop_preparing()

    async def _can_start(self, successor: Successor) -> bool:
        argv = own_program("runtime", python=successor.python)
        try:
            return await self._helpers.run(argv, _SLOWEST_PROBE, env=successor.environment) == 0
        except OSError:
            return False


def _extension(shutdown_timeout: float) -> str:
    """So that the unit need not be written again when the jobfile's limit changes."""
    return f"\nEXTEND_TIMEOUT_USEC={round((shutdown_timeout + STOP_MARGIN) * 1e6)}"
