"""What each request on the control socket does."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Literal, Protocol

from pycron_cli.engine import EngineView
from pycron_cli.model import control, events, notices
from pycron_cli.model.control import (
    Affected,
    Failure,
    Reloaded,
    Reply,
    Request,
    SchedulerView,
    view_of,
)
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.effects import Answer
from pycron_cli.model.events import JobEvent
from pycron_cli.model.faults import describe_fault
from pycron_cli.model.text import one_line
from pycron_cli.runtime.control.client import RequestError
from pycron_cli.runtime.driver import Driver
from pycron_cli.runtime.identity import new_id
from pycron_cli.schedule.errors import did_you_mean
from pycron_cli.schedule.zone import END_OF_TIME

Replies = AsyncIterator[Sequence[Reply]]
AskNodes = Callable[[control.AskNodes], Awaitable[list[control.NodeAnswer]]]

_BATCH = 200
_LONGEST_REASON = 200
_SLOWEST_COMMIT = 10.0


class Process(Protocol):
    """The scheduler as a process."""

    @property
    def is_stopping(self) -> bool: ...
    def stop(self, now: bool) -> dict[str, str]: ...
    async def restart(self, request: control.Restart) -> str | None: ...


class Requests:
    """Carries requests out. Nothing is promised before the disk holds it."""

    def __init__(
        self,
        driver: Driver,
        jobs: EngineView,
        process: Process,
        describe: Callable[[], Awaitable[SchedulerView]],
        reload: Callable[[bool], Awaitable[Reloaded]],
        flush: Callable[[], Awaitable[None]],
        obstacle: Callable[[list[str]], str | None],
        try_notifiers: Callable[[Sequence[str]], Awaitable[list[control.Tried]]],
    ) -> None:
        """`obstacle` says why a change to those jobs could not be committed now."""
        self._driver, self._jobs, self._process = driver, jobs, process
        self._describe, self._reload, self._flush = describe, reload, flush
        self.ask_nodes: AskNodes | None = None
        self._obstacle, self._try_notifiers = obstacle, try_notifiers

    async def answer(self, request: Request) -> Replies:
        only_looks = isinstance(request, control.Status | control.AskNodes)
        winds_down = only_looks or isinstance(request, control.Stop | control.Cancel)
        if self._process.is_stopping and not winds_down:
            raise _failure("refused", "the scheduler is stopping")
        try:
            async for replies in self._answer(request):
                self._driver.turn()
                if not only_looks:
                    await self._flush()
                yield replies
        except JobfileError as error:
            failure = Failure("jobfile", "the jobs stay as they were", error.diagnostics)
            raise RequestError(failure) from None
        except RequestError:
            raise
        except Exception as error:
            self._driver.note_fault("request", fault := describe_fault(error))
            raise _failure("refused", f"the scheduler met a fault of its own: {fault}") from None

    def _answer(self, request: Request) -> Replies:
        match request:
            case control.Status():
                return self._status(request)
            case control.Pause():
                return self._hold(request)
            case control.Unmute(jobs):
                return self._for_each(jobs, events.Unmuted, notices.Unmuted)
            case control.Resume(jobs, reset):
                return self._for_each(
                    jobs, lambda name: events.Resumed(name, reset), notices.Resumed
                )
            case _:
                return self._single(request)

    async def _single(self, request: Request) -> Replies:  # noqa: C901 - a flat table
        match request:
            case control.Trigger(job, at, env):
                yield [await self._start(events.Triggered(job, new_id(), at, env), at)]
            case control.Rerun(job, slot, env):
                yield [await self._start(events.Rerun(job, new_id(), slot, env), slot)]
            case control.Backfill(plans) if plans:
                names = self._names(list(plans))
                await self._commit([events.BackfillBegun(name, plans[name]) for name in names])
                yield list(map(Affected, names))
            case control.Cancel(target):
                yield await self._cancel(target)
            case control.AskNodes():
                yield await self.ask_nodes(request) if self.ask_nodes else []
            case control.TryNotifiers(names):
                yield await self._try_notifiers(names)
            case control.Reload(dry_run):
                yield [await self._reload(dry_run)]
            case control.Stop(now):
                yield [
                    Affected(job, run, "running") for run, job in self._process.stop(now).items()
                ]
            case control.Restart():
                view = await self._describe()
                if refusal := await self._process.restart(request):
                    raise _failure("refused", refusal)
                yield [view]

    async def _status(self, request: control.Status) -> Replies:
        await self._driver.give_way()
        if request.among is not None:
            names = [name for name in request.among if name in self._jobs]
        elif request.jobs:
            names = self._names(None if request.job is None else [request.job])
        else:
            names = []
        yield [await self._describe()]
        for start in range(0, len(names), _BATCH):
            await self._driver.give_way()
            found = filter(None, map(self._jobs.find, names[start : start + _BATCH]))
            now = time.time()
            yield [view_of(job, state, now) for job, state in found]

    async def _start(self, event: events.Triggered | events.Rerun, at: float | None) -> Affected:
        (name,) = self._names([event.job])
        if at is not None and not 0 < at < END_OF_TIME:
            raise _failure("usage", "that time is out of range")
        if any(not key or "=" in key or "\0" in key + value for key, value in event.env):
            raise _failure("usage", "a variable's name is empty, or it holds = or NUL")
        (answer,) = await self._commit([event])
        found, slot = self._jobs.find(name), answer.slot or at
        if run := found[1].find(event.run) if found else None:
            return Affected(name, run.id, run.phase, slot)
        is_lined_up = found and any(each.id == event.run for each in found[1].pending)
        return Affected(name, event.run, "waiting" if is_lined_up else "running", slot)

    async def _cancel(self, target: str) -> list[Affected]:
        found = self._jobs.find(target) or self._jobs.find(self._jobs.owner_of(target) or "")
        if found is None:
            hint = did_you_mean(target, self._jobs.names(), "`pycron status` shows what is running")
            raise _failure("usage", f'there is no job or unfinished run "{target}"; {hint}')
        job, state = found
        run_id = None if job.name == target else target
        runs = [
            Affected(job.name, run.id, run.phase) for run in state.runs if run_id in (None, run.id)
        ]
        runs += [
            Affected(job.name, e.id, "waiting") for e in state.pending if run_id in (None, e.id)
        ]
        await self._commit([events.Cancelled(job.name, run_id)])
        return runs or [Affected(job.name)]

    def _hold(self, request: control.Pause) -> Replies:
        seconds, now = request.seconds, self._driver.now()
        if seconds is not None and not 0 <= seconds < END_OF_TIME - now:
            raise _failure("usage", "that duration is out of range")
        until = None if seconds is None else now + seconds
        by, reason = (
            text and one_line(text)[:_LONGEST_REASON] for text in (request.by, request.reason)
        )
        is_mute = isinstance(request, control.Mute)
        return self._for_each(
            request.jobs,
            lambda name: (events.Muted if is_mute else events.Paused)(name, until, by, reason),
            lambda names: (notices.Muted if is_mute else notices.Paused)(
                names, seconds, by, reason
            ),
        )

    async def _for_each(
        self,
        wanted: Sequence[str] | None,
        event_for: Callable[[str], JobEvent],
        notice_for: Callable[[list[str]], notices.Body],
    ) -> Replies:
        names = self._names(wanted)
        for start in range(0, len(names), _BATCH):
            batch = names[start : start + _BATCH]
            await self._commit(list(map(event_for, batch)))
            self._driver.note(notice_for(batch))
            yield [Affected(name) for name in batch]

    async def _commit(self, batch: list[JobEvent]) -> list[Answer]:
        # Ending a run may be what frees the disk, so that is tried whatever the state of it.
        is_cancel = isinstance(batch[0], events.Cancelled) and not self._jobs.is_shared(
            batch[0].job
        )
        if not is_cancel and (obstacle := self._obstacle([event.job for event in batch])):
            raise _failure("refused", obstacle)
        try:
            async with asyncio.timeout(_SLOWEST_COMMIT):
                answers = await asyncio.gather(*map(self._driver.ask, batch))
        except TimeoutError:
            unsure = "etcd did not answer; `pycron status` will show whether it was done"
            raise _failure("refused", unsure) from None
        if refusal := next((each.refusal for each in answers if each.refusal), None):
            raise _failure("refused", refusal)
        return answers

    def _names(self, wanted: Sequence[str] | None) -> list[str]:
        for name in wanted or ():
            if name not in self._jobs:
                hint = did_you_mean(name, self._jobs.names(), "`pycron status` lists the jobs")
                raise _failure("usage", f'there is no job named "{name}"; {hint}')
        return self._jobs.names() if wanted is None else list(dict.fromkeys(wanted))


def _failure(kind: Literal["refused", "usage"], message: str) -> RequestError:
    return RequestError(Failure(kind, message))
