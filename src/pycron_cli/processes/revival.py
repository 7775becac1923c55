"""Starting a daemon's scheduler again when it dies.

The keeper on duty holds a lock on the state folder's `revival` file. Whoever deletes that file
calls the revival off: `pycron stop` does, and so does each scheduler that starts.
"""

import fcntl
import os
import time
from contextlib import suppress

from pycron_cli.processes.protocol import Revive
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.files import is_same_file, open_private
from pycron_cli.system.loop import Loop
from pycron_cli.system.programs import spawn
from pycron_cli.system.reaper import Reaper

_FIRST_WAIT, _LONGEST_WAIT = 0.125, 60.0
_STEADY_AFTER = 60.0  # a scheduler that lived this long did not die in a row
_LOOK_EVERY = 0.1


class Reviver:
    """Restarts the scheduler until one takes over, waiting twice as long after each death."""

    def __init__(
        self, loop: Loop, folder: StateFolder, reaper: Reaper, descriptor_limit: int | None
    ) -> None:
        self._loop, self._folder, self._reaper = loop, folder, reaper
        # The scheduler hands its limit on to jobs, so it must not inherit our raised one.
        restore = f'ulimit -Sn {descriptor_limit}; exec "$@"'
        self._prefix = ("/bin/sh", "-c", restore, "sh") if descriptor_limit else ()
        self._instructions = Revive()
        self._marker: int | None = None
        self._since = time.monotonic()
        self._deaths = 0
        self._due: float | None = None  # None while a scheduler that we started is alive

    @property
    def is_on_duty(self) -> bool:
        return self._marker is not None and is_same_file(self._marker, self._folder.revival)

    def configure(self, instructions: Revive) -> None:
        self.stand_down()
        self._instructions = instructions
        if instructions.argv:
            with suppress(OSError):
                self._folder.cancel_revival()
                self._marker = open_private(self._folder.revival, os.O_RDONLY)
                fcntl.flock(self._marker, fcntl.LOCK_EX)

    def stand_down(self) -> None:
        if self.is_on_duty:
            self._folder.cancel_revival()
        if self._marker is not None:
            os.close(self._marker)
            self._marker = None

    def scheduler_left(self) -> None:
        if self.is_on_duty:
            in_a_row = time.monotonic() - self._since < _STEADY_AFTER
            self._deaths = self._instructions.deaths if in_a_row else 0
            self._count_death()
            self._look()

    def _count_death(self) -> None:
        self._deaths += 1
        self._due = time.monotonic() + min(_FIRST_WAIT * 2 ** min(self._deaths, 20), _LONGEST_WAIT)

    def _look(self) -> None:
        """The folder stays locked through a restart, which is no death unless it fails."""
        if self.is_on_duty:
            self._loop.call_later(_LOOK_EVERY, self._look)
            if self._due and time.monotonic() >= self._due and not self._folder.is_locked():
                self._start()

    def _start(self) -> None:
        self._due, began = None, time.monotonic()
        argv = (*self._prefix, *self._instructions.argv, str(self._deaths))
        try:
            pid = spawn(argv, stdout=2, stderr=2, pass_fds=self._instructions.descriptors)
        except OSError:
            self._count_death()
        else:
            self._reaper.watch(pid, began, lambda _: self._count_death())
