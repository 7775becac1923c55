"""Waiting for a process that is not our child."""

import fcntl
import os
import struct
import time
from collections.abc import Callable
from contextlib import suppress

from pycron_cli.system import PORTABLE
from pycron_cli.system.loop import Loop
from pycron_cli.system.process_table import ProcessTable, stat_fields
from pycron_cli.system.reaper import Reaped

_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 8
_POLL = 0.25


def watch_stranger(
    loop: Loop, table: ProcessTable, pid: int, ended: Callable[[Reaped], None]
) -> None:
    """Call back when it ends, with its status if the system will tell."""

    def exited() -> None:
        loop.remove_reader(pidfd)
        status = _exit_status(pid, pidfd)
        os.close(pidfd)
        ended(Reaped(status, None, time.monotonic()))

    def poll() -> None:
        again = loop.call_later(_POLL, poll)
        with suppress(OSError):
            if not table.find(pid):
                again.cancel()
                ended(Reaped(None, None, time.monotonic()))

    if hasattr(os, "pidfd_open") and not PORTABLE:
        with suppress(OSError):
            pidfd = os.pidfd_open(pid)
            return loop.add_reader(pidfd, exited)
    return poll()


def _exit_status(pid: int, pidfd: int) -> int | None:
    """A zombie shows its status in /proc. Once it is reaped, Linux 6.15 keeps it for the pidfd."""
    fields = stat_fields(pid)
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
