"""The machine's processes: from /proc where there is one, and else from ps."""

import os
import re
import subprocess
import time
from datetime import datetime
from typing import NamedTuple, Protocol

from pycron_cli.system import PORTABLE

_MEMORY = re.compile(rb"^(?:Pss|SwapPss|VmRSS|VmSwap):\s*([0-9]+)", re.MULTILINE)
_ATTEMPT_VARIABLE = re.compile(rb"(?:^|\0)PYCRON_(RUN|ATTEMPT)=([^\0]*)")


class Process(NamedTuple):
    """A live process. Its pid and the time of its birth tell it from any other."""

    pid: int
    parent: int
    group: int
    born: float
    attempt: str | None = None  # `RUN.ATTEMPT` from its environment, where that can be read


class ProcessTable(Protocol):
    """A source of facts about processes."""

    def boot_id(self) -> str:
        """Differs after the machine, or the container, has been started again."""

    def birth_clock(self) -> float:
        """Now, on the clock that `Process.born` uses."""

    def everything(self) -> list[Process]:
        """This is slow, and meant for another thread."""

    def find(self, pid: int) -> Process | None: ...

    def memory(self, pids: list[int]) -> int:
        """The bytes that they use together. Where the system can tell, shared pages count once."""


def process_table() -> ProcessTable:
    return _Proc() if not PORTABLE and os.path.exists("/proc/self/stat") else _Ps()


def uptime(table: ProcessTable) -> float:
    """Of the machine, or of the container that we are in."""
    first = table.find(1)  # hidden from other users on some systems
    return table.birth_clock() - first.born if first else time.monotonic()


class _Proc:
    """Reads /proc."""

    def boot_id(self) -> str:
        machine = _read("/proc/sys/kernel/random/boot_id").decode().strip()
        init = stat_fields(1)  # a container starts again with a new PID 1
        return f"{machine}/{int(init[19]) if init else 0}"

    def birth_clock(self) -> float:
        return time.clock_gettime(time.CLOCK_BOOTTIME)

    def everything(self) -> list[Process]:
        found = (self.find(int(name)) for name in os.listdir("/proc") if name.isdigit())
        return [each._replace(attempt=_attempt_of(each.pid)) for each in found if each]

    def find(self, pid: int) -> Process | None:
        fields = stat_fields(pid)
        if not fields or fields[0] in b"ZX":
            return None
        born = int(fields[19]) / os.sysconf("SC_CLK_TCK")
        return Process(pid, int(fields[1]), int(fields[2]), born)

    def memory(self, pids: list[int]) -> int:
        def kilobytes(pid: int) -> int:
            """The second is for a process whose pages we may not look at."""
            found = _MEMORY.findall(
                _read(f"/proc/{pid}/smaps_rollup") or _read(f"/proc/{pid}/status")
            )
            return sum(map(int, found))

        return 1024 * sum(map(kilobytes, pids))


def stat_fields(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat from the third on, or none if the process has gone."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _attempt_of(pid: int) -> str | None:
    found = dict(_ATTEMPT_VARIABLE.findall(_read(f"/proc/{pid}/environ")))
    return os.fsdecode(found[b"RUN"] + b"." + found[b"ATTEMPT"]) if len(found) == 2 else None


def _read(path: str) -> bytes:
    """Running out of descriptors must not pass for a process having gone."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


class _Ps:
    """Runs ps, which gives times in whole seconds."""

    def boot_id(self) -> str:
        return " ".join(_ps("-o", "lstart=", "-p", "1").split())

    def birth_clock(self) -> float:
        return time.time()

    def everything(self) -> list[Process]:
        return _listed("-A")

    def find(self, pid: int) -> Process | None:
        return next(iter(_listed("-p", str(pid))), None)

    def memory(self, pids: list[int]) -> int:
        sizes = _ps("-o", "rss=", "-p", ",".join(map(str, pids))) if pids else ""
        return 1024 * sum(map(int, sizes.split()))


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
