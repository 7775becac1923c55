"""What each request on the control socket does."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Literal, Protocol

from pycron_cli.engine.effects import Refused
from pycron_cli.model import control
from pycron_cli.model.control import Affected, Failure, Reply, Request, SchedulerView, view_of
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.runtime.client import RequestError
from pycron_cli.runtime.identity import new_run_id
from pycron_cli.runtime.loading import Loader
from pycron_cli.runtime.scheduler import Scheduler
from pycron_cli.schedule.errors import did_you_mean
from pycron_cli.schedule.zone import END_OF_TIME

Replies = AsyncIterator[Sequence[Reply]]

_BATCH = 200


class Lifecycle(Protocol):
    def view(self) -> SchedulerView: ...
    def stop(self, now: bool) -> None: ...
    async def restart(self, environment: dict[str, str] | None) -> None: ...


class Requests:
    def __init__(self, scheduler: Scheduler, loader: Loader, lifecycle: Lifecycle) -> None:
        self._scheduler = scheduler
        self._engine = scheduler.engine
        self._loader = loader
        self._lifecycle = lifecycle

    async def answer(self, request: Request) -> Replies:
        try:
            async for replies in self._answer(request):
                self._scheduler.turn()  # nothing is promised before it is committed
                yield replies
        except Refused as refusal:
            raise _failure("refused", str(refusal)) from None
        except JobfileError as error:
            failure = Failure("jobfile", "the jobs stay as they were", error.diagnostics)
            raise RequestError(failure) from None

    def _answer(self, request: Request) -> Replies:
        winds_down = isinstance(request, control.Status | control.Stop | control.Cancel)
        if self._engine.stopping and not winds_down:
            raise Refused("the scheduler is stopping")
        match request:
            case control.Status():
                return self._status(request)
            case control.Pause():
                pause = partial(self._pause, request)
                return self._for_each(request.jobs, "paused", pause, seconds=request.seconds)
            case control.Resume():
                return self._for_each(request.jobs, "resumed", partial(self._resume, request))
            case _:
                return self._single(request)

    async def _single(self, request: Request) -> Replies:
        match request:
            case control.Trigger():
                yield [await self._trigger(request)]
            case control.Cancel():
                yield await self._cancel(request.run_or_job)
            case control.Reload():
                yield [await self._loader.reload(request.dry_run)]
            case control.Stop():
                self._lifecycle.stop(request.now)
                running = self._scheduler.supervisor.running()
                yield [Affected(job, run, "running") for run, job in running.items()]
            case control.Restart():
                await self._lifecycle.restart(request.environment)
                yield [self._lifecycle.view()]

    async def _status(self, request: control.Status) -> Replies:
        names = self._names(None if request.job is None else [request.job]) if request.jobs else []
        yield [self._lifecycle.view()]
        for start in range(0, len(names), _BATCH):
            now = self._scheduler.now()
            entries = filter(None, map(self._engine.entries.get, names[start : start + _BATCH]))
            yield [view_of(entry.job, entry.state, now) for entry in entries]

    async def _trigger(self, request: control.Trigger) -> Affected:
        (name,), run_id = self._names([request.job]), new_run_id()
        if request.at is not None and not 0 < request.at < END_OF_TIME:
            raise _failure("usage", "that time is out of range")
        if any(not key or "=" in key or "\0" in key + value for key, value in request.env):
            raise _failure("usage", "a variable's name is empty, or it holds = or NUL")
        act = partial(self._engine.trigger, name, run_id, request.at, request.env)
        await self._scheduler.change(name, act)
        self._scheduler.turn()
        run = self._engine.entries[name].state.find(run_id)
        return Affected(name, run_id, run.phase if run else "running")

    async def _cancel(self, target: str) -> list[Affected]:
        entries = self._engine.entries
        holders = (name for name, e in entries.items() if e.state.runs and e.state.find(target))
        owner = target if target in entries else next(holders, None)
        if owner is None:
            hint = did_you_mean(target, entries, "`pycron status` shows what is running")
            raise _failure("usage", f'there is no job or unfinished run "{target}"; {hint}')
        run_id = None if owner == target else target
        had_backlog = run_id is None and bool(entries[owner].state.backlog)
        runs = await self._scheduler.change(owner, partial(self._engine.cancel, owner, run_id))
        if not (runs or had_backlog):
            raise Refused(f"{owner} has no run that is running, waiting or booked")
        return [Affected(owner, *run) for run in runs] or [Affected(owner)]

    def _pause(self, request: control.Pause, name: str, now: float) -> None:
        if request.seconds is not None and not 0 <= request.seconds < END_OF_TIME - now:
            raise _failure("usage", "that duration is out of range")
        self._engine.pause(name, None if request.seconds is None else now + request.seconds, now)

    def _resume(self, request: control.Resume, name: str, now: float) -> None:
        self._engine.resume(name, now, request.reset)

    async def _for_each(
        self,
        wanted: Sequence[str] | None,
        what: str,
        act: Callable[[str, float], None],
        **details: object,
    ) -> Replies:
        names = self._names(wanted)
        for start in range(0, len(names), _BATCH):
            batch = names[start : start + _BATCH]
            await asyncio.gather(
                *(self._scheduler.change(name, partial(act, name)) for name in batch)
            )
            self._scheduler.note(what, jobs=batch, **details)
            yield [Affected(name) for name in batch]

    def _names(self, wanted: Sequence[str] | None) -> list[str]:
        entries = self._engine.entries
        if wanted is None:
            listed = sorted((e for e in entries.values() if not e.removed), key=lambda e: e.order)
            return [entry.job.name for entry in listed]
        for name in wanted:
            if name not in entries or entries[name].removed:
                hint = did_you_mean(name, self._names(None), "`pycron status` lists the jobs")
                raise _failure("usage", f'there is no job named "{name}"; {hint}')
        return list(dict.fromkeys(wanted))


def _failure(kind: Literal["refused", "usage"], message: str) -> RequestError:
    return RequestError(Failure(kind, message))
