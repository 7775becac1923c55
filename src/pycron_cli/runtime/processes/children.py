"""The one reaper. As PID 1 it also reaps orphans, which are children that nobody asked about."""

import asyncio
import os
import resource
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from pycron_cli.runtime.tasks import in_thread

# The wait status and the CPU time used, where each is known.
Ended = Callable[[int | None, float | None], None]


class Children:
    def __init__(self) -> None:
        self._watchers: dict[int, Ended] = {}
        self._expected = 0
        self._early: dict[int, tuple[int, resource.struct_rusage]] = {}

    def expect(self) -> None:
        """Another thread is spawning, and its child may end before `claim` names it."""
        self._expected += 1

    def claim(self, pid: int | None, ended: Ended) -> None:
        """Answers one `expect`. None says that there was no child after all."""
        self._expected -= 1
        if pid in self._early:
            _report(ended, *self._early.pop(pid))
        elif pid:
            self._watchers[pid] = ended
        if not self._expected:
            self._early.clear()

    def watch(self, pid: int, ended: Ended) -> None:
        self._watchers[pid] = ended

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (found := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = found
                if ended := self._watchers.pop(pid, None):
                    _report(ended, status, usage)
                elif self._expected:
                    self._early[pid] = (status, usage)

    async def run(self, argv: Sequence[str], timeout: float, **options: Any) -> int:
        """Run a helper program to its end and give its exit code, or kill it at the timeout."""
        exited: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)

        def spawn() -> int:
            child = subprocess.Popen(argv, start_new_session=True, **(streams | options))
            child.returncode = 0
            return child.pid

        pid = None
        self.expect()
        try:
            pid = await in_thread(spawn)
        finally:
            self.claim(pid, lambda status, _: exited.set_result(status))
        try:
            async with asyncio.timeout(timeout):
                status = await asyncio.shield(exited)
            return os.waitstatus_to_exitcode(status or 0)
        finally:
            if not exited.done():
                with suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)


def _report(ended: Ended, status: int, usage: resource.struct_rusage) -> None:
    ended(status, usage.ru_utime + usage.ru_stime)
