"""The turn: tell the engine what happened, commit what it decides, and only then act on it."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from pycron_cli.engine.context import Context
from pycron_cli.engine.effects import Alert, Effect, End, Launch
from pycron_cli.engine.engine import Engine
from pycron_cli.model.config import Config
from pycron_cli.model.records import Finish, Record, notice
from pycron_cli.model.state import Attempt
from pycron_cli.runtime.clock import Clock
from pycron_cli.runtime.console import Console
from pycron_cli.runtime.identity import new_run_id
from pycron_cli.runtime.processes.spawner import NOTICE
from pycron_cli.runtime.processes.supervisor import Supervisor
from pycron_cli.runtime.system.portable import System
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.journal import Journal

if TYPE_CHECKING:
    from pycron_cli.runtime.sharing import Sharing

T = TypeVar("T")


class Scheduler:
    def __init__(
        self,
        config: Config,
        folder: StateFolder,
        system: System,
        console: Console,
        node: str,
        seed: str,
    ) -> None:
        self.config = config  # without its jobs, which the engine holds
        self.folder = folder
        self.system = system
        self.console = console
        self.journal = Journal(folder)
        self.supervisor = Supervisor(system, folder, self._save_attempt, console.echo, self.stir)
        context = Context(node, seed, self.supervisor.boot, new_run_id)
        self.engine = Engine(context, NOTICE, clustered=config.cluster is not None)
        self.sharing: Sharing | None = None
        self.observers: list[Callable[[list[Record], list[Alert]], None]] = []
        self.last_turn = time.monotonic()
        self._clock = Clock()
        self._loop = asyncio.get_running_loop()
        self._alarm = system.alarm(self.turn)
        self._alerts: list[Alert] = []
        self._stirred = False

    def now(self) -> float:
        """The engine hears of a clock step before it is given a time from after one."""
        now, step = self._clock.read()
        if step:
            self.journal.record(notice(now, "clock_step", seconds=round(step, 3)))
            self.engine.clock_stepped(step, now)
            if self.sharing:  # no claim until this clock has been compared with etcd's again
                self.sharing.link.drop(self.sharing.link.session)
            self.stir()
        return now

    def note(self, what: str, **details: Any) -> None:
        self.journal.record(notice(time.time(), what, **details))
        self.stir()

    def stir(self) -> None:
        """Ask for a turn. All that happens before it shares one commit."""
        if not self._stirred:
            self._stirred = True
            self._loop.call_soon(self._turn_if_stirred)

    async def change(self, name: str, act: Callable[[float], T]) -> T:
        """Tell the engine something about a job, as often as it takes a cluster to accept it."""
        if self.sharing and self.engine.entries[name].shared:
            return await self.sharing.change(name, act)
        self.stir()
        return act(self.now())

    def tell(self, name: str, act: Callable[[float], object]) -> None:
        """Like `change`, where nobody waits for the result and it may take until etcd returns."""
        if self.sharing and self.engine.entries[name].shared:
            self.sharing.insist(name, act)
        else:
            act(self.now())

    def turn(self) -> None:
        self._stirred = True
        self.supervisor.children.reap()  # a run that has ended must not block a slot
        now = self.now()
        self.settle_exits(now)
        for change in self.engine.decide(now):
            if change.shared and self.sharing:
                self.sharing.propose(change)
            else:
                self.journal.save("job", change.name, change.state)
                self.stage(change.effects)
        self._stirred = False
        self.journal.commit()
        self.supervisor.open_gates()
        self._follow_up()

    def stage(self, effects: Iterable[Effect]) -> None:
        """Line up effects behind the next commit."""
        for effect in effects:
            match effect:
                case Launch(job, run):
                    self.supervisor.launch(job, run)
                case End(run_id, why):
                    self.supervisor.end(run_id, why)
                case Alert():
                    self._alerts.append(effect)
                case _:
                    self.journal.record(effect)

    def conclude(self, finish: Finish, attempt: Attempt | None, now: float) -> None:
        if not self.engine.entries[finish.job].shared:
            self.engine.conclude(finish, now)
            self.journal.save("attempt", finish.run, None)
        elif self.sharing:
            if attempt:
                attempt.finish = finish
                self._save_attempt(attempt)
            self.sharing.conclude(finish)

    def settle_exits(self, now: float) -> None:
        exits, self.supervisor.exits = self.supervisor.exits, []
        for name, run, end, attempt in exits:
            finish = self.engine.report(name, run, end, now)
            self.journal.record(finish)
            self.conclude(finish, attempt, now)

    def _save_attempt(self, attempt: Attempt) -> None:
        self.journal.save("attempt", attempt.run.id, attempt)

    def _follow_up(self) -> None:
        """Everything that can wait until the jobs are under way."""
        records, alerts, self._alerts = self.journal.publish(), self._alerts, []
        if records:
            self.console.show(records)
        for observe in self.observers:
            observe(records, alerts)
        spawner = self.supervisor.spawner
        for preparation in self.engine.take_preparations():
            spawner.offer(preparation.job, preparation.run)
        wake = math.inf if self.engine.stopping else self.engine.next_wake()
        self._alarm.set(min(wake, spawner.tend(time.time())))
        self.last_turn = time.monotonic()
        if self.supervisor.exits:
            self.stir()

    def _turn_if_stirred(self) -> None:
        if self._stirred:
            self.turn()
