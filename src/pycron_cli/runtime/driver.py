"""Turning the scheduler in real time: when its alarm rings, and whenever something happens."""

import asyncio
import math
import os
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from pycron_cli.model import events, notices
from pycron_cli.model.effects import Answer
from pycron_cli.model.events import Event, JobEvent
from pycron_cli.model.faults import describe_fault
from pycron_cli.model.records import Notice, notice
from pycron_cli.runtime.turn import Turn
from pycron_cli.system.alarm import Alarm
from pycron_cli.system.clock import Clock

_INTERNAL_ERROR = 70  # as sysexits.h has it
_REPEAT_FAULT_AFTER = 3600.0
_NEARLY_DUE, _START_TAKES = 0.01, 0.002


class Driver:
    """The way in for the scheduler's other parts: they submit events, and observe turns."""

    def __init__(
        self,
        handle: Callable[[Event, float], None],
        record: Callable[[Notice, float], None],
    ) -> None:
        self.last_turn = time.monotonic()
        self._handle, self._record = handle, record
        self._take_turn: Callable[[float], Turn] | None = None
        self._observers: dict[str, Callable[[Turn], None]] = {}
        self._clock = Clock()
        self._loop = asyncio.get_running_loop()
        self._alarm = Alarm(self.turn)
        self._is_wanted = False
        self._wake = math.inf
        self._tickets = count()
        self._asking: dict[int, asyncio.Future[Answer]] = {}
        self._faults: dict[notices.InternalError, float] = {}

    def start(self, take_turn: Callable[[float], Turn], before: Callable[[], None]) -> None:
        """Until now, events are handled and nothing is decided."""
        self._take_turn, self._before_turn = take_turn, before
        self.turn()

    def halt(self) -> None:
        self._take_turn = None

    def observe(self, part: str, observer: Callable[[Turn], None]) -> None:
        self._observers[part] = observer

    def now(self) -> float:
        """The engine hears of a clock step before it is given a time from after one."""
        now, step = self._clock.read()
        if step:
            self._handle(events.ClockStepped(step), now)
            self.request_turn()
        return now

    def submit(self, event: Event) -> None:
        self._handle(event, self.now())
        self.request_turn()

    async def ask(self, event: JobEvent) -> Answer:
        """Returns once the event is committed or refused."""
        request = events.Requested(next(self._tickets), event)
        answer: asyncio.Future[Answer] = self._loop.create_future()
        self._asking[request.ticket] = answer
        try:
            self.submit(request)
            return await answer
        except asyncio.CancelledError:
            self.submit(events.Withdrawn(request))
            raise
        finally:
            del self._asking[request.ticket]

    async def give_way(self) -> None:
        """Before a few milliseconds of work that can wait: a job that is nearly due goes first."""
        if 0 < (left := self._wake - time.time()) < _NEARLY_DUE:
            await asyncio.sleep(left + _START_TAKES)

    def note(self, body: notices.Body) -> None:
        now = time.time()
        self._record(notice(now, body), now)
        self.request_turn()

    def note_fault(self, part: str, error: str) -> None:
        """One that keeps happening is recorded once an hour."""
        fault, now = notices.InternalError(part, error=error), time.monotonic()
        if now - self._faults.get(fault, -math.inf) > _REPEAT_FAULT_AFTER:
            self._faults[fault] = now
            self.note(fault)

    @contextmanager
    def containing(self, part: str) -> Iterator[None]:
        """An unexpected exception in here is recorded, and the scheduler goes on."""
        try:
            yield
        except Exception as error:
            self.note_fault(part, describe_fault(error))

    def request_turn(self) -> None:
        """All that happens before the turn shares one commit."""
        if not self._is_wanted:
            self._is_wanted = True
            self._loop.call_soon(self._turn_if_wanted)

    def _turn_if_wanted(self) -> None:
        if self._is_wanted:
            self.turn()

    def turn(self) -> None:
        if not self._take_turn:
            self._is_wanted = False
            return
        try:
            self._is_wanted = True
            self._before_turn()
            turn = self._take_turn(self.now())
            self._is_wanted = False
            self._wake = turn.wake
            self._alarm.set(turn.wake)
        except Exception:  # the state in memory is now suspect, and the state on disk is not
            traceback.print_exc()
            os._exit(_INTERNAL_ERROR)
        self.last_turn = time.monotonic()
        for answer in turn.answers:
            if (asking := self._asking.get(answer.ticket)) and not asking.done():
                asking.set_result(answer)
        for part, observer in self._observers.items():
            with self.containing(part):
                observer(turn)
