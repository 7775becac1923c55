"""The scheduler's life: starting up, the heartbeat, and stopping or restarting."""

import asyncio
import math
import os
import signal
import time
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from pycron_cli import __version__
from pycron_cli.engine.effects import Alert, Refused
from pycron_cli.model.control import SchedulerView
from pycron_cli.model.records import Record
from pycron_cli.runtime.alerts.delivery import Delivery
from pycron_cli.runtime.alerts.monitor import Monitor
from pycron_cli.runtime.console import Console
from pycron_cli.runtime.identity import jitter_seed, node_name
from pycron_cli.runtime.launch import READY, Plan, become_scheduler
from pycron_cli.runtime.loading import Loader
from pycron_cli.runtime.parcel import Parcel
from pycron_cli.runtime.recovery import recover, save_everything
from pycron_cli.runtime.requests import Requests
from pycron_cli.runtime.scheduler import Scheduler
from pycron_cli.runtime.server import ControlServer
from pycron_cli.runtime.signals import handle_signals, has_terminal
from pycron_cli.runtime.system import detect, scratch_file
from pycron_cli.runtime.systemd import Systemd
from pycron_cli.runtime.tasks import in_background
from pycron_cli.runtime.upkeep import Upkeep
from pycron_cli.store.folder import StateFolder, StoreError, is_same_file

_HEARTBEAT = 4.9  # a clock step is noticed within 5 s
_ECHO = 0.05
_FLUSH_AT_STOP, _FLUSH_AT_RESTART = 15.0, 3.0


class Service:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._folder = folder = StateFolder(plan.folder)
        self._lock = folder.lock() if plan.lock is None else plan.lock
        self._systemd = Systemd()
        self._parcel = Parcel(plan.parcel)
        config, console = self._parcel.config, Console(plan.mode, plan.quiet)
        self._scheduler = scheduler = Scheduler(
            config, folder, detect(), console, node_name(config), jitter_seed(config)
        )
        self._loader = Loader(scheduler)
        self._upkeep = Upkeep(scheduler)
        self._delivery = Delivery(scheduler)
        self._monitor = Monitor(scheduler, self._troubles)
        self._server = ControlServer(folder, Requests(scheduler, self._loader, self).answer)
        self._since = time.time()
        self._had_terminal = has_terminal() and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
        # In a restart, the next scheduler's parcel and variables.
        self._successor: tuple[int, dict[str, str]] | None = None
        self._signalled = -math.inf
        self._may_exit = asyncio.Event()

    async def run(self) -> None:
        await self._start()
        in_background(self._beat())
        await self._may_exit.wait()
        scheduler = self._scheduler
        scheduler.engine.stopping = True
        scheduler.supervisor.spawner.discard_all()
        if scheduler.sharing:
            await scheduler.sharing.leave(coming_back=self._successor is not None)
        await self._delivery.flush(_FLUSH_AT_RESTART if self._successor else _FLUSH_AT_STOP)
        if self._plan.once:
            await self._upkeep.sweep()
        await self._finish()

    def view(self) -> SchedulerView:
        scheduler, engine = self._scheduler, self._scheduler.engine
        return SchedulerView(
            pid=os.getpid(),
            version=__version__,
            node=engine.context.node,
            since=self._since,
            daemon=self._plan.mode == "notices",
            source=scheduler.config.source,
            file_changed=self._loader.file_changed(),
            jobs=sum(not entry.removed for entry in engine.entries.values()),
            running=len(scheduler.supervisor.running()),
            stopping=engine.stopping,
            troubles=(*self._troubles(), *self._reload_trouble()),
            cluster=scheduler.sharing.view() if scheduler.sharing else None,
        )

    def stop(self, now: bool) -> None:
        scheduler, supervisor = self._scheduler, self._scheduler.supervisor
        if not scheduler.engine.stopping or self._successor:
            scheduler.engine.stopping, self._successor = True, None
            supervisor.spawner.discard_all()
            self._systemd.notify("STOPPING=1")
            scheduler.note("stopping", running=sorted(set(supervisor.running().values())))
            if (patience := scheduler.config.settings.shutdown_timeout) is not None:
                asyncio.get_running_loop().call_later(patience, self.stop, True)
        for run_id in supervisor.running() if now else ():
            supervisor.end(run_id, "the scheduler was stopped")

    async def restart(self, environment: dict[str, str] | None) -> None:
        """By exec, so that running jobs stay our children and no exit status is lost."""
        if self._plan.once:
            raise Refused("the scheduler is running once, and will stop by itself")
        if environment is None or self._plan.mode != "notices":
            environment = os.environ | self._systemd.variables
        parcel = scratch_file()
        async with self._loader.one_at_a_time:
            try:
                await self._loader.read_into(parcel, environment)
                Parcel(parcel)
                if self._scheduler.engine.stopping:
                    raise Refused("the scheduler is stopping")
            except BaseException:
                os.close(parcel)
                raise
        self._scheduler.engine.stopping, self._successor = True, (parcel, environment)
        self._may_exit.set()

    async def _start(self) -> None:
        scheduler, plan = self._scheduler, self._plan
        saved = scheduler.journal.open()
        if cluster := scheduler.config.cluster:
            from pycron_cli.runtime.sharing import Sharing

            scheduler.sharing = Sharing(scheduler, cluster, saved)
            await scheduler.sharing.link.try_first()
        self._monitor.serve()
        await self._server.listen()
        recover(scheduler, self._loader, self._parcel, saved, plan)
        for descriptor in (plan.parcel, *plan.pipes):
            os.close(descriptor)
        scheduler.observers += [
            self._delivery.observe,
            self._monitor.observe,
            self._upkeep.observe,
            self._check_done,
        ]
        handle_signals(
            {
                signal.SIGTERM: self._stop_signal,
                signal.SIGINT: self._stop_signal,
                signal.SIGHUP: self._hang_up,
                signal.SIGCHLD: scheduler.supervisor.children.reap,
            }
        )
        if scheduler.sharing:
            scheduler.sharing.link.start()
        scheduler.turn()
        self._systemd.notify("READY=1")
        if plan.report_to is not None:
            with suppress(OSError):
                os.write(plan.report_to, READY)
            os.close(plan.report_to)

    async def _finish(self) -> None:
        scheduler, console = self._scheduler, self._scheduler.console
        await self._server.let_replies_out()
        await console.flush()
        console.abandon()
        self._upkeep.report_dropped_lines()
        for _ in range(500):
            if scheduler.supervisor.launching and self._successor:
                await asyncio.sleep(0.01)
        scheduler.note("stopped", **self._parting_details())
        scheduler.turn()
        await console.flush()
        # Nothing is awaited from here on, so no exit can be reaped and then not committed.
        scheduler.turn()
        scheduler.journal.close()
        self._server.unlink()
        if self._successor:
            parcel, environment = self._successor
            pipes = tuple(scheduler.supervisor.hand_over())
            plan = replace(self._plan, parcel=parcel, lock=self._lock, pipes=pipes, report_to=None)
            become_scheduler(plan, scheduler.config.source.path, environment)
        scheduler.supervisor.close()

    def _parting_details(self) -> dict[str, Any]:
        if self._plan.once:
            entries = self._scheduler.engine.entries.values()
            first = min(entries, key=lambda entry: entry.next_event(), default=None)
            due = first.next_event() if first else math.inf
            return {"next_due": first.job.zone.iso(due) if first and due < math.inf else None}
        return {"restarting": True} if self._successor else {}

    def _check_done(self, _records: list[Record], _alerts: list[Alert]) -> None:
        scheduler = self._scheduler
        leaving = scheduler.engine.stopping or self._plan.once
        agreed = not scheduler.sharing or scheduler.sharing.is_quiet
        if leaving and scheduler.supervisor.idle and agreed:
            self._may_exit.set()

    def _stop_signal(self) -> None:
        # Wrappers such as timeout(1) deliver one signal twice: to us, and to our group.
        if time.monotonic() - self._signalled > _ECHO:
            self._signalled = time.monotonic()
            self.stop(now=self._scheduler.engine.stopping and not self._successor)

    def _hang_up(self) -> None:
        if self._had_terminal and not has_terminal():
            self.stop(now=False)
        else:
            in_background(self._loader.reload_quietly())

    def _troubles(self) -> list[str]:
        sharing = self._scheduler.sharing
        return [each for each in (self._upkeep.trouble, sharing and sharing.trouble) if each]

    def _reload_trouble(self) -> list[str]:
        failure = self._loader.failure
        return [f"the last reload failed: {failure.diagnostics[0].summary}"] if failure else []

    async def _beat(self) -> None:
        watchdog = self._systemd.watchdog
        while True:
            await asyncio.sleep(min(_HEARTBEAT, watchdog / 2) if watchdog else _HEARTBEAT)
            if watchdog:
                self._systemd.notify("WATCHDOG=1")
            if not self._scheduler.engine.stopping:
                self._loader.watch()
                await self._mend_folder()
            self._scheduler.turn()

    async def _mend_folder(self) -> None:
        """Put back whatever has been deleted from under us."""
        folder, scheduler = self._folder, self._scheduler
        present = all(map(os.path.exists, (folder.database, folder.socket, folder.pipes)))
        if present and is_same_file(self._lock, folder.path):
            return
        try:
            folder.create()
            moved = not is_same_file(self._lock, folder.path)
            if moved:
                self._lock, old = folder.lock(), self._lock
                os.close(old)
            if moved or not os.path.exists(folder.database):
                save_everything(scheduler)
            await self._server.listen()
            scheduler.note("state_restored", error="files in the state folder were deleted")
        except (OSError, StoreError) as error:
            if not is_same_file(self._lock, folder.path) and folder.is_locked():
                raise SystemExit(f"pycron: {error}") from None
