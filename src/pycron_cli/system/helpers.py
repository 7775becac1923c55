"""Short-lived programs that the scheduler runs for itself, such as a notifier's command."""

import asyncio
import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pycron_cli.system.programs import spawn
from pycron_cli.system.reaper import Reaped, Reaper
from pycron_cli.system.tasks import in_thread


class Helpers:
    """Runs programs to their end, off the loop."""

    def __init__(self, reaper: Reaper) -> None:
        self._reaper = reaper

    async def run(self, argv: Sequence[str], timeout: float, **options: Any) -> int:
        """Gives the exit code, or kills the program and raises TimeoutError."""
        exited: asyncio.Future[Reaped] = asyncio.get_running_loop().create_future()
        began = time.monotonic()
        async with asyncio.timeout(timeout):
            pid = await in_thread(lambda: spawn(argv, **options))
            self._reaper.watch(pid, began, exited.set_result)
            try:
                return os.waitstatus_to_exitcode((await asyncio.shield(exited)).status or 0)
            finally:
                if not exited.done():
                    with suppress(OSError):
                        os.killpg(pid, signal.SIGKILL)
