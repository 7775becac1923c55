"""Jobs' output on its way from keepers to the console."""

import asyncio
import codecs
from collections import Counter
from collections.abc import Callable

from pycron_cli.processes.protocol import Shown
from pycron_cli.runtime.console.console import Console
from pycron_cli.runtime.console.writer import Writer

Send = Callable[[str, Shown], None]

_LONGEST_LINE = 16384
_REASSURE_EVERY = 0.5


class Echo:
    """Cuts output into whole lines, so that jobs do not garble each other, and paces keepers."""

    def __init__(self, console: Console, writer: Writer) -> None:
        self._console, self._writer = console, writer
        self._unfinished: dict[str, bytes] = {}  # each run's last line
        self._unacknowledged: Counter[str] = Counter()  # by keeper
        self._timer: asyncio.TimerHandle | None = None

    def write(self, job: str, run: str, data: bytes) -> None:
        """Empty data ends the run's last line."""
        rest = self._unfinished.pop(run, b"")
        lines, newline, rest = (rest + (data or b"\n" * bool(rest))).rpartition(b"\n")
        if newline:
            self._console.show_output(job, run, lines)
        if len(rest) > _LONGEST_LINE:
            _, used = codecs.utf_8_decode(rest, "replace", False)  # whole characters only
            self._console.show_output(job, run, rest[:used])
            rest = rest[used:]
        if rest:
            self._unfinished[run] = rest

    def count_dropped(self, lines: int) -> None:
        self._writer.dropped += lines

    def acknowledge(self, keeper: str, size: int, send: Send) -> None:
        """A keeper makes its jobs wait while too much of their output is unacknowledged."""
        self._unacknowledged[keeper] += size
        if not self._timer:
            self._pace(send)

    def _pace(self, send: Send) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if is_behind := self._writer.is_behind:
            self._writer.on_room = lambda: self._pace(send)
            self._timer = asyncio.get_running_loop().call_later(_REASSURE_EVERY, self._pace, send)
        for keeper, size in self._unacknowledged.items():
            send(keeper, Shown(0 if is_behind else size))
        if not is_behind:
            self._unacknowledged.clear()
