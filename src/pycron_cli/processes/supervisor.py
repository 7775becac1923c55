"""Each attempt from the opening of its gate to its result: timeout, output and exit."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pycron_cli.model.exits import EndedBy, Exit
from pycron_cli.processes.capture import Capture, Captures
from pycron_cli.processes.ending import Terminator
from pycron_cli.processes.family import why_gone
from pycron_cli.processes.invocation import LARGEST_SECRET, trimmed_secret
from pycron_cli.processes.masking import Masker
from pycron_cli.processes.memory import MemoryWatch
from pycron_cli.processes.pipes import Pipe, Pipes
from pycron_cli.processes.protocol import Kept
from pycron_cli.processes.spawner import ReadyGate
from pycron_cli.processes.values import BadValuesError, read_values, remove_values_file
from pycron_cli.processes.workers import Workers
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.output import OutputFiles, OutputWriter
from pycron_cli.system.loop import Loop, Timer
from pycron_cli.system.process_table import ProcessTable
from pycron_cli.system.reaper import Reaped, Reaper
from pycron_cli.system.signals import code_and_signal
from pycron_cli.system.strangers import watch_stranger

_FENCE_GRACE = 4.0  # from TERM to KILL: other nodes take over 5 s after the fence


class _Live:
    """An attempt that has no result yet."""

    __slots__ = (
        "capture",
        "detail",
        "ended_by",
        "fault",
        "is_being_ended",
        "kept",
        "masker",
        "reaped",
        "timer",
        "writer",
    )

    def __init__(self, kept: Kept, writer: OutputWriter) -> None:
        self.kept, self.writer = kept, writer
        self.capture: Capture | None = None
        self.timer: Timer | None = None
        self.reaped: Reaped | None = None
        self.ended_by: EndedBy | None = None
        self.detail: str | None = None
        self.fault: str | None = None
        self.masker: Masker | None = None
        self.is_being_ended = False


class Supervisor:
    """Watches running attempts, ends those that must end, and gives each its result."""

    def __init__(
        self,
        loop: Loop,
        folder: StateFolder,
        table: ProcessTable,
        reaper: Reaper,
        pipes: Pipes,
        captures: Captures,
        workers: Workers,
        finished: Callable[[Kept], None],
    ) -> None:
        self._loop, self._folder, self._table, self._reaper = loop, folder, table, reaper
        self._pipes, self._captures = pipes, captures
        self._terminator = Terminator(loop, workers, table)
        self._memory = MemoryWatch(loop, workers, table, self._end_oversized)
        self._finished = finished
        self._live: dict[str, _Live] = {}
        self._fence: Timer | None = None
        self.is_fenced_off = False

    def __len__(self) -> int:
        return len(self._live)

    def running(self) -> list[Kept]:
        return [live.kept for live in self._live.values()]

    def start(self, gates: list[tuple[ReadyGate, str]]) -> None:
        """Each gate comes with the line that opens it."""
        attempts = []
        for ready, line in gates:  # first of all, as each job is waiting
            attempts.append(Kept(ready.terms, ready.child, time.time(), time.monotonic()))
            ready.gate.open(self._loop, line)
        for (ready, _), kept in zip(gates, attempts, strict=True):
            ready.on_exit = partial(
                self._exited, self._watch(kept, ready.gate.pipe, ready.gate.secrets, resume=False)
            )
            if ready.reaped:
                ready.on_exit(ready.reaped._replace(at=kept.started_monotonic))

    def adopt(self, kept: Kept) -> None:
        child, pipe = kept.child, None
        if child.pipe:
            with suppress(OSError):
                pipe = self._pipes.reopen(child.pipe)._replace(private=False)
        live = self._watch(kept, pipe, _read_again(kept.terms.secret_files), resume=True)
        if why := why_gone(self._table, child):
            self._finish(live, why)
        else:
            watch_stranger(self._loop, self._table, child.pid, partial(self._exited, live))

    def end(self, key: str, ended_by: EndedBy, why: str | None = None) -> None:
        self._reaper.reap()  # it may have ended in time, while we were frozen
        if (live := self._live.get(key)) and not live.ended_by:
            live.ended_by, live.detail, live.is_being_ended = ended_by, why, True
            self._terminator.end(live.kept, partial(self._gone, live))

    def set_fence(self, deadline: float) -> None:
        """The keeper holds it, so that it works though the scheduler is frozen or dead."""
        if self._fence:
            self._fence.cancel()
        self.is_fenced_off = False
        self._fence = self._loop.call_later(deadline - time.monotonic(), self._end_fenced)

    def _end_oversized(self, kept: Kept) -> None:
        """At once, as it may go on growing for as long as it is given."""
        live = self._live[kept.terms.key]
        if not live.ended_by:
            self.end(kept.terms.key, "timeout")
            live.fault = (
                f"it used more than its max_memory of {(kept.terms.max_memory or 0) / 1e6:,.0f} MB"
            )
        self._terminator.hurry(kept.terms.key, 0)

    def _end_fenced(self) -> None:
        self.is_fenced_off = True
        for key, live in list(self._live.items()):
            if live.kept.terms.fenced:
                self.end(
                    key, "timeout", "this node was cut off from etcd for longer than lost_after"
                )
                self._terminator.hurry(key, _FENCE_GRACE)

    def _watch(
        self, kept: Kept, pipe: Pipe | None, secrets: tuple[bytes, ...] | None, resume: bool
    ) -> _Live:
        terms = kept.terms
        files = OutputFiles(self._folder, terms.job, terms.run, terms.attempt)
        self._live[terms.key] = live = _Live(kept, OutputWriter(files, terms.max_output, resume))
        live.masker = Masker(secrets) if secrets != () else None
        if pipe:
            live.capture = self._captures.add(terms, pipe, live.writer, live.masker)
        if terms.max_memory:
            self._memory.watch(kept)
        if terms.timeout is not None:
            left = kept.started_monotonic + terms.timeout - time.monotonic()
            live.timer = self._loop.call_later(left, partial(self.end, terms.key, "timeout"))
        if terms.fenced and self.is_fenced_off:  # only one that is adopted can be so
            self._fence = self._loop.call_later(0, self._end_fenced)
        return live

    def _exited(self, live: _Live, reaped: Reaped) -> None:
        live.reaped = reaped
        if live.is_being_ended:  # the next run must not meet what is left of this one
            self._terminator.look_again()
        else:
            self._finish(live)

    def _gone(self, live: _Live) -> None:
        live.is_being_ended = False
        if live.reaped:
            self._finish(live)

    def _finish(
        self, live: _Live, if_unknown: str = "it outlived its keeper, and no exit status was kept"
    ) -> None:
        kept, reaped = live.kept, live.reaped
        del self._live[kept.terms.key]
        if live.timer:
            live.timer.cancel()
        if live.capture:
            self._captures.drain(live.capture)
        code, signal = code_and_signal(reaped.status if reaped else None)
        values, fault = ((), None) if live.ended_by or signal else _values_of(live)
        remove_values_file(kept.child.values_file)
        kept.exit = Exit(
            started=kept.started,
            duration=reaped.at - kept.started_monotonic if reaped else None,
            code=code,
            signal=signal,
            ended_by=live.ended_by,
            detail=live.detail or (if_unknown if code is None and not signal else None),
            cpu=reaped.cpu if reaped else None,
            output_bytes=live.writer.total,
            truncated=live.writer.truncated,
            ended=time.time() if reaped else None,
            fault=live.fault or (fault if code is not None else None),
            peak_memory=self._memory.take_peak(kept.terms.key),
            values=values,
        )
        self._finished(kept)


def _values_of(live: _Live) -> tuple[tuple[tuple[str, str], ...], str | None]:
    """What it has left for its followers, or else what is wrong with that."""
    path, masker = live.kept.child.values_file, live.masker
    try:
        values = read_values(path) if path else ()
    except BadValuesError as error:
        return (), str(error)
    if masker and any(masker.is_in(value) for _, value in values):
        return (), "PYCRON_OUTPUT holds one of its secrets"
    return values, None


def _read_again(secret_files: tuple[str, ...]) -> tuple[bytes, ...] | None:
    """Only to mask them. None if one cannot be had."""
    secrets = []
    try:
        for path in secret_files:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                secrets.append(trimmed_secret(file.read(LARGEST_SECRET) or b""))
    except OSError:
        return None
    return tuple(secrets)
