"""What comes before a scheduler has any parts: the lock, and a jobfile to build them for."""

import asyncio
import os
import signal
from contextlib import suppress

from pycron_cli.model.diagnostics import JobfileError, LeftOutError
from pycron_cli.runtime.daemon.launch import Plan
from pycron_cli.runtime.disk.repair import FolderLock
from pycron_cli.runtime.reload.compiled import CompiledJobfile, UnreadableError
from pycron_cli.runtime.reload.source import read_jobfile, refuse_vanished_includes
from pycron_cli.runtime.service import Service
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.store.folder import StateFolder, StoreError
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.reaper import Reaper

STARTUP_ERRORS = (StoreError, InvalidValueError, OSError)


async def serve(plan: Plan, deaths: int) -> None:
    folder, reaper = StateFolder(plan.folder), Reaper()
    if deaths and not folder.awaits_revival():
        return
    lock = FolderLock(folder, plan.lock)
    if deaths and not folder.awaits_revival():  # `pycron stop` came in between
        return
    os.set_inheritable(plan.jobfile, False)
    jobfile, failure = await _jobfile(plan, reaper)
    if jobfile.config.left_out:
        failure = failure or LeftOutError(list(jobfile.config.left_out))
    await Service(plan, lock, reaper, jobfile).run(deaths, failure)


async def _jobfile(plan: Plan, reaper: Reaper) -> tuple[CompiledJobfile, JobfileError | None]:
    """A mistake saved since the last load must not keep a scheduler from coming back."""
    if not plan.reread:
        with suppress(UnreadableError):
            return CompiledJobfile(plan.jobfile), None
    asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, reaper.reap)
    try:
        async with read_jobfile(plan.source, Helpers(reaper)) as jobfile:
            with suppress(UnreadableError):
                refuse_vanished_includes(CompiledJobfile(plan.jobfile).config, jobfile.config)
            jobfile.copy_to(plan.jobfile)
    except JobfileError as error:
        try:
            return CompiledJobfile(plan.jobfile), error
        except UnreadableError:
            raise StoreError(error.diagnostics[0].summary) from None
    finally:
        asyncio.get_running_loop().remove_signal_handler(signal.SIGCHLD)
    return CompiledJobfile(plan.jobfile), None
