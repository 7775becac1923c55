"""Signals, handled on the loop, and left at their defaults for jobs."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping


def handle_signals(handlers: Mapping[signal.Signals, Callable[[], None]]) -> None:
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

    asyncio.get_running_loop().add_reader(reader, dispatch)


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIG{number}"


def has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
