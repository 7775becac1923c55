"""Signals, handled on the loop, and left at their defaults for jobs."""

import os
import signal
from collections.abc import Callable, Mapping

from pycron_cli.system.loop import EventLoop


def handle_signals(loop: EventLoop, handlers: Mapping[signal.Signals, Callable[[], None]]) -> None:
    """asyncio's own handling loses signals when hundreds of children exit at once."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    # An ignored signal stays ignored in a child, but a caught one goes back to its default.
    ignored = {n for n in signal.valid_signals() if signal.getsignal(n) == signal.SIG_IGN}
    for number in (ignored - {signal.SIGPIPE, signal.SIGXFSZ}) | handlers.keys():
        signal.signal(number, lambda *_: None)
        signal.siginterrupt(number, False)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def dispatch() -> None:
        for number in handlers.keys() & os.read(reader, 65536):
            handlers[signal.Signals(number)]()

    loop.add_reader(reader, dispatch)


def code_and_signal(status: int | None) -> tuple[int | None, str | None]:
    """What a wait status says: the exit code, or else the name of the signal."""
    code = None if status is None else os.waitstatus_to_exitcode(status)
    if code is None or code >= 0:
        return code, None
    try:
        return None, signal.Signals(-code).name
    except ValueError:
        return None, f"SIG{-code}"


def has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
