"""A whole scheduler: building its parts, starting them in order, and shutting them down."""

import asyncio
import os
import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec import UNSET
from msgspec.structs import replace

from pycron_cli import __version__
from pycron_cli.engine import Engine
from pycron_cli.model import events, notices
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.faults import describe_fault
from pycron_cli.model.ledger import Ledger
from pycron_cli.processes import protocol
from pycron_cli.runtime.alerts.alerts import Alerts
from pycron_cli.runtime.alerts.outbox import Outbox
from pycron_cli.runtime.attempts.dispatch import Dispatcher
from pycron_cli.runtime.attempts.gates import LONGEST_LEAD
from pycron_cli.runtime.console.console import Console
from pycron_cli.runtime.console.echo import Echo
from pycron_cli.runtime.console.writer import Writer
from pycron_cli.runtime.control.requests import Requests
from pycron_cli.runtime.control.server import ControlServer
from pycron_cli.runtime.daemon.launch import READY, Plan, become_scheduler
from pycron_cli.runtime.daemon.lifecycle import Lifecycle
from pycron_cli.runtime.daemon.systemd import Systemd
from pycron_cli.runtime.disk.flusher import Flusher
from pycron_cli.runtime.disk.monitor import DiskMonitor
from pycron_cli.runtime.disk.repair import FolderLock
from pycron_cli.runtime.disk.sweeper import Sweeper
from pycron_cli.runtime.driver import Driver
from pycron_cli.runtime.identity import jitter_seed, new_id, node_name, origin_of
from pycron_cli.runtime.metrics.monitor import Monitor
from pycron_cli.runtime.recovery import pauses_in, recover
from pycron_cli.runtime.reload.compiled import CompiledJobfile
from pycron_cli.runtime.reload.reloader import Reloader
from pycron_cli.runtime.scheduler import Scheduler
from pycron_cli.runtime.status import Status
from pycron_cli.runtime.turn import Turn
from pycron_cli.store.database import Database, Saved
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History
from pycron_cli.store.identity import Identity, write_identity
from pycron_cli.store.journal import Journal
from pycron_cli.store.ledger import LocalLedger
from pycron_cli.store.runlog import RunLog
from pycron_cli.store.unsaved import UnsavedMark
from pycron_cli.system.helpers import Helpers
from pycron_cli.system.process_table import process_table, uptime
from pycron_cli.system.reaper import Reaper
from pycron_cli.system.signals import handle_signals
from pycron_cli.system.tasks import in_background, wait_until

if TYPE_CHECKING:
    from pycron_cli.cluster.client import EtcdClient

_HEARTBEAT = 4.9  # a clock step is noticed within 5 s
_ALERTS_AT_STOP, _ALERTS_AT_RESTART = 15.0, 3.0
_SLOWEST_LAUNCH = 5.0
_BOOT_LASTS = 300.0
_JSON_WINDOW = 1 << 15  # of output on its way to the console, as each short line is a long event


class Service:
    """The only object that knows every part. No part is handed this one."""

    def __init__(
        self, plan: Plan, lock: FolderLock, reaper: Reaper, jobfile: CompiledJobfile
    ) -> None:
        config, helpers = jobfile.config, Helpers(reaper)
        self._plan, self._lock, self._reaper, self._first_jobfile = plan, lock, reaper, jobfile
        self._node = node_name(config)
        self._systemd = Systemd()
        self._etcd: EtcdClient | None = None
        self._meta: dict[str, bytes] = {}

        self._folder = folder = StateFolder(plan.folder)
        self._database, self._log = Database(folder), RunLog(folder)
        self._journal = journal = Journal(self._database, self._log, UnsavedMark(folder))
        boot, clustered = process_table().boot_id(), config.cluster is not None
        self._engine = Engine(
            self._node, jitter_seed(config), boot, new_id, LONGEST_LEAD, clustered
        )
        self._outbox = outbox = Outbox(config, journal, journal.record, new_id)
        self._driver = driver = Driver(self._engine.handle, outbox.note)
        jobs = self._engine.view

        self._writer = Writer()
        self._console = Console(plan.mode, self._writer, driver.note)
        self._disk = DiskMonitor(journal, self._log, driver.note)
        self._flusher = Flusher(journal, self._database, driver.turn)
        self._sweeper = Sweeper(folder, driver, helpers)
        echo = Echo(self._console, self._writer)
        dispatcher = Dispatcher(folder, reaper, journal, driver, echo, self._disk.count_output)
        self._keepers, self._attempts = dispatcher.keepers, dispatcher.attempts

        self._reloader = Reloader(
            config, plan.jobfile, driver, jobs, helpers, self._console, self._configure
        )
        self._alerts = Alerts(
            outbox, origin_of(config, plan.folder), jobs.job, History(folder), helpers, driver,
            self._flusher.flush,
        )  # fmt: skip
        self._lifecycle = Lifecycle(
            plan, driver, self._attempts, helpers, self._systemd, self._cancel_revival
        )
        self._status = status = Status(
            plan, self._node, jobs, self._attempts, self._reloader, self._lifecycle, self._disk,
            journal.try_commit, outbox.undelivered,
        )  # fmt: skip
        self._monitor = Monitor(jobs, driver, status.unhealthy, outbox.undelivered)
        self._requests = requests = Requests(
            driver, jobs, self._lifecycle, status.describe, self._reloader.reload,
            self._flusher.flush, status.obstacle, self._alerts.try_out,
        )  # fmt: skip
        self._server = ControlServer(folder, requests.answer)

    async def run(self, deaths: int, failure: JobfileError | None) -> None:
        """`deaths` counts those that led to this revival. `failure` is why the jobs are stale."""
        await self._start(deaths, failure)
        in_background(self._beat())
        await self._lifecycle.may_exit.wait()
        await self._shut_down()

    # Starting.

    async def _start(self, deaths: int, failure: JobfileError | None) -> None:
        plan, driver = self._plan, self._driver
        asyncio.get_running_loop().set_exception_handler(self._contain)
        self._keepers.start((plan.jobfile,) if plan.is_daemon else ())
        saved = self._journal.open()
        self._outbox.restore(saved.letters, saved.backlogs)
        self._meta, ledger = saved.meta, await self._open_ledger(saved)
        self._monitor.serve(self._reloader.config.settings.metrics)
        await self._server.bind()
        self._arrange_revival(deaths)  # before the keeper that revived us stands down
        self._set_room(self._first_jobfile)
        self._database.reserve(self._journal.room)  # it flushes, so before slots begin to count
        await self._recover(saved, deaths, failure)
        self._handle_signals()
        driver.observe("disk", self._look_after_disk)  # first, as a gate may be waiting for it
        driver.observe("console", self._console.observe)
        self._alerts.start()
        driver.observe("metrics", self._monitor.observe)
        scheduler = Scheduler(self._engine, ledger, self._journal, self._attempts, self._outbox)
        driver.start(scheduler.turn, before=self._keepers.poll)
        if self._etcd:
            self._etcd.start()
        driver.observe("lifecycle", self._exit_when_done)
        driver.request_turn()
        await self._server.serve()
        self._systemd.notify("READY=1")
        if plan.report_to is not None:
            with suppress(OSError):
                os.write(plan.report_to, READY)
            os.close(plan.report_to)

    async def _open_ledger(self, saved: Saved) -> Ledger:
        config, local = self._reloader.config, LocalLedger(self._journal)
        if not config.cluster:
            return local
        from pycron_cli.runtime.membership import join_cluster

        ledger, self._etcd, peers = await join_cluster(
            config.cluster, config, saved, self._journal, local, self._engine.view, self._driver,
            self._keepers.set_fence, History(self._folder),
        )  # fmt: skip
        self._status.cluster, self._requests.ask_nodes = self._etcd, peers.ask
        return ledger

    async def _recover(self, saved: Saved, deaths: int, failure: JobfileError | None) -> None:
        plan, driver, jobs = self._plan, self._driver, self._engine.view
        count, file = self._first_jobfile.job_count, plan.source.path
        driver.note(notices.Started(os.getpid(), __version__, self._node, count, file, plan.folder))
        if deaths:
            driver.note(notices.Revived(deaths, error="the scheduler crashed or was killed"))
        if failure:
            self._reloader.report_failure(failure)
        self._reloader.load(self._first_jobfile, saved)
        if saved.set_aside:
            cause = (
                "the state was corrupt, so earlier slots are not run, and pauses come from the log"
            )
            driver.note(notices.StateSetAside(saved.set_aside, error=cause))
            log = History(self._folder).oldest_first("scheduler")
            for pause in pauses_in(log, jobs, driver.now()):
                driver.submit(pause)
        inventories, alive = await self._keepers.take_over()
        is_boot, log = uptime(process_table()) < _BOOT_LASTS, History(self._folder).newest_first()
        for event in recover(
            saved, inventories, alive, self._attempts, jobs, self._journal, log, plan.once, is_boot
        ):
            driver.submit(event)
        if running := self._attempts.running():
            driver.note(notices.Adopted(len(running)))

    def _arrange_revival(self, deaths: int) -> None:
        self._folder.cancel_revival()
        if self._plan.is_daemon:
            plan = replace(self._plan, reread=False, report_to=None, lock=None)
            self._keepers.set_revival(protocol.Revive(tuple(plan.argv()), (plan.jobfile,), deaths))

    def _cancel_revival(self) -> None:
        self._keepers.set_revival(protocol.Revive())
        with suppress(OSError):
            self._folder.cancel_revival()

    def _handle_signals(self) -> None:
        def hang_up() -> None:
            if self._lifecycle.has_lost_terminal:
                self._lifecycle.stop(now=False)
            elif not self._lifecycle.is_stopping:
                in_background(self._reloader.reload_quietly())

        stops = dict.fromkeys((signal.SIGTERM, signal.SIGINT), self._lifecycle.on_stop_signal)
        others = {signal.SIGHUP: hang_up, signal.SIGCHLD: self._reaper.reap}
        handle_signals(asyncio.get_running_loop(), stops | others)

    # Running.

    def _configure(self, jobfile: CompiledJobfile) -> None:
        plan, config, settings = self._plan, jobfile.config, jobfile.config.settings
        self._log.settings = settings
        self._lifecycle.shutdown_timeout = settings.shutdown_timeout
        self._attempts.gates.most_prepared = settings.max_parallel
        self._sweeper.configure(settings)
        wishes = protocol.Configure(
            not (plan.quiet or plan.is_daemon),
            env_files=jobfile.has_env_files,
            unsafe=plan.source.allow_unsafe_permissions,
        )
        self._keepers.configure(
            replace(wishes, window=_JSON_WINDOW) if plan.mode == "json" else wishes
        )
        if self._etcd:
            self._etcd.configure(config)
        with self._driver.containing("alerts"):
            self._alerts.configure(config, jobfile.has_pings)
        with self._driver.containing("metrics"):
            self._monitor.move(settings.metrics)
        self._set_room(jobfile)
        self._write_identity()

    def _set_room(self, jobfile: CompiledJobfile) -> None:
        with suppress(OSError):
            disk, max_disk = os.statvfs(self._plan.folder), jobfile.config.settings.max_disk
            self._journal.set_room(max_disk, disk.f_bavail * disk.f_frsize, jobfile.job_count)

    def _write_identity(self) -> None:
        config = self._reloader.config
        identity = Identity.of(self._plan.source, config.settings.name)
        write_identity(self._folder, replace(identity, node=self._node if config.cluster else None))

    def _look_after_disk(self, turn: Turn) -> None:
        self._flusher.after_turn(self._attempts.awaited_commit, turn.wake)
        self._disk.check()
        if not self._lifecycle.is_stopping:
            self._sweeper.sweep_if_due(self._disk.bytes_written)

    def _exit_when_done(self, turn: Turn) -> None:
        leaving = self._lifecycle.is_stopping or self._plan.once
        has_more = turn.wake <= time.time() or (self._etcd and not self._etcd.is_idle)
        if leaving and self._attempts.is_idle and not has_more:
            self._lifecycle.may_exit.set()

    def _contain(self, _loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        self._driver.note_fault("scheduler", describe_fault(error) if error else context["message"])

    async def _beat(self) -> None:
        watchdog = self._systemd.watchdog
        while True:
            await asyncio.sleep(min(_HEARTBEAT, watchdog / 2) if watchdog else _HEARTBEAT)
            if watchdog:
                self._systemd.notify("WATCHDOG=1")
            with self._driver.containing("heartbeat"):
                if not self._lifecycle.is_stopping:
                    self._reloader.watch()
                    await self._repair_folder()
            self._driver.turn()

    async def _repair_folder(self) -> None:
        def store_again() -> None:
            self._database.recreate()
            self._driver.submit(events.StateDeleted())
            self._attempts.save_all()
            self._outbox.save_all()
            for name, value in self._meta.items():
                self._journal.save("meta", name, value)

        if self._lock.repair(store_again):
            await self._server.bind()
            await self._server.serve()
            self._keepers.restore_files()
            self._write_identity()
            self._driver.note(notices.StateRestored(error="files in the state folder were deleted"))

    # Stopping.

    async def _shut_down(self) -> None:
        plan, driver, lifecycle = self._plan, self._driver, self._lifecycle
        lifecycle.start_nothing_new()
        if self._etcd:
            await self._etcd.leave(coming_back=lifecycle.successor is not None)
        await wait_until(lambda: not self._attempts.gates.launched, _SLOWEST_LAUNCH)
        await self._alerts.finish(_ALERTS_AT_RESTART if lifecycle.successor else _ALERTS_AT_STOP)
        if plan.once:
            await self._sweeper.sweep()
        await self._server.let_replies_out()
        await self._console.account_for_all()
        next_due = self._engine.view.next_due() if plan.once else UNSET
        driver.note(notices.Stopped(lifecycle.successor is not None, next_due))
        driver.turn()
        await self._flusher.flush()
        driver.turn()  # which lets the keepers forget what is now on the disk
        driver.halt()
        self._journal.close()
        await self._keepers.close(wait=self._attempts.is_idle)
        await self._writer.flush()
        self._server.unlink()
        if successor := lifecycle.successor:
            plan = replace(
                plan,
                source=successor.source,
                reread=True,
                lock=self._lock.descriptor,
                report_to=None,
            )
            become_scheduler(plan, successor.environment, successor.python)
