"""Work that goes on beside the scheduler's turns."""

import asyncio
import errno
import math
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

_LOOK_EVERY = 0.002

_running: set[asyncio.Task[Any]] = set()  # the loop holds tasks only weakly


def in_background(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_finished)
    return task


def _finished(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    if not task.cancelled() and (error := task.exception()):
        task.get_loop().call_exception_handler({"message": "a task failed", "exception": error})


def in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """In a thread of its own: in a shared pool, work that hangs would hold up other work."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()

    def settle(setter: Callable[[Any], None], value: object) -> None:
        if not future.done():
            setter(value)

    def run() -> None:
        try:
            outcome: tuple[Callable[[Any], None], object] = (future.set_result, work())
        except Exception as error:
            outcome = (future.set_exception, error)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(settle, *outcome)

    try:
        threading.Thread(target=run, daemon=True).start()
    except RuntimeError:
        future.set_exception(OSError(errno.EAGAIN, "too many processes or threads"))
    return future


async def wait_until(is_done: Callable[[], bool], patience: float = math.inf) -> None:
    """Gives up quietly after `patience` seconds. It polls, so it is for starting and stopping."""
    deadline = time.monotonic() + patience
    while not is_done() and time.monotonic() < deadline:
        await asyncio.sleep(_LOOK_EVERY)


async def yield_to_loop() -> None:
    """Let the loop run its timers and reads. They queue behind a task that yields only once."""
    await asyncio.sleep(0)
    await asyncio.sleep(0)
