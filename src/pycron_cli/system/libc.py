"""The few calls that Python does not wrap. Each is used only where the C library has it."""

import ctypes
import os
import time

from pycron_cli.system import PORTABLE

_TIMER_ABSTIME, _TIMER_CANCEL_ON_SET = 1, 2
_SET_CHILD_SUBREAPER = 36
_ARENA_MAX = -8
_libc = ctypes.PyDLL(None, use_errno=True)


def offers(function: str) -> bool:
    return not PORTABLE and hasattr(_libc, function)


def create_timer() -> int:
    """A descriptor that becomes readable at an instant of the wall clock."""
    return _checked(_libc.timerfd_create(time.CLOCK_REALTIME, os.O_NONBLOCK | os.O_CLOEXEC))


def set_timer(timer: int, microseconds: int, wake_on_step: bool) -> None:
    seconds, rest = divmod(microseconds, 10**6)
    flags = _TIMER_ABSTIME | _TIMER_CANCEL_ON_SET * wake_on_step
    times = (ctypes.c_long * 4)(0, 0, seconds, rest * 1000)
    _checked(_libc.timerfd_settime(timer, flags, times, None))


def adopt_orphans() -> bool:
    """Become the parent of each descendant whose own parent dies. Says whether that worked."""
    arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
    return offers("prctl") and _libc.prctl(_SET_CHILD_SUBREAPER, *arguments) == 0


def use_one_heap() -> None:
    """A thread would get a heap of its own, which `release_memory` cannot shrink."""
    if offers("mallopt"):
        _libc.mallopt(_ARENA_MAX, 1)


def release_memory() -> None:
    """Return to the system what a large load or burst has left free in the allocator."""
    if offers("malloc_trim"):
        _libc.malloc_trim(0)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
