"""Years on one hostile machine: crashes, power cuts, full disks, reloads and a wandering clock.

The world keeps its own slow account of the slots that are owed, by the rules in docs/schedules.md.
"""

import math
import random
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from pycron_cli.model import events
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.slots import due_time
from pycron_cli.model.triggers import FixedDelay
from pycron_cli.runtime.reload.first_load import limits_of
from tests.simulation.alerts import NOTIFY
from tests.simulation.checker import History
from tests.simulation.machine import CrashError, Machine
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


CLOCK_IS_SET = 1.6e9


class Account(NamedTuple):
    """Every slot of the job up to the frontier is owed a record."""

    job: object = None
    frontier: float = -math.inf
    owed: tuple = ()  # a chain of (job, slots, the rest)


class World:
    writes_values = False

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.now = 1_798_761_600 + rng.uniform(0, 365 * DAY)
        self.uptime = 0.0
        self.clock_goes_back, self.state_may_fail = rng.random() < 0.6, rng.random() < 0.15
        self.history = History()
        self.doubted_until = 0  # by a scheduler that found the state unsaved
        self.ids = (f"id{n}" for n in count())
        self.accounts, self.tables, self.zones = {}, {}, {}
        self.config = self.edit_jobfile()
        self.machine = Machine(self, "node")
        self.machine.mortality = 0.001
        self.is_smooth = False  # whether time has run undisturbed up to this turn

    def live(self, steps=30):
        acts = [
            *[self.run_a_while] * 4, self.crash, self.crash_at_a_slot, self.reload, self.reload,
            self.set_clock, self.suspend, self.steer, self.steer, self.kill_keeper, self.fill_disk,
            self.lose_receiver,
        ]  # fmt: skip
        for _ in range(steps):
            try:
                self.rng.choice(acts)() if self.machine.scheduler else self.start()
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
            self.tables[name] = self.with_zone(name, lines) + ["enabled = false"] * (
                rng.random() < 0.1
            )
        if rng.random() < 0.3:
            doomed = rng.choice(list(self.tables))
            if not any(f'"job{doomed}"' in lines[0] for lines in self.tables.values()):
                del self.tables[doomed]
        text = f"{NOTIFY}max_parallel = {rng.choice([2, 3, 99])}\n[pools]\na = 1\nb = 2\n"
        text += '[defaults]\ntimezone = "Europe/Berlin"\n'
        for name, lines in self.tables.items():
            text += f'[jobs.job{name}]\ncommand = "x{name}"\n' + "".join(
                f"{line}\n" for line in lines
            )
        self.text = text
        return config_of(text)

    def with_zone(self, name, lines):
        """The account below can follow a change of zone only where the job has settled down."""
        zone = [line for line in lines if line.startswith("timezone")]
        old, since = self.zones.get(name, ([], -math.inf))
        job = self.accounts.get(f"job{name}", Account()).job
        is_steady = job and job.enabled and job.timetable and self.now - since > 2 * DAY
        self.zones[name] = (zone if is_steady and not self.clock_goes_back else old, self.now)
        return [line for line in lines if line not in zone] + self.zones[name][0]

    def start(self):
        """Sometimes in 1970, with the right time coming a moment later."""
        machine, right = self.machine, self.now
        self.account_for_doubt()
        self.doubted_until = max(self.doubted_until, machine.disk.until or 0)
        in_1970 = self.clock_goes_back and not machine.disk.log_fails and self.rng.random() < 0.15
        self.now += 60 * in_1970
        self.redefine_all()
        if in_1970:
            self.now, machine.mortality, mortality = 61.0, 0, machine.mortality
        machine.start(self.config)
        machine.turn()
        if in_1970:
            self.run_for(self.rng.uniform(0, 60))
            self.step(right + 60 - self.now)
            machine.journal.flush_state()
            machine.mortality = mortality

    def load(self):
        machine, names = self.machine, {job.name for job in self.config.jobs}
        self.redefine_all()
        machine.handle(limits_of(self.config))
        for name in machine.engine.view.names():
            if name not in names:
                machine.handle(events.JobRemoved(name))
        machine.handle(events.JobsLoaded(self.config.jobs))
        machine.turn()

    def reload(self):
        if self.rng.random() < 0.8:
            self.config = self.edit_jobfile()
            return self.load()
        lines, reported = self.text.split("\n"), []
        spoilt = self.rng.randrange(len(lines))
        try:
            config_of("\n".join([*lines[:spoilt], "oops = ", *lines[spoilt:]]))
        except JobfileError as error:
            reported = [each.line for each in error.diagnostics]
        return self.history.bad_reloads.append((spoilt + 1, reported))

    def run_a_while(self):
        self.run_for(self.rng.choice([60, HOUR, DAY, 2 * DAY]) * self.rng.random())

    def run_for(self, seconds):
        machine, end = self.machine, self.now + seconds
        while self.now < end:
            next_exit = self.now + machine.next_exit - self.uptime
            wake = max(self.now, min(end, machine.wake, next_exit))
            self.uptime = machine.next_exit if wake == next_exit else self.uptime + wake - self.now
            self.now, self.is_smooth = wake, True
            try:
                machine.reap()
                machine.turn()
            finally:
                self.is_smooth = False
            if not machine.attempts.gates.launched:
                self.history.note_idle_room(machine.engine.view, self.config)
        self.history.note_hung(machine.engine.view, self.now)

    def set_clock(self):
        back = [-30, -600, -2 * HOUR, -5 * HOUR, -2 * DAY, -9 * DAY] * self.clock_goes_back
        self.step(self.rng.choice([*back, 45, HOUR, 9 * DAY]))

    def suspend(self):
        self.step(self.rng.choice([HOUR, DAY, 20 * DAY]) * self.rng.random())

    def step(self, seconds):
        self.move_clock(seconds)
        self.machine.handle(events.ClockStepped(seconds))
        self.machine.turn()

    def move_clock(self, seconds):
        if seconds < 0:
            self.history.relived.append((self.now + seconds, self.now + 1))
        self.now += seconds

    def steer(self):
        rng, now, name = self.rng, self.now, self.rng.choice(self.config.jobs).name
        for event in rng.choice([
            [events.Paused(name, rng.choice([None, now + 9 * HOUR]))],
            [events.Resumed(job.name) for job in self.config.jobs],
            [events.Triggered(name, next(self.ids), rng.choice([None, now + HOUR]))],
            [events.Cancelled(name)],
            [events.Muted(name, rng.choice([None, now + 9 * HOUR]))],
            [events.Unmuted(job.name) for job in self.config.jobs],
        ]):  # fmt: skip
            self.machine.handle(event)
        self.machine.turn()

    def kill_keeper(self):
        self.machine.kill_keeper()
        self.history.keepers_lost += 1
        self.machine.turn()

    def lose_receiver(self):
        self.machine.tries_to_fail = self.machine.tries_to_fail or self.rng.randint(1, 4)

    def fill_disk(self):
        """The state has its reserved room, unless the disk is failing outright."""
        disk = self.machine.disk
        disk.log_fails = not disk.log_fails
        disk.state_fails = disk.log_fails and self.state_may_fail

    def crash(self):
        raise CrashError

    def crash_at_a_slot(self):
        self.machine.mortality = 0.1
        self.run_for(8 * HOUR)
        raise CrashError

    def go_down(self):
        machine, rng = self.machine, self.rng
        machine.mortality = 0.001
        self.history.refused += machine.journal.refused
        if rng.random() < 0.4:
            self.history.keepers_lost += 1
            self.accounts = dict(machine.cut_power() or {})
        else:
            machine.kill_scheduler()
            self.accounts = dict(machine.disk.versions[-1][2] or {})
        downtime = rng.choice([0.1, 1, HOUR, 5 * DAY, 100 * DAY]) * rng.random()
        self.move_clock(-rng.choice([0, 0, 0, 0, 20, HOUR, DAY]) * self.clock_goes_back)
        self.now += downtime
        self.uptime += downtime
        machine.reap()
        if rng.random() < 0.3:
            self.config = self.edit_jobfile()

    def come_to_rest(self):
        """For a world whose checks need every run to have had its followers."""

    def wind_up(self):
        """Remove every job, which must leave nothing unsettled."""
        machine = self.machine
        machine.mortality = machine.disk.log_fails = machine.disk.state_fails = False
        machine.tries_to_fail = 0
        if not machine.scheduler:
            self.start()
        self.come_to_rest()
        self.config = replace(self.config, jobs=())
        self.load()
        while machine.exits:
            self.run_a_while()
        self.history.records = machine.records()
        for name, account in self.accounts.items():
            owed = account.owed
            while owed:
                slots, owed = owed
                self.history.owe(name, slots)
        return self.history

    # For the machine.

    def duration(self):
        if self.rng.random() < 0.02:
            return 15 * DAY  # it hangs
        return self.rng.choice([1, 1, 60, 2 * HOUR, 20 * HOUR]) * self.rng.random()

    def executed(self, execution):
        self.history.add(execution, self.config)

    def observe(self, machine, turn):
        self.history.note_starts(turn.records, machine.engine.view, self.is_smooth)

    def committed(self):
        """The account as it stands, to return to if this commit is the last to survive."""
        for name, account in self.accounts.items():
            jobs = self.machine.engine.view
            if name in jobs and not jobs.find(name)[1].catch_up_at:  # else jitter holds them back
                self.owe(name, jittered=True)
            if account.job and isinstance(account.job.trigger, FixedDelay):
                slots = [jobs.next_slot(name), *(run.scheduled for run in jobs.find(name)[1].runs)]
                self.history.off_calendar |= {(name, slot) for slot in slots}
        return dict(self.accounts)

    # The account of slots.

    def owe(self, name, jittered):
        job, frontier, owed = self.accounts[name]
        if not (job and job.enabled and job.timetable) or self.now < CLOCK_IS_SET:
            return
        slots = list(job.timetable.slots(frontier, self.now))
        while jittered and slots and due_time(job, slots[-1], "seed") > self.now:
            slots.pop()
        if slots:
            self.accounts[name] = Account(job, slots[-1], (slots, owed))

    def account_for_doubt(self):
        """A slot whose gate was waiting at a power cut is settled, though it is yet to come."""
        keepers = self.machine.keepers
        for attempt in self.machine.disk.open().attempts.values():
            job, frontier, owed = self.accounts.get(attempt.job, Account())
            keeper, slot = keepers.get(attempt.keeper), attempt.run.scheduled
            in_doubt = attempt.prepared and not (keeper and keeper.is_alive)
            if in_doubt and job and job.timetable and slot > frontier:
                self.accounts[attempt.job] = Account(job, slot, ([slot], owed))
            elif in_doubt:  # a reload may have come between
                self.history.off_calendar.add((attempt.job, slot))

    def redefine_all(self):
        jobs = {job.name: job for job in self.config.jobs}
        for name in sorted(self.accounts.keys() | jobs.keys()):
            self.redefine(name, jobs.get(name))

    def redefine(self, name, job):
        old = self.accounts.setdefault(name, Account()).job
        before, after = (each.timetable if each and each.enabled else None for each in (old, job))
        walls = after and after.wall_times
        only_the_zone = (
            before and walls and walls == before.wall_times
            and before.identity() != after.identity()
            and before.limits.except_days == after.limits.except_days
        )  # fmt: skip
        is_new = (old.schedule_key if old else 0) != (job.schedule_key if job else 0)
        until = self.machine.disk.until or self.doubted_until * (self.now < self.doubted_until)
        if (is_new or not after) and until:
            self.history.unstored[name] = max(until, self.now, self.history.unstored.get(name, 0))
        if is_new and not only_the_zone:
            self.owe(name, jittered=False)
        frontier = settled = self.accounts[name].frontier
        if walls and before and before.wall_times and before.zone is not after.zone:
            offset = before.zone.offset(frontier)
            if offset != after.zone.offset(frontier):
                frontier = after.zone.first_instant(frontier + offset)
                if settled < self.doubted_until:  # the wall times that were in doubt stay so
                    until = after.zone.first_instant(self.doubted_until + offset)
                    self.history.unstored[name] = max(until, self.history.unstored.get(name, 0))
        if is_new and job and job.enabled and not only_the_zone:
            frontier = max(frontier, settled, self.now)
        self.accounts[name] = self.accounts[name]._replace(job=job, frontier=frontier)
        if job and job.timetable:
            self.history.timetables.setdefault(name, []).append(job.timetable)
