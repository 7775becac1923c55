"""Readiness and watchdog notices, for a unit with `Type=notify`."""

import os
import socket
from contextlib import suppress

SERVICE_SHUTDOWN = 60.0  # how long jobs have when systemd stops us, if the jobfile does not say
STOP_MARGIN = 60.0  # for ending them, and for the alerts about that


class Systemd:
    """Tells a service manager how the scheduler is, if there is one."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no job can speak for us.
        names = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
        self.variables = {name: os.environ.pop(name) for name in names if name in os.environ}
        microseconds = self.variables.get("WATCHDOG_USEC", "")
        ours = self.variables.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self.watchdog = int(microseconds) / 1e6 if microseconds.isdigit() and ours else None

    @property
    def is_present(self) -> bool:
        return "NOTIFY_SOCKET" in self.variables

    def notify(self, message: str) -> None:
        if address := self.variables.get("NOTIFY_SOCKET"):
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.setblocking(False)
                abstract = address.startswith("@")
                manager.sendto(message.encode(), "\0" + address[1:] if abstract else address)
