"""A machine in a simulation. The scheduler on it is the real one; disk and keepers are models."""

import errno
import heapq
import math
import sqlite3
from itertools import count

import msgspec
from msgspec.structs import replace

from pycron_cli.engine import Engine
from pycron_cli.model import events
from pycron_cli.model.exits import CHECK, Exit
from pycron_cli.model.records import decode_line
from pycron_cli.model.state import Run
from pycron_cli.processes import protocol
from pycron_cli.runtime.alerts.errors import DeliveryError
from pycron_cli.runtime.alerts.outbox import Outbox
from pycron_cli.runtime.attempts.gates import LONGEST_LEAD
from pycron_cli.runtime.attempts.tracker import Attempts
from pycron_cli.runtime.recovery import recover
from pycron_cli.runtime.reload.first_load import first_load, limits_of
from pycron_cli.runtime.scheduler import Scheduler
from pycron_cli.store.database import Saved
from pycron_cli.store.journal import Journal
from pycron_cli.store.ledger import LocalLedger
from tests.simulation.checker import Execution

NO_WORD = protocol.Inventory([], complete=False)


class CrashError(Exception):
    pass


class Disk:
    """The database, the run log and the mark. A power cut takes some of what is unflushed."""

    def __init__(self):
        self.facts, self.lines, self.until = {}, [], 0
        self.state_fails = self.log_fails = False
        self.versions = [({}, 0, None)]  # since the last flush: facts, lines, the world's own note
        self.lines_flushed = 0

    def open(self):
        saved = Saved()
        saved.take((*key, value) for key, value in sorted(self.facts.items()))
        return saved

    def write(self, writes):
        if self.state_fails:
            raise sqlite3.OperationalError("disk I/O error")
        self.facts = {
            key: value for key, value in (self.facts | writes).items() if value is not None
        }

    def flush(self):
        del self.versions[:-1]

    def wal_holds(self, _):
        return False

    def extend(self, now):
        self.until = max(self.until, math.ceil(now))

    def clear(self):
        self.until = 0

    def cut_power(self, rng, may_outlast):
        """The log may lose lines that the state has, and keep some that the state has lost."""
        index = rng.randrange(len(self.versions))
        self.facts, _, note = kept = self.versions[index]
        agreed = self.versions[index + 1][1] if index + 1 < len(self.versions) else len(self.lines)
        length = rng.randint(self.lines_flushed, len(self.lines))
        ahead = [line for line in self.lines[agreed:length] if may_outlast(decode_line(line))]
        self.lines = self.lines[: min(agreed, length)] + (ahead if length > agreed else [])
        self.versions, self.lines_flushed = [kept], len(self.lines)
        return note


class Log:
    def __init__(self, disk):
        self.disk = disk

    def append(self, lines):
        if self.disk.log_fails:
            raise OSError(errno.ENOSPC, "No space left on device")
        self.disk.lines += bytes(lines).splitlines()
        lines.clear()

    def lacking(self, lines):
        present = set(self.disk.lines[-5000:])
        return b"".join(line + b"\n" for line in lines.splitlines() if line not in present)

    def flush(self):
        self.disk.lines_flushed = len(self.disk.lines)


class MortalJournal(Journal):
    def __init__(self, machine):
        super().__init__(machine.disk, Log(machine.disk), machine.disk)
        self.machine = machine
        self.refused = []  # the records for which the disk has taken no write

    def commit(self, now=0.0):
        machine, disk = self.machine, self.machine.disk
        self.refused += self._records * disk.state_fails
        machine.world.history.note_made(self._records)
        machine.world.history.note_unwatched(self._records, machine.engine.view)
        machine.may_die()
        super().commit(now)
        note = machine.world.committed()
        if not self.is_failing:
            disk.versions.append((disk.facts, len(disk.lines), note))
        machine.may_die()


class Keeper:
    def __init__(self):
        self.gates, self.attempts, self.fence = {}, {}, math.inf
        self.is_alive = True

    def inventory(self):
        return protocol.Inventory([replace(each) for each in self.attempts.values()], True)


class Machine:
    """It also stands for the pool of keepers, as the scheduler sees that."""

    def __init__(self, world, name):
        self.world, self.name, self.rng = world, name, world.rng
        self.disk, self.keepers, self.boot = Disk(), {}, 0
        self.processes, self.exits = {}, []  # by pid: its execution, and how it will end
        self.pids = count(2)
        self.jobs = {}  # under every name that they have had
        self.scheduler = None
        self.mortality = 0.0
        self.tries_to_fail = 0  # of the receiver of alerts

    # The scheduler.

    def start(self, config, ledger_for=lambda machine, saved, local: local):
        now, ids = self.world.now, self.world.ids
        self.engine = engine = Engine(
            self.name, "seed", f"boot{self.boot}", ids.__next__, LONGEST_LEAD, bool(config.cluster)
        )
        self.journal = journal = MortalJournal(self)
        self.attempts, self.inbox, self.wake = Attempts(self, journal), [], now
        inventories = {n: k.inventory() if k.is_alive else NO_WORD for n, k in self.keepers.items()}
        alive = frozenset(name for name, keeper in self.keepers.items() if keeper.is_alive)
        self.new_keeper()
        saved = journal.open()
        self.outbox = Outbox(config, journal, journal.record, ids.__next__)
        self.outbox.restore(saved.letters, saved.backlogs)
        ledger = ledger_for(self, saved, LocalLedger(journal))
        self.scheduler = Scheduler(engine, ledger, journal, self.attempts, self.outbox)
        self.handle(limits_of(config))
        for event in first_load([config.jobs], saved):
            self.handle(event)
        log = map(decode_line, self.disk.lines[:-100:-1])
        for event in recover(
            saved, inventories, alive, self.attempts, engine.view, journal, log, False, True
        ):
            if isinstance(
                event, events.FinishLogged
            ):  # its alert may have been lost with the power
                self.world.history.note_unwatched([event.finish], engine.view)
            self.handle(event)

    def handle(self, event):
        if isinstance(event, events.JobsLoaded):
            self.jobs |= {job.name: job for job in event.jobs}
        self.engine.handle(event, self.world.now)

    def turn(self):
        """Until nothing more follows at once."""
        journal, now = self.journal, self.world.now
        while True:
            inbox, self.inbox = self.inbox, []
            for keeper, message in inbox:
                self.attempts.receive(keeper, message, now)
            turn = self.scheduler.turn(now)
            self.wake = turn.wake
            self.world.observe(self, turn)
            awaited = journal.flushed < min(self.attempts.awaited_commit, journal.commits)
            if awaited or self.rng.random() < 0.2:
                self.may_die()
                journal.flush_state()
                if not awaited:
                    journal.flush_log()
            if not (awaited or self.inbox or turn.wake <= now or self.deliver()):
                return

    def deliver(self):
        """One try for each notifier, as `Delivery` makes it. Says whether any has worked."""
        outbox, now, worked = self.outbox, self.world.now, False
        for name in outbox.waiting():
            letter = outbox.next_letter(name, is_for_people=False)
            self.journal.commit()
            self.journal.flush_state()
            if not self.tries_to_fail or self.rng.random() < 0.2:  # or only the answer is lost
                self.world.history.delivered += letter.alerts
                self.may_die()
            if self.tries_to_fail:
                self.tries_to_fail -= 1
                outbox.failed(name, DeliveryError("down"), now)
            else:
                outbox.delivered(name)
                worked = True
        return worked

    def may_die(self):
        if self.mortality and self.rng.random() < self.mortality:
            raise CrashError

    def kill_scheduler(self):
        self.scheduler = None
        for keeper in self.keepers.values():
            keeper.gates.clear()

    def kill_keeper(self):
        """Its jobs live on, as the scheduler's children."""
        name = self.own_keeper
        self.keepers[name].is_alive = False
        self.inbox = [(keeper, message) for keeper, message in self.inbox if keeper != name]
        self.new_keeper()
        self.attempts.lose_keeper(name, NO_WORD, "the keeper died")

    def cut_power(self):
        self.kill_scheduler()
        self.boot += 1
        for execution, _ in self.processes.values():
            execution.is_over = True
        self.processes, self.exits = {}, []
        for keeper in self.keepers.values():
            keeper.is_alive = False
        ran = {each.run.key for each in self.world.history.executions}
        return self.disk.cut_power(
            self.rng,
            lambda record: f"{getattr(record, 'run', '')}.{getattr(record, 'attempt', '')}" in ran,
        )

    def records(self):
        return list(map(decode_line, self.disk.lines))

    # The keepers.

    def new_keeper(self):
        self.own_keeper = next(self.world.ids)
        self.keepers[self.own_keeper] = Keeper()

    def own(self):
        return self.own_keeper

    def monotonic(self):
        return self.world.uptime

    def find_orphan(self, pid, since):
        return None

    def end_if_gone(self, kept):
        is_gone = kept.child.pid not in self.processes
        return Exit(started=kept.started, detail="lost") if is_gone else None

    def retire(self, name):
        keeper = self.keepers.get(name)
        if keeper and not (keeper.is_alive and keeper.attempts):
            del self.keepers[name]

    def send(self, name, message):  # noqa: C901 - a flat table
        self.may_die()
        keeper = self.keepers.get(name)
        if not (keeper and keeper.is_alive):
            return
        match message:
            case protocol.Spawn(gate, command, terms):
                child = protocol.Child(next(self.pids), 0, f"boot{self.boot}", None)
                keeper.gates[gate] = (terms, child, dict(command.env))
                self.inbox.append((name, protocol.Spawned(gate, child)))
            case protocol.Open(gates):
                for gate in gates:
                    self.execute(name, *keeper.gates.pop(gate))
            case protocol.Discard(gate):
                keeper.gates.pop(gate, None)
            case protocol.Adopt(kept):
                keeper.attempts[kept.terms.key] = kept
                if end := self.end_if_gone(kept):
                    self.report(name, kept, end)
            case protocol.End(key, why):
                if key in keeper.attempts:
                    self.end(keeper.attempts[key], "cancelled", why, self.rng.choice([0, 3]))
            case protocol.Forget(keys):
                for key in keys:
                    if key in keeper.attempts and keeper.attempts[key].exit:
                        del keeper.attempts[key]

    def execute(self, name, terms, child, env):
        keeper, world = self.keepers[name], self.world
        keeper.attempts[terms.key] = kept = protocol.Kept(terms, child, world.now, world.uptime)
        if terms.fenced and world.uptime >= keeper.fence:
            self.report(name, kept, Exit(error="fenced off"))
            return
        job, run = self.jobs[terms.job], msgspec.json.decode(terms.label, type=Run)
        execution = Execution(job, run, self.name, world.now, env)
        if terms.attempt == CHECK:
            duration, code = world.duration() / 100, self.rng.choice([0, 0, 0, 0, 1, 2])
        else:
            world.executed(execution)
            duration, code = world.duration(), self.exit_code()
        values = ((job.name, str(run.scheduled)),) * (job.has_followers and world.writes_values)
        self.plan(child.pid, execution, duration, Exit(world.now, duration, code, values=values))

    def exit_code(self):
        return self.rng.choice([0, 0, 1])

    def end(self, kept, ended_by, why, grace):
        execution, planned = self.processes.get(kept.child.pid, (None, None))
        if execution and not planned.ended_by:
            end = Exit(kept.started, signal="SIGTERM", ended_by=ended_by, detail=why)
            self.plan(kept.child.pid, execution, grace, end)

    def plan(self, pid, execution, duration, end):
        self.processes[pid] = (execution, end)
        heapq.heappush(self.exits, (self.world.uptime + duration, pid))

    def reap(self):
        while self.exits and self.exits[0][0] <= self.world.uptime:
            pid = heapq.heappop(self.exits)[1]
            if pid in self.processes:
                execution, end = self.processes.pop(pid)
                execution.is_over = True
                for name, keeper in self.keepers.items():
                    kept = keeper.attempts.get(execution.run.key)
                    if keeper.is_alive and kept and kept.child.pid == pid and not kept.exit:
                        self.report(name, kept, end)

    def report(self, name, kept, end):
        kept.exit = end
        if self.scheduler:
            self.inbox.append((name, protocol.Ended(kept.terms.key, end)))

    @property
    def next_exit(self):
        return self.exits[0][0] if self.exits else math.inf
