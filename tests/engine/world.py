"""A hostile world for the real engine, on a virtual clock: `python -m tests.engine.world 10000`.

The world keeps its own slow account of the slots that are owed, by the rules in docs/schedules.md.
"""

import heapq
import math
import random
import sys
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

import msgspec
from msgspec.structs import replace

from pycron_cli.engine.context import Context
from pycron_cli.engine.engine import Engine
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.effects import Alert, End, Exit, Launch, Refused
from pycron_cli.model.slots import due_time
from pycron_cli.model.state import JobState
from tests.engine.checker import History, check
from tests.support.jobfiles import config_of

HOUR, DAY = 3600, 86400
TRIGGERS = [
    'schedule = "30 2 * * *"', 'schedule = "0 */5 * * *"',
    'schedule = ["0 0 * * *", "0 0,12 * * 1-5"]',
    'schedule = "15 1-3 * * *"', 'schedule = "0 0 LW * *"', 'every = "3h"', 'every = "7h13m"',
    'fixed_delay = "5h"', 'schedule = "@reboot"', 'at = [2027-03-28T02:30:00, 2028-01-01T00:00:00]',
]  # fmt: skip
OPTIONS = {
    "overlap": ['"queue"', '"replace"', '"allow"'], "catch_up": ['"last"', '"all"'],
    "retries": [1, 3], "retry_delay": ['"1m"', '"4h"'],
    "pool": ['"a"', '"b"'], "priority": [-1, 5], "max_instances": [2],
    "jitter": ['"10m"', '"9h"'], "max_late": ['"2h"'], "catch_up_within": ['"8h"', '"3d"'],
    "timezone": ['"America/Havana"', '"Australia/Lord_Howe"'], "on_start": ["true"],
    "except_dates": ["[2027-04-01, 2027-10-31]"],
}  # fmt: skip


@dataclass
class Account:
    """What the world knows to be owed for one job."""

    job: object
    frontier: float
    owed: list = field(default_factory=list)


class CrashError(Exception):
    pass


class World:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.now = 1_798_761_600 + self.rng.uniform(0, 365 * DAY)
        self.uptime = 0.0
        self.history = History()
        self.disk, self.attempts = {}, {}  # what has been committed
        self.accounts, self.durable_accounts, self.records = {}, {}, []
        self.processes, self.exits = {}, []
        self.ids = (f"run{n}" for n in count())
        self.boot = 0
        self.tables = {}
        self.config = self.edit_jobfile()
        self.engine = None

    def live(self, events=40):
        acts = [
            self.run_a_while, self.run_a_while, self.run_a_while, self.crash, self.reload,
            self.reload, self.set_clock, self.suspend, self.steer, self.steer,
        ]  # fmt: skip
        for _ in range(events):
            try:
                self.rng.choice(acts)() if self.engine else self.start()
            except CrashError:
                self.go_down()
        return self.wind_up()

    # What happens.

    def edit_jobfile(self):
        rng = self.rng
        for name in rng.sample(range(6), 2 if self.tables else 5):
            upstream = [f'after_success = "job{other}"' for other in self.tables if other < name]
            lines = (
                self.tables.get(name, [""])[:1]
                if rng.random() < 0.4
                else [rng.choice(TRIGGERS + upstream)]
            )
            lines += [
                f"{key} = {rng.choice(v)}" for key, v in OPTIONS.items() if rng.random() < 0.35
            ]
            self.tables[name] = lines + ["enabled = false"] * (rng.random() < 0.1)
        if rng.random() < 0.3:
            doomed = rng.choice(list(self.tables))
            if not any(f'"job{doomed}"' in lines[0] for lines in self.tables.values()):
                del self.tables[doomed]
        text = f"[settings]\nmax_parallel = {rng.choice([2, 3, 99])}\n[pools]\na = 1\nb = 2\n"
        text += '[defaults]\ntimezone = "Europe/Berlin"\n'
        for name, lines in self.tables.items():
            text += f'[jobs.job{name}]\ncommand = "x"\n' + "".join(f"{line}\n" for line in lines)
        self.text = text
        return config_of(text)

    def start(self):
        self.engine = engine = Engine(
            Context("node", "seed", f"boot{self.boot}", self.ids.__next__), 2
        )
        engine.context.was_absent(-math.inf, self.now, "down")
        saved = {name: msgspec.json.decode(data, type=JobState) for name, data in self.disk.items()}
        self.load(saved)
        for name, state in saved.items():
            engine.remove(name, self.now, state)
        for name, entry in engine.entries.items():
            for run in entry.state.runs_in("running"):
                if run.id not in self.processes:
                    engine.give_up(name, run.id, "lost", self.now)
        for job in self.config.jobs:
            engine.start_with_scheduler(job.name, self.now)
        self.turn()

    def load(self, saved=None):
        config, starting = self.config, saved is not None
        self.engine.configure(config.settings.max_parallel, config.pools)
        for name in self.accounts.keys() - {job.name for job in config.jobs}:
            self.redefine(name, None, starting)
        for name in sorted(self.engine.entries.keys() - {job.name for job in config.jobs}):
            self.engine.remove(name, self.now)
        for order, job in enumerate(config.jobs):
            self.redefine(job.name, job, starting)
            self.engine.put(job, order, self.now, saved.pop(job.name, None) if starting else None)

    def reload(self):
        if self.rng.random() < 0.2:
            lines = self.text.split("\n")
            spoilt = self.rng.randrange(len(lines))
            try:
                config_of("\n".join([*lines[:spoilt], "oops = ", *lines[spoilt:]]))
            except JobfileError as error:
                self.history.bad_reloads.append(
                    (spoilt + 1, [each.line for each in error.diagnostics])
                )
            else:
                self.history.bad_reloads.append((spoilt + 1, []))
        else:
            self.config = self.edit_jobfile()
            self.load()
        self.turn()

    def run_a_while(self):
        end = self.now + self.rng.choice([60, HOUR, DAY, 3 * DAY]) * self.rng.random()
        while self.now < end:
            next_exit = self.now + self.exits[0][0] - self.uptime if self.exits else math.inf
            wake = max(self.now, min(end, self.engine.next_wake(), next_exit))
            self.uptime = self.exits[0][0] if wake == next_exit else self.uptime + wake - self.now
            self.now = wake
            self.turn(undisturbed=True)

    def set_clock(self):
        self.step(self.rng.choice([-30, -600, -2 * HOUR, -5 * HOUR, -2 * DAY, 45, HOUR, 9 * DAY]))

    def suspend(self):
        self.step(self.rng.choice([HOUR, DAY, 40 * DAY]) * self.rng.random())

    def step(self, seconds):
        self.now += seconds
        for account in self.accounts.values():
            self.rewind(account, account.job, -seconds)
        self.engine.clock_stepped(seconds, self.now)
        self.turn()

    def steer(self):
        rng, engine, now = self.rng, self.engine, self.now
        name = rng.choice(self.config.jobs).name
        try:
            rng.choice([
                lambda: engine.pause(name, rng.choice([None, now + 9 * HOUR]), now),
                lambda: [engine.resume(job.name, now) for job in self.config.jobs],
                lambda: engine.trigger(
                    name, next(self.ids), rng.choice([None, now + HOUR]), (), now
                ),
                lambda: engine.cancel(name, None, now),
            ])()  # fmt: skip
        except Refused:
            self.history.refusals += 1
        self.turn()

    def crash(self):
        raise CrashError

    def go_down(self):
        self.engine, self.records = None, []
        self.accounts = {n: Account(*fields) for n, fields in self.durable_accounts.items()}
        downtime = self.rng.choice([1, 1, HOUR, 5 * DAY, 300 * DAY]) * self.rng.random()
        self.now += downtime - self.rng.choice([0, 0, 0, 0, 20, HOUR, DAY])
        self.uptime += downtime
        rebooted = self.rng.random() < 0.3
        self.boot += rebooted
        while self.exits and (rebooted or self.exits[0][0] <= self.uptime):
            self.reap()
        if self.rng.random() < 0.3:
            self.config = self.edit_jobfile()

    # The runtime's turn, which may die at any point.

    def turn(self, undisturbed=False):
        engine = self.engine
        while self.exits and self.exits[0][0] <= self.uptime:
            if ended := self.reap():
                finish = engine.report(*ended, self.now)
                self.records.append(finish)
                engine.conclude(finish, self.now)
        changes = engine.decide(self.now)
        engine.take_preparations()
        self.may_die()
        self.commit(changes, undisturbed)
        for effect in (effect for change in changes for effect in change.effects):
            if isinstance(effect, Launch):
                self.may_die()
                self.launch(effect.job, effect.run)
            elif isinstance(effect, End) and effect.run_id in self.processes:
                job, run, _ = self.processes[effect.run_id]
                self.plan(
                    job, run, self.rng.choice([0, 10]), Exit(ended_by="cancelled", signal="SIGTERM")
                )
        self.history.note_idle_room(engine, self.config, self.processes.values())

    def may_die(self):
        if self.rng.random() < 0.003:
            raise CrashError

    def commit(self, changes, undisturbed):
        for change in changes:
            self.disk[change.name] = msgspec.json.encode(change.state)
            self.records += [e for e in change.effects if not isinstance(e, Launch | End | Alert)]
            for launch in (e for e in change.effects if isinstance(e, Launch)):
                self.history.starts.append((launch.job, launch.run, self.now, undisturbed))
        self.history.records += self.records
        self.records = []
        for name, account in self.accounts.items():
            self.owe(account, jittered=True)
            self.history.owed.setdefault(name, Counter()).update(account.owed)
            account.owed = []
        self.durable_accounts = {n: (each.job, each.frontier) for n, each in self.accounts.items()}

    def launch(self, job, run):
        others = [(each.name, other.pool) for each, other, _ in self.processes.values()]
        self.history.launches.append((job, run, others, self.config))
        duration = self.rng.choice([1, 1, 60, 2 * HOUR, 20 * HOUR]) * self.rng.random()
        self.plan(job, run, duration, Exit(self.now, duration, self.rng.choice([0, 0, 1])))

    def plan(self, job, run, duration, end):
        self.processes[run.id] = (job, run, end)
        heapq.heappush(self.exits, (self.uptime + duration, run.id, run.attempt))

    def reap(self):
        _, run_id, attempt = heapq.heappop(self.exits)
        if run_id in self.processes and self.processes[run_id][1].attempt == attempt:
            job, run, end = self.processes.pop(run_id)
            return job.name, run, end
        return None

    # The account of slots.

    def owe(self, account, jittered):
        job = account.job
        for slot in (
            job.timetable.slots(account.frontier, self.now)
            if job and job.enabled and job.timetable
            else ()
        ):
            if jittered and slot > self.now - job.jitter and due_time(job, slot, "seed") > self.now:
                break
            account.owed.append(slot)
            account.frontier = slot

    def redefine(self, name, job, starting):
        account = self.accounts.setdefault(name, Account(None, -math.inf))
        if starting:
            self.rewind(account, job, account.frontier - self.now)
        if (account.job.schedule_key if account.job else 0) != (job.schedule_key if job else 0):
            if not starting:
                self.owe(account, jittered=False)
            if job and job.enabled:
                account.frontier = max(account.frontier, self.now)
        elif not starting:
            self.owe(account, jittered=True)
        # A job that a reload removes is only switched off, and keeps its kind of schedule.
        switched_off = account.job and not starting and replace(account.job, enabled=False)
        account.job = job or switched_off or None
        if job and job.timetable:
            self.history.timetables.setdefault(name, []).append(job.timetable)

    def rewind(self, account, job, setback):
        fixed_time = job and job.timetable and job.timetable.fixed_time
        if setback > (3 * HOUR if fixed_time else 60):
            account.frontier = min(account.frontier, self.now)

    def wind_up(self):
        """Remove every job, which must leave nothing unsettled."""
        self.may_die = lambda: None
        if not self.engine:
            self.start()
        self.config = replace(self.config, jobs=())
        self.load()
        self.turn()
        while self.exits:
            self.run_a_while()
        return self.history


if __name__ == "__main__":
    totals = Counter()
    for seed in range(int(sys.argv[1])):
        world = World(seed)
        began, history = world.now, world.live()
        faults = check(history)
        totals.update(seeds=1, failed=bool(faults), starts=len(history.launches))
        totals.update(
            slots=sum(owed.total() for owed in history.owed.values()),
            days=round((world.now - began) / DAY),
        )
        if faults:
            print(seed, faults[:3])
    print(dict(totals))
