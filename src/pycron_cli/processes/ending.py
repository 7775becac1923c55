"""Ending whole jobs: TERM, then KILL, to the process group and to descendants that left it."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pycron_cli.processes.family import Families
from pycron_cli.processes.protocol import Kept
from pycron_cli.processes.workers import Workers
from pycron_cli.system.loop import Loop, Timer
from pycron_cli.system.process_table import Process, ProcessTable

_LOOK_EVERY = 0.2
_SLOWEST_SCAN = 2.0
_UNKILLABLE_AFTER = 2.0


class _Target:
    """A job that is being ended."""

    def __init__(self, attempt: Kept, gone: Callable[[], None]) -> None:
        self.attempt = attempt
        self.group = attempt.child.pid
        self.tag = attempt.terms.key
        self.grace = attempt.terms.kill_after
        self.gone = gone
        self.kill_at: float | None = None
        self.known: set[tuple[int, float]] = set()  # orphaning must not hide them later


class Terminator:
    """Signals jobs until nothing of them is left."""

    def __init__(self, loop: Loop, workers: Workers, table: ProcessTable) -> None:
        self._loop, self._workers, self._table = loop, workers, table
        self._targets: list[_Target] = []
        self._scanning_for: list[_Target] | None = None
        self._is_outdated = False
        self._timer: Timer | None = None

    def end(self, attempt: Kept, gone: Callable[[], None]) -> None:
        """Call back once nothing of the job is left, or nothing more can be done about it."""
        self._targets.append(_Target(attempt, gone))
        self.look_again()

    def hurry(self, key: str, grace: float) -> None:
        for target in self._targets:
            if target.tag == key:
                target.grace = min(target.grace, grace)
                target.kill_at = target.kill_at and min(target.kill_at, time.monotonic() + grace)

    def look_again(self) -> None:
        self._is_outdated = self._scanning_for is not None
        if self._targets and not self._is_outdated:
            self._scanning_for = targets = list(self._targets)
            self._set_timer(_SLOWEST_SCAN, partial(self._scanned, targets, TimeoutError()))
            self._workers.submit(
                lambda: Families(self._table.everything()), partial(self._scanned, targets)
            )

    def _scanned(self, targets: list[_Target], found: Families | Exception) -> None:
        """Without a scan, which may be slow or short of descriptors, the group is still ended."""
        if targets is not self._scanning_for:
            return
        self._scanning_for = None
        family = found if isinstance(found, Families) else None
        gone = [target for target in targets if self._pursue(target, family)]
        self._targets = [target for target in self._targets if target not in gone]
        now = time.monotonic()
        kills = [t.kill_at - now for t in self._targets if t.kill_at and t.kill_at > now]
        self._set_timer(0 if self._is_outdated else min([_LOOK_EVERY, *kills]), self.look_again)
        for target in gone:
            target.gone()

    def _set_timer(self, delay: float, callback: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(delay, callback)

    def _pursue(self, target: _Target, family: Families | None) -> bool:
        members = family.of(target.attempt, target.known) if family else set()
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
