"""One attempt of one job with no scheduler, through the same gate, timeout and pipes."""

import asyncio
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from pycron_cli.engine.outcomes import finish_record
from pycron_cli.model.job import Job, Variables
from pycron_cli.model.records import Finish
from pycron_cli.model.slots import whole_milliseconds
from pycron_cli.model.state import JobState, Run
from pycron_cli.runtime.identity import new_run_id
from pycron_cli.runtime.processes.supervisor import Supervisor
from pycron_cli.runtime.signals import handle_signals
from pycron_cli.runtime.system import detect
from pycron_cli.store.folder import StateFolder


class _DirectEcho:
    read_size = 1 << 16

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write

    def write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # the job goes on, as it would under a scheduler
            self._write(data)

    def flush(self) -> None:
        """Nothing is held back."""

    def hold_up(self, resume: Callable[[], None]) -> bool:
        return False


def run_locally(job: Job, env: Variables, node: str, write: Callable[[str, bytes], None]) -> Finish:
    """`write` is given the run's id and its output."""
    with tempfile.TemporaryDirectory(prefix="pycron-") as path:
        folder = StateFolder(path)
        folder.create()
        now = whole_milliseconds(time.time())
        run = Run(new_run_id(), "manual", now, now, "running", env=env)
        return asyncio.run(
            _attempt(replace(job, retries=0), run, folder, node, partial(write, run.id))
        )


async def _attempt(
    job: Job, run: Run, folder: StateFolder, node: str, write: Callable[[bytes], None]
) -> Finish:
    stirred = asyncio.Event()
    supervisor = Supervisor(
        detect(), folder, lambda _: None, lambda *_: _DirectEcho(write), stirred.set
    )
    interrupt = partial(supervisor.end, run.id, "interrupted")
    stops = dict.fromkeys((signal.SIGINT, signal.SIGTERM, signal.SIGHUP), interrupt)
    handle_signals({**stops, signal.SIGCHLD: supervisor.children.reap})
    supervisor.launch(job, run)
    while not supervisor.exits:
        await stirred.wait()
        stirred.clear()
        supervisor.open_gates()
    supervisor.close()
    _, _, end, _ = supervisor.exits[0]
    return finish_record(job, JobState(), run, end, node, time.time())
