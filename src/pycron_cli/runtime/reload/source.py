"""The jobfile on disk, as a scheduler sees it: read and looked at, but never on the loop."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import msgspec

from pycron_cli.jobfile.files import current_stamp
from pycron_cli.model.config import Config, Source, Stamp
from pycron_cli.model.diagnostics import file_error
from pycron_cli.runtime.reload.compiled import CompiledJobfile, UnreadableError
from pycron_cli.system.files import scratch_file
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.programs import own_program
from pycron_cli.system.tasks import in_thread

_SLOWEST_LOAD = 300.0
_SLOWEST_LOOK = 2.0


@asynccontextmanager
async def read_jobfile(
    source: Source, helpers: Helpers, again: int | None = None
) -> AsyncIterator[CompiledJobfile]:
    """From the disk, or `again` from the texts in that compiled jobfile."""
    arguments = [msgspec.json.encode(source).decode()] if again is None else []
    argv = own_program("runtime.reload.reader", *arguments)
    stdin = subprocess.DEVNULL if again is None else again
    descriptor = None
    try:
        descriptor = scratch_file()
        if code := await helpers.run(argv, _SLOWEST_LOAD, stdin=stdin, stdout=descriptor):
            cause = f"could not be read: the reader ended with status {code}"
            raise file_error(source.path, cause, "if pycron was upgraded, run `pycron restart`")
        yield CompiledJobfile(descriptor)
    except OSError as error:
        cause = f"could not be read: {error.strerror or 'too slow'}"
        raise file_error(source.path, cause) from None
    except UnreadableError:
        cause = "needs the pycron that is now installed, and an earlier one is running"
        raise file_error(source.path, cause, "run `pycron restart`") from None
    finally:
        if descriptor is not None:
            os.close(descriptor)


def refuse_vanished_includes(old: Config, new: Config) -> None:
    """A folder that is away for a moment, as in a deploy or a remount, must not remove its jobs."""
    if set(old.found_includes) & set(new.absent_includes):
        fix = "bring it back, or take it out of [settings] include"
        raise file_error(old.source.path, "an included folder that had jobs is not there", fix)


class Stamper:
    """Looks at the jobfile's files in a thread, as a glob can be slow and a mount can hang."""

    def __init__(self) -> None:
        self._looking: asyncio.Future[Stamp] | None = None

    async def look(self, config: Config, patience: float | None = _SLOWEST_LOOK) -> Stamp | None:
        """None if that cannot be learned in time. Those who ask meanwhile share one look."""
        if not self._looking or self._looking.done():
            self._looking = in_thread(
                partial(current_stamp, config.source, config.settings.include)
            )
        try:
            return await asyncio.wait_for(asyncio.shield(self._looking), patience)
        except OSError:
            return None
