"""Each attempt from its launch to its exit: gate, timeout, output, and adoption after a restart."""

import asyncio
import os
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from pycron_cli.engine.effects import Exit
from pycron_cli.model.job import Job
from pycron_cli.model.state import Attempt, Run
from pycron_cli.runtime.processes.capture import Capture, Captures, Echo
from pycron_cli.runtime.processes.children import Children
from pycron_cli.runtime.processes.ending import Ender
from pycron_cli.runtime.processes.gate import Gate, Gatekeeper
from pycron_cli.runtime.processes.pipes import Pipe, Pipes
from pycron_cli.runtime.processes.spawner import Order, Spawner
from pycron_cli.runtime.signals import signal_name
from pycron_cli.runtime.system.portable import System
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.output import OutputFiles, OutputWriter

_DISK_BLOCK = 4096
_SLOWEST_SPAWN = 10.0


class _Live:
    __slots__ = ("attempt", "being_ended", "capture", "cpu", "exited_at", "timer", "writer")

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.capture: Capture | None = None
        self.writer: OutputWriter | None = None
        self.timer: asyncio.TimerHandle | None = None
        self.cpu: float | None = None
        self.exited_at: float | None = None
        self.being_ended = False


class Supervisor:
    def __init__(
        self,
        system: System,
        folder: StateFolder,
        save: Callable[[Attempt], None],
        echo: Callable[[str, str], Echo | None],
        stir: Callable[[], None],
    ) -> None:
        """`stir` asks for a turn, in which to commit what was saved and to collect `exits`."""
        self.boot = system.boot_id()
        self.children = Children()
        self.exits: list[tuple[str, Run, Exit, Attempt | None]] = []
        self.output_bytes = 0
        self.output_trouble: str | None = None
        self._system, self._folder = system, folder
        self._save_attempt, self._echo, self._stir = save, echo, stir
        self._loop = asyncio.get_running_loop()
        self._pid = os.getpid()
        self._pipes = Pipes(folder)
        self._gatekeeper = Gatekeeper(system, self._pipes)
        self.spawner = Spawner(self._gatekeeper, self._pipes, self.children)
        self._captures = Captures(system, self._pipes, self._wrote)
        self._ender = Ender(system)
        self._live: dict[str, _Live] = {}
        self._launching: dict[str, Order] = {}
        self._gated: list[tuple[Order, Gate, _Live]] = []

    def running(self) -> dict[str, str]:
        """The job of each run."""
        launching = {run_id: order.job.name for run_id, order in self._launching.items()}
        return launching | {run_id: live.attempt.job for run_id, live in self._live.items()}

    @property
    def idle(self) -> bool:
        return not (self._live or self._launching or self.exits)

    @property
    def launching(self) -> bool:
        return bool(self._launching or self._gated)

    def launch(self, job: Job, run: Run) -> None:
        """The attempt is saved to the journal. It starts at the `open_gates` after the commit."""
        order = self.spawner.obtain(job, run)
        if order.settled:
            return self._spawned(order)
        self._launching[run.id], order.ready = order, self._spawned
        if job.timeout is not None:
            end = Exit(error="reading its folder, user or env_file took longer than its timeout")
            order.timer = self._loop.call_later(
                max(job.timeout, _SLOWEST_SPAWN), self._abandon, order, end
            )
        return None

    def open_gates(self) -> None:
        gated, self._gated = self._gated, []
        for _, gate, live in gated:
            live.attempt.started, live.attempt.started_monotonic = time.time(), time.monotonic()
            gate.open()
        for order, gate, live in gated:
            self._watch(live, gate.pipe, resume=False)
            order.ended = partial(self._exited, live)
            if order.exit:
                self._exited(live, *order.exit)

    def end(self, run_id: str, why: str) -> None:
        if order := self._launching.get(run_id):
            self._abandon(order, Exit(ended_by="cancelled", detail=why))
        elif live := self._live.get(run_id):
            self._end(live, why)

    def adopt(self, attempts: Iterable[Attempt], handed_over: bool) -> None:
        """Take charge of what an earlier scheduler started. `handed_over`: it was this process."""
        pipes, attempts = self._pipes.inherited(), list(attempts)
        pids = [attempt.pid for attempt in attempts if attempt.boot == self.boot]
        births = {found.pid: found.born for found in self._system.find(pids)}
        for attempt in attempts:
            live = self._live[attempt.run.id] = _Live(attempt)
            self._watch(live, pipes.pop(attempt.pipe or "", None), resume=True)
            same_boot = attempt.boot == self.boot
            if attempt.status is not None:
                live.exited_at = time.monotonic()
                if not handed_over:  # by now its process group may be someone else's
                    self._finish(live)
            elif handed_over and attempt.parent == self._pid:
                self.children.watch(attempt.pid, partial(self._exited, live))
            elif same_boot and births.get(attempt.pid, attempt.born + 1) <= attempt.born:
                self._system.watch_stranger(attempt.pid, partial(self._exited, live, cpu=None))
            else:
                self._finish(live)
            if attempt.ended_by and attempt.run.id in self._live:
                self._pursue(live)
        for pipe in pipes.values():  # a background child may hold one, and must not block
            Capture(self._captures, pipe, None, None).drain()

    def save_all(self) -> None:
        for live in self._live.values():
            self._save(live.attempt)

    def hand_over(self) -> list[int]:
        """The descriptors that must stay open across an exec, lest a job's last words be lost."""
        self._pipes.remove_spares()
        self._gatekeeper.restore_limit()
        return [capture.pipe.reader for capture in self._captures.open]

    def close(self) -> None:
        """Background children outlive us, and would block once their pipes filled."""
        for capture in list(self._captures.open):
            capture.drain()
        for capture in self._captures.open:
            os.set_blocking(capture.pipe.reader, True)
            self._pipes.remove(capture.pipe)
            with suppress(OSError):
                subprocess.Popen(
                    ["/bin/cat"], stdin=capture.pipe.reader, stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL, start_new_session=True,
                )  # fmt: skip
        self._pipes.remove_spares()

    def _spawned(self, order: Order) -> None:
        job, run, gate = order.job, order.run, order.gate
        self._launching.pop(run.id, None)
        if order.timer:
            order.timer.cancel()
        if gate:
            attempt = Attempt(
                job.name, run, gate.pid, gate.born, self.boot, self._pid, gate.pipe.name,
                time.time(), time.monotonic(), job.timeout, job.kill_after, job.max_output,
            )  # fmt: skip
            self._live[run.id] = live = _Live(attempt)
            self._gated.append((order, gate, live))
            self._save(attempt)
        else:
            self._report(job.name, run, Exit(error=order.error))

    def _abandon(self, order: Order, end: Exit) -> None:
        """Give up on a spawn, which may be hanging."""
        if self._launching.get(order.run.id) is order:
            del self._launching[order.run.id]
            self.spawner.discard(order)
            self._report(order.job.name, order.run, end)

    def _report(self, job: str, run: Run, end: Exit, attempt: Attempt | None = None) -> None:
        self.exits.append((job, run, end, attempt))
        self._stir()

    def _watch(self, live: _Live, pipe: Pipe | None, resume: bool) -> None:
        attempt, run = live.attempt, live.attempt.run
        files = OutputFiles(self._folder, attempt.job, run.id, run.attempt)
        live.writer = OutputWriter(files, attempt.max_output, resume)
        if pipe:
            live.capture = Capture(
                self._captures, pipe, live.writer, self._echo(attempt.job, run.id)
            )
        if attempt.timeout is not None:
            deadline = attempt.started_monotonic + attempt.timeout
            live.timer = self._loop.call_at(deadline, self._end, live, None)

    def _wrote(self, size: int, writer: OutputWriter) -> None:
        before = self.output_bytes
        earlier = writer.total - size
        growth = min(writer.total, writer.limit) - min(earlier, writer.limit)
        self.output_bytes += growth + (0 if earlier else _DISK_BLOCK)
        trouble = writer.failure and f"cannot save job output: {writer.failure.strerror}"
        if (trouble and not self.output_trouble) or before >> 16 != self.output_bytes >> 16:
            self._stir()
        self.output_trouble = trouble or self.output_trouble

    def _end(self, live: _Live, why: str | None) -> None:
        """`why` is None for a timeout."""
        attempt = live.attempt
        if not attempt.ended_by:
            attempt.ended_by, attempt.detail = "cancelled" if why else "timeout", why
            self._save(attempt)
            self._pursue(live)

    def _pursue(self, live: _Live) -> None:
        live.being_ended = True
        self._ender.end(live.attempt, partial(self._gone, live))

    def _gone(self, live: _Live) -> None:
        live.being_ended = False
        if live.exited_at is not None:
            self._finish(live)

    def _exited(self, live: _Live, status: int | None, cpu: float | None) -> None:
        live.attempt.status, live.cpu, live.exited_at = status, cpu, time.monotonic()
        if live.being_ended:  # the next run must not meet what is left of this one
            self._save(live.attempt)
            self._ender.look_again()
        else:
            self._finish(live)

    def _finish(self, live: _Live) -> None:
        attempt, writer = live.attempt, live.writer
        del self._live[attempt.run.id]
        if live.timer:
            live.timer.cancel()
        if live.capture:
            live.capture.drain()
        if writer and writer.total and not writer.failure:
            self.output_trouble = None
        code = None if attempt.status is None else os.waitstatus_to_exitcode(attempt.status)
        end = Exit(
            started=attempt.started,
            duration=None if live.exited_at is None else live.exited_at - attempt.started_monotonic,
            code=code if code is not None and code >= 0 else None,
            signal=signal_name(-code) if code and code < 0 else None,
            ended_by=attempt.ended_by,
            detail=attempt.detail or (self._why_unknown(live) if code is None else None),
            cpu=live.cpu,
            output_bytes=writer.total if writer else 0,
            truncated=bool(writer and writer.truncated),
        )
        self._report(attempt.job, attempt.run, end, attempt)

    def _why_unknown(self, live: _Live) -> str:
        if live.exited_at is not None:
            return "it outlived the scheduler that started it, and the system kept no exit status"
        if live.attempt.boot != self.boot:
            return "the machine or container restarted while it ran"
        return "it ended while no scheduler was running"

    def _save(self, attempt: Attempt) -> None:
        self._save_attempt(attempt)
        self._stir()
