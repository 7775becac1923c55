"""Ending whole jobs: TERM, then KILL, to the process group and to descendants that left it."""

import asyncio
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from pycron_cli.model.state import Attempt
from pycron_cli.runtime.system.portable import Process, System
from pycron_cli.runtime.tasks import in_background, in_thread

_LOOK_EVERY = 0.2
_SLOWEST_SCAN = 2.0
_UNKILLABLE_AFTER = 2.0


class _Target:
    def __init__(self, attempt: Attempt, gone: Callable[[], None]) -> None:
        self.group = attempt.pid
        self.tag = f"{attempt.run.id}.{attempt.run.attempt}"
        self.grace = attempt.kill_after
        self.gone = gone
        self.kill_at: float | None = None
        self.known: set[tuple[int, float]] = set()  # orphaning must not hide them later


class _Family:
    """One scan of the machine's processes, indexed to serve every job that is being ended."""

    def __init__(self, processes: list[Process]) -> None:
        self._by: defaultdict[tuple[str, object], list[Process]] = defaultdict(list)
        for each in processes:
            if each.pid != os.getpid():
                for key in (("parent", each.parent), ("group", each.group), ("tag", each.attempt)):
                    self._by[key].append(each)
                self._by["self", (each.pid, each.born)].append(each)

    def of(self, target: _Target) -> set[Process]:
        queue = [*self._by["group", target.group], *self._by["tag", target.tag]]
        queue += [each for identity in target.known for each in self._by["self", identity]]
        members: set[Process] = set()
        while queue:
            if (member := queue.pop()) not in members:
                members.add(member)
                queue += self._by["parent", member.pid]
        return members


class Ender:
    def __init__(self, system: System) -> None:
        self._system = system
        self._targets: list[_Target] = []
        self._stirred = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def end(self, attempt: Attempt, gone: Callable[[], None]) -> None:
        """Call back once nothing of the job is left, or nothing more can be done about it."""
        self._targets.append(_Target(attempt, gone))
        self.look_again()
        if not self._task or self._task.done():
            self._task = in_background(self._run())

    def look_again(self) -> None:
        self._stirred.set()

    async def _run(self) -> None:
        while self._targets:
            self._stirred.clear()
            targets, family = list(self._targets), await self._scan()
            for target in targets:
                if self._pursue(target, family):
                    self._targets.remove(target)
                    target.gone()
            now = time.monotonic()
            kills = [t.kill_at - now for t in self._targets if t.kill_at and t.kill_at > now]
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), min([_LOOK_EVERY, *kills]))

    async def _scan(self) -> _Family | None:
        try:
            scan = in_thread(lambda: _Family(self._system.processes()))
            return await asyncio.wait_for(scan, _SLOWEST_SCAN)
        except (OSError, RuntimeError):  # too slow, or out of descriptors or threads
            return None

    def _pursue(self, target: _Target, family: _Family | None) -> bool:
        members = family.of(target) if family else set()
        if family and not members:
            return True
        target.known |= {(member.pid, member.born) for member in members}
        now = time.monotonic()
        if target.kill_at is None:
            target.kill_at = now + target.grace
            _send(target, members, signal.SIGTERM)
            _send(target, members, signal.SIGCONT)
        elif now >= target.kill_at:
            _send(target, members, signal.SIGKILL)
            return now > target.kill_at + _UNKILLABLE_AFTER
        return False


def _send(target: _Target, members: set[Process], number: int) -> None:
    escaped = [member.pid for member in members if member.group != target.group]
    for pid in (-target.group, *escaped):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
