"""Linux's faster and surer ways: timerfd, posix_spawn, pidfd and /proc."""

import asyncio
import ctypes
import fcntl
import os
import re
import struct
import time
from collections.abc import Callable
from contextlib import suppress

from pycron_cli.runtime.system import glibc
from pycron_cli.runtime.system.portable import Alarm, Process, Spawn, System

_TFD_TIMER_ABSTIME, _TFD_TIMER_CANCEL_ON_SET = 1, 2
_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 8
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_TICKS = os.sysconf("SC_CLK_TCK")
_LONGEST_ALARM = 86400.0
_ATTEMPT_VARIABLE = re.compile(rb"(?:^|\0)PYCRON_(RUN|ATTEMPT)=([^\0]*)")
_Timespecs = ctypes.c_long * 4
_libc = ctypes.PyDLL(None, use_errno=True)


class _TimerFd(Alarm):
    """Exact however long the wait, and rings as well when the clock is set or a suspend ends."""

    def __init__(self, ring: Callable[[], None]) -> None:
        super().__init__(ring)
        self._instant: float | None = None
        self._descriptor = _libc.timerfd_create(time.CLOCK_REALTIME, os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor < 0:
            raise OSError(ctypes.get_errno(), "cannot create a timer")
        self._loop.add_reader(self._descriptor, self._expired)

    def set(self, instant: float) -> None:
        if instant != self._instant:
            self._instant = instant
            # A microsecond more, so that rounding cannot wake us before the instant.
            bounded = min(max(instant, 1.0), time.time() + _LONGEST_ALARM)
            seconds, micro = divmod(int(bounded * 1e6) + 1, 10**6)
            flags = _TFD_TIMER_ABSTIME | _TFD_TIMER_CANCEL_ON_SET
            _libc.timerfd_settime(
                self._descriptor, flags, _Timespecs(0, 0, seconds, micro * 1000), None
            )

    def _expired(self) -> None:
        with suppress(OSError):
            os.read(self._descriptor, 8)
        self._instant = None
        self._ring()


class Linux(System):
    def alarm(self, ring: Callable[[], None]) -> Alarm:
        return _TimerFd(ring)

    def spawn(self, wanted: Spawn) -> int:
        is_plain = not wanted.credentials and min(wanted.stdin, wanted.output) > 2
        return glibc.spawn(wanted) if glibc.AVAILABLE and is_plain else super().spawn(wanted)

    def boot_id(self) -> str:
        machine = _read("/proc/sys/kernel/random/boot_id").decode().strip()
        init = _stat(1)  # a container starts again with a new PID 1
        return f"{machine}/{int(init[19]) if init else 0}"

    def birth_clock(self) -> float:
        return time.clock_gettime(time.CLOCK_BOOTTIME)

    def processes(self) -> list[Process]:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        return [found._replace(attempt=_attempt_of(found.pid)) for found in self.find(pids)]

    def find(self, pids: list[int]) -> list[Process]:
        return [
            Process(pid, int(fields[1]), int(fields[2]), int(fields[19]) / _TICKS)
            for pid in pids
            if (fields := _stat(pid)) and fields[0] not in b"ZX"
        ]

    def watch_stranger(self, pid: int, ended: Callable[[int | None], None]) -> None:
        loop = asyncio.get_running_loop()
        try:
            pidfd = os.pidfd_open(pid)
        except OSError:
            return super().watch_stranger(pid, ended)

        def exited() -> None:
            loop.remove_reader(pidfd)
            status = _exit_status(pid, pidfd)
            os.close(pidfd)
            ended(status)

        return loop.add_reader(pidfd, exited)

    def expect_flood(self, pipe: int) -> None:
        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        with suppress(AttributeError):  # or glibc would ask the kernel anew for each read's memory
            _libc.mallopt(_M_MMAP_THRESHOLD, 2 << 20)
            _libc.mallopt(_M_TRIM_THRESHOLD, 4 << 20)

    def release_memory(self) -> None:
        with suppress(AttributeError):  # musl does so by itself
            _libc.malloc_trim(0)


def _exit_status(pid: int, pidfd: int) -> int | None:
    """A zombie shows its status in /proc. Once it is reaped, Linux 6.15 keeps it for the pidfd."""
    fields = _stat(pid)
    info = bytearray(struct.pack("Q", _PIDFD_INFO_EXIT).ljust(64, b"\0"))
    with suppress(OSError):
        fcntl.ioctl(pidfd, _PIDFD_GET_INFO, info)
        if struct.unpack_from("Q", info)[0] & _PIDFD_INFO_EXIT:
            return int(struct.unpack_from("i", info, 60)[0])
    # Someone who may not trace the process is shown 0 for both its status and its wait channel.
    visible = (
        fields and fields[0] == b"Z" and len(fields) > 49 and (int(fields[49]) or int(fields[32]))
    )
    return int(fields[49]) if visible else None


def _stat(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat from the third on, or none if the process has gone."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _attempt_of(pid: int) -> str | None:
    found = dict(_ATTEMPT_VARIABLE.findall(_read(f"/proc/{pid}/environ")))
    return os.fsdecode(found[b"RUN"] + b"." + found[b"ATTEMPT"]) if len(found) == 2 else None


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
