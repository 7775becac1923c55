"""The system interface, in terms that any POSIX system has."""

import asyncio
import math
import os
import subprocess
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

_POLL = 0.25


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    born: float
    attempt: str | None = None  # `RUN.ATTEMPT` from its environment, where that can be read


class Spawn(NamedTuple):
    argv: tuple[str, ...]  # the program by its full path
    env: dict[str, str]
    cwd: str
    stdin: int
    output: int
    credentials: dict[str, Any]  # as `Popen` takes them


class Alarm:
    """Calls back at a wall-clock instant. It may ring early: waking proves nothing."""

    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._loop = asyncio.get_running_loop()
        self._handle: asyncio.TimerHandle | None = None

    def set(self, instant: float) -> None:
        if self._handle:
            self._handle.cancel()
        if instant < math.inf:
            wait = instant - time.time()
            # A long sleep overruns by a share of its length, so end it early and sleep again.
            self._handle = self._loop.call_later(wait * 0.99 if wait > 0.5 else wait, self._ring)


class System:
    def alarm(self, ring: Callable[[], None]) -> Alarm:
        return Alarm(ring)

    def spawn(self, wanted: Spawn) -> int:
        """The pid of a new child in a session of its own. This may block."""
        child = subprocess.Popen(
            wanted.argv, env=wanted.env, cwd=wanted.cwd, stdin=wanted.stdin, stdout=wanted.output,
            stderr=wanted.output, start_new_session=True, **wanted.credentials,
        )  # fmt: skip
        child.returncode = 0  # so that Popen never waits: children have one reaper
        return child.pid

    def boot_id(self) -> str:
        """Differs after the machine, or the container, has been started again."""
        return " ".join(_ps("-o", "lstart=", "-p", "1").split())

    def birth_clock(self) -> float:
        """Now, on the clock that `Process.born` uses."""
        return time.time()

    def processes(self) -> list[Process]:
        """All that are alive. This is slow, and meant for another thread."""
        return _listed("-A")

    def find(self, pids: list[int]) -> list[Process]:
        return _listed("-p", ",".join(map(str, pids))) if pids else []

    def watch_stranger(self, pid: int, ended: Callable[[int | None], None]) -> None:
        """Call back when a process that is not our child ends, with its wait status if known."""
        loop = asyncio.get_running_loop()

        def poll(count: int) -> None:
            try:
                os.kill(pid, 0)
            except ProcessLookupError:
                return ended(None)
            except PermissionError:
                pass
            if count % 20 == 19 and not self.find([pid]):  # a zombie that nobody reaps
                return ended(None)
            loop.call_later(_POLL, poll, count + 1)
            return None

        poll(0)

    def expect_flood(self, pipe: int) -> None:
        """Make room for a job that prints a great deal, where the system can."""

    def release_memory(self) -> None:
        """Return to the system what a large load or burst has left free in the allocator."""


def _listed(*selection: str) -> list[Process]:
    columns = [
        part for name in ("pid", "ppid", "pgid", "stat", "lstart") for part in ("-o", f"{name}=")
    ]
    rows = (line.split(maxsplit=4) for line in _ps(*columns, *selection).splitlines())
    return [
        Process(int(pid), int(parent), int(group), _instant(born))
        for pid, parent, group, state, born in rows
        if not state.startswith("Z")
    ]


def _instant(listed: str) -> float:
    return datetime.strptime(f"{listed.strip()} Z", "%a %b %d %H:%M:%S %Y %z").timestamp()


def _ps(*arguments: str) -> str:
    environment = {"LC_ALL": "C", "TZ": "UTC", "PATH": os.defpath}
    return subprocess.run(
        ["ps", *arguments], capture_output=True, text=True, env=environment
    ).stdout
