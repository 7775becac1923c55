"""One run of one job with no scheduler, through a keeper like any other."""

import asyncio
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from pycron_cli.engine import Engine
from pycron_cli.model import events
from pycron_cli.model.effects import End, Launch
from pycron_cli.model.exits import Exit
from pycron_cli.model.job import Job, Variables
from pycron_cli.model.records import Finish, Skip
from pycron_cli.model.state import Run
from pycron_cli.model.triggers import MANUAL
from pycron_cli.processes import protocol
from pycron_cli.runtime.attempts.keepers import KeeperPool
from pycron_cli.runtime.attempts.messages import command_of, terms_of
from pycron_cli.runtime.identity import new_id
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.reaper import Reaper
from pycron_cli.system.signals import handle_signals

_INTERRUPTED = "interrupted"


def run_locally(
    job: Job, env: Variables, node: str, write: Callable[[str, bytes], None], unsafe: bool
) -> Finish | Skip:
    """Its conditions, and then one attempt. `write` is given the run's id and its output."""
    engine = Engine(node, node, "", new_id)
    job = replace(job, trigger=MANUAL, retries=0, pool=None)
    engine.handle(events.JobsLoaded([job]), time.time())
    engine.handle(events.Triggered(job.name, new_id(), env=env), time.time())

    async def run(folder: StateFolder) -> Finish | Skip:
        return await _LocalRun(engine, job.name, folder, write).run(unsafe)

    with tempfile.TemporaryDirectory(prefix="pycron-", ignore_cleanup_errors=True) as path:
        folder = StateFolder(path)
        folder.create()
        return asyncio.run(run(folder))


class _LocalRun:
    """Has a keeper start what the engine launches, until the run has its record."""

    def __init__(
        self, engine: Engine, job: str, folder: StateFolder, write: Callable[[str, bytes], None]
    ) -> None:
        self._engine, self._job, self._write = engine, job, write
        self._keepers = KeeperPool(
            folder, Reaper(), self._receive, lambda _keeper, _left, why: self._end(Exit(detail=why))
        )
        self._news = asyncio.Event()
        self._launched: Run | None = None
        self._is_open = False

    async def run(self, unsafe: bool) -> Finish | Skip:
        stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        handle_signals(asyncio.get_running_loop(), dict.fromkeys(stops, self._interrupt))
        self._keepers.start()
        self._keepers.configure(protocol.Configure(echo=True, lossless=True, unsafe=unsafe))
        while not (record := self._turn()):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), self._engine.next_wake() - time.time())
            self._news.clear()
        await self._keepers.close(wait=True)
        return record

    def _turn(self) -> Finish | Skip | None:
        for effect in self._engine.decide(time.time()).all_effects():
            match effect:
                case Launch(job, run):
                    self._launched, self._is_open = run, False
                    self._send(protocol.Spawn(0, command_of(job, run), terms_of(job, run)))
                case End() if self._launched and self._is_open:
                    self._send(protocol.End(self._launched.key, _INTERRUPTED))
                case End():  # its spawn may be hanging
                    self._send(protocol.Discard(0))
                    self._end(Exit(ended_by="cancelled", detail=_INTERRUPTED))
                case Finish() | Skip():
                    return effect
        return None

    def _receive(self, _keeper: str, message: protocol.FromKeeper) -> None:
        match message:
            case protocol.Spawned(gate):
                self._is_open = True
                self._send(protocol.Open([gate], [""]))
            case protocol.Output(run=run, data=data):
                with suppress(BrokenPipeError):  # the job goes on, as it would under a scheduler
                    self._write(run, data)
                self._send(protocol.Shown(len(data)))
            case protocol.SpawnFailed(error=error):
                self._end(Exit(error=error))
            case protocol.Ended(key, end):
                self._send(protocol.Forget([key]))
                self._end(end)

    def _send(self, message: protocol.ToKeeper) -> None:
        self._keepers.send(self._keepers.own(), message)

    def _end(self, end: Exit) -> None:
        run, self._launched = self._launched, None
        if run:
            self._tell(events.AttemptEnded(self._job, run, end))

    def _interrupt(self) -> None:
        self._tell(events.Cancelled(self._job, None))

    def _tell(self, event: events.Event) -> None:
        self._engine.handle(event, time.time())
        self._news.set()
