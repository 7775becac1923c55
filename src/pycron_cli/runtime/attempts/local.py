"""One attempt of one job with no scheduler, through a keeper like any other."""

import asyncio
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from pycron_cli.engine import Engine
from pycron_cli.model import events
from pycron_cli.model.effects import Launch
from pycron_cli.model.exits import Exit
from pycron_cli.model.job import Job, Variables
from pycron_cli.model.records import Finish
from pycron_cli.model.triggers import MANUAL
from pycron_cli.processes import protocol
from pycron_cli.runtime.attempts.keepers import KeeperPool
from pycron_cli.runtime.attempts.messages import command_of, terms_of
from pycron_cli.runtime.identity import new_id
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.reaper import Reaper
from pycron_cli.system.signals import handle_signals


def run_locally(
    job: Job, env: Variables, node: str, write: Callable[[str, bytes], None], unsafe: bool
) -> Finish:
    """`write` is given the run's id and its output."""
    engine = Engine(node, node, "", new_id)
    job = replace(job, trigger=MANUAL, retries=0, pool=None, only_if=None, wait_for=None)
    engine.handle(events.JobsLoaded([job]), time.time())
    engine.handle(events.Triggered(job.name, new_id(), env=env), time.time())
    (change,) = engine.decide(time.time()).changes
    (launch,) = (effect for effect in change.effects if isinstance(effect, Launch))
    with tempfile.TemporaryDirectory(prefix="pycron-", ignore_cleanup_errors=True) as path:
        folder = StateFolder(path)
        folder.create()
        end = asyncio.run(_attempt(launch, folder, partial(write, launch.run.id), unsafe))
    engine.handle(events.AttemptEnded(job.name, launch.run, end), time.time())
    return next(each for each in engine.decide(time.time()).effects if isinstance(each, Finish))


async def _attempt(
    launch: Launch, folder: StateFolder, write: Callable[[bytes], None], unsafe: bool
) -> Exit:
    job, run, loop = launch.job, launch.run, asyncio.get_running_loop()
    result: asyncio.Queue[Exit] = asyncio.Queue()
    is_open = False

    def receive(keeper: str, message: protocol.FromKeeper) -> None:
        nonlocal is_open
        match message:
            case protocol.Spawned(gate):
                is_open = True
                keepers.send(keeper, protocol.Open([gate], [""]))
            case protocol.Output(data=data):
                with suppress(BrokenPipeError):  # the job goes on, as it would under a scheduler
                    write(data)
                keepers.send(keeper, protocol.Shown(len(data)))
            case protocol.SpawnFailed(error=error):
                result.put_nowait(Exit(error=error))
            case protocol.Ended(key, end):
                keepers.send(keeper, protocol.Forget([key]))
                result.put_nowait(end)

    def interrupt() -> None:
        keepers.send(keepers.own(), protocol.End(run.key, "interrupted"))
        if not is_open:
            result.put_nowait(Exit(ended_by="cancelled", detail="interrupted"))

    keepers = KeeperPool(
        folder, Reaper(), receive, lambda _keeper, _left, why: result.put_nowait(Exit(detail=why))
    )
    handle_signals(loop, dict.fromkeys((signal.SIGINT, signal.SIGTERM, signal.SIGHUP), interrupt))
    keepers.start()
    keepers.configure(protocol.Configure(echo=True, lossless=True, unsafe=unsafe))
    keepers.send(keepers.own(), protocol.Spawn(0, command_of(job, run), terms_of(job, run)))
    end = await result.get()
    await keepers.close(wait=True)
    return end
