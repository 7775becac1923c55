"""Minutes in a hostile cluster: lost replies, partitions, frozen nodes, lapsed leases, restores.

The sessions and the claim protocol are the real ones. `Node` does on a virtual clock what the real
client does with threads.
"""

import heapq
import math
import random
from collections import Counter
from functools import partial, reduce
from itertools import count
from operator import or_

from msgspec.structs import replace

from pycron_cli.cluster import session as sessions
from pycron_cli.cluster.errors import EtcdError
from pycron_cli.cluster.keyspace import Member
from pycron_cli.cluster.ledger import ClusterLedger
from pycron_cli.cluster.mirror import Mirror
from pycron_cli.model import events
from pycron_cli.model.records import Notice, decode_line, instant_of
from tests.simulation.alerts import NOTIFY
from tests.simulation.checker import BY_SLOT, History
from tests.simulation.etcd import Endpoint, Etcd
from tests.simulation.machine import CrashError, Machine
from tests.support.jobfiles import config_of

TIMEOUT = KEEPALIVE = 2.0
LOST_AFTER = 6
CLUSTER = f'[cluster]\netcd = "http://model"\nlost_after = {LOST_AFTER}\n'
POLICIES = [
    "", 'catch_up = "all"', 'catch_up = "last"', 'overlap = "allow"', 'overlap = "queue"',
    'overlap = "replace"', 'retries = 1\nretry_delay = "1s"', 'max_late = "1s"',
]  # fmt: skip


def as_first_named(record):
    if isinstance(record, Notice) and record.job:
        return replace(record, body=replace(record.body, job=record.job.partition("-")[0]))
    return (
        record if isinstance(record, Notice) else replace(record, job=record.job.partition("-")[0])
    )


class Node:
    def __init__(self, world, name):
        self.world, self.rng, self.etcd = world, world.rng, world.etcd
        self.machine = Machine(world, name)
        self.session = None
        self.config = world.config
        self.life = 0  # what was under way in an earlier life comes to nothing
        self.frozen_until = self.cut_off_until = self.deaf_until = 0.0

    def start(self):
        def ledger_for(machine, saved, local):
            self.ledger = ClusterLedger(
                self.config, Mirror("test", machine.name), local, machine.journal,
                machine.engine.view, saved.receipts, saved.seen, self.world.ids.__next__,
            )  # fmt: skip
            return self.ledger

        self.member = Member(1, self.machine.name, next(self.world.ids), self.config.digest, 0)
        self.has_joined = self.is_sending = False
        self.alarm = math.inf
        self.machine.mortality = 0
        self.machine.start(self.config, ledger_for)
        self.renew_fence(self.world.uptime, [self.machine.own_keeper])
        self.later(0, lambda: (self.machine.turn(), self.join()))

    def reload(self, config):
        """With jobs that differ in their names alone."""
        pairs = zip(self.machine.engine.view.names(), config.jobs, strict=True)
        renamed = {old: job.name for old, job in pairs if old != job.name}
        self.config = self.ledger.config = config
        self.member = replace(self.member, digest=config.digest)
        self.machine.handle(events.JobsRenamed(renamed))
        self.machine.handle(events.JobsLoaded(config.jobs))
        self.machine.turn()
        self.drop()

    def die(self, power=False, down_for=None):
        self.life += 1
        self.session = None
        self.machine.mortality = 0
        self.world.history.keepers_lost += power
        self.machine.cut_power() if power else self.machine.kill_scheduler()
        self.world.later(
            self.rng.choice([0.5, 3, 25]) if down_for is None else down_for, self.start
        )

    def later(self, delay, act):
        """Something for the scheduler to do, and then to take a turn."""
        self.world.later(delay, partial(self.do, self.life, act))

    def do(self, life, act):
        if life != self.life or not self.machine.scheduler:
            return
        if self.world.uptime < self.frozen_until:
            self.later(self.frozen_until - self.world.uptime + self.rng.random() / 100, act)
            return
        try:
            act()
            self.machine.turn()
        except CrashError:
            self.die()
            return
        self.send_claims()
        wait = self.machine.wake - self.world.now
        if self.world.uptime + wait < self.alarm:
            self.alarm = self.world.uptime + wait
            self.later(wait + 1e-6, self.ring)

    def ring(self):
        self.alarm = math.inf

    # Speaking to etcd.

    @property
    def is_cut_off(self):
        return self.world.uptime < max(self.cut_off_until, self.world.outage_until)

    def loses_reply(self):
        return self.world.uptime < self.deaf_until and self.rng.random() < 0.3

    def join(self):
        try:
            if self.is_cut_off:
                raise EtcdError("unreachable")
            endpoint = Endpoint(self.etcd, self.loses_reply)
            session = sessions.Session(
                endpoint, "test", self.machine.name, self.member, not self.has_joined
            )
        except EtcdError:
            self.ledger.parted(self.world.now)
            self.later(1, self.join)
            return
        finally:
            self.world.notify_watchers()
        self.session, self.has_joined, self.is_sending = session, True, False
        self.watch, self.is_notified = session.changes(), False
        self.renew_fence(self.world.uptime, self.machine.keepers)
        self.ledger.joined(session.snapshot, self.world.now)
        self.later(KEEPALIVE, partial(self.within, session, self.keep_alive))

    def within(self, session, act):
        """Any failure ends the session, and news from one that has ended is passed over."""
        if session is self.session:
            try:
                act()
            except EtcdError:
                self.drop()

    def drop(self):
        if self.session:
            self.session = None
            self.ledger.parted(self.world.now)
            self.later(0.01, self.join)

    def keep_alive(self):
        if self.is_cut_off:
            raise EtcdError("unreachable")
        self.session.keep_alive()
        self.renew_fence(self.world.uptime, self.machine.keepers)
        self.ledger.tick()
        self.later(KEEPALIVE, partial(self.within, self.session, self.keep_alive))
        self.notify()

    def renew_fence(self, asked, keepers):
        for name in keepers:
            self.machine.keepers[name].fence = asked + sessions.fence_span(LOST_AFTER)

    def notify(self):
        if self.session and not self.is_notified:
            self.is_notified = True
            self.later(self.world.latency(), partial(self.within, self.session, self.read_watch))

    def read_watch(self):
        self.is_notified = False
        if not self.is_cut_off:
            self.ledger.watched(next(self.watch), self.world.now)

    def send_claims(self):
        if self.session and self.ledger.claims and not self.is_sending:
            self.is_sending = True
            session, batch = self.session, self.ledger.claims.take_batch()
            # A request can linger in the network, and be committed long after it was given up.
            lingers = self.is_cut_off or self.loses_reply()
            delay = self.rng.uniform(TIMEOUT, 3 * TIMEOUT) if lingers else self.world.latency()
            arrive = partial(self.arrive, self.life, self.world.restores, session, batch, lingers)
            self.world.later(delay, arrive)
            if lingers:
                self.later(TIMEOUT, partial(self.within, session, self.drop))

    def arrive(self, life, restores, session, batch, is_given_up):
        try:
            if restores != self.world.restores:
                raise EtcdError("that server has gone")
            verdicts = session.claim([claim.writes for claim in batch])
            reply, delay = partial(self.take_reply, batch, verdicts), self.world.latency()
        except EtcdError:
            reply, delay = self.drop, TIMEOUT
        self.world.notify_watchers()
        if life == self.life and not is_given_up:
            self.later(delay, partial(self.within, session, reply))

    def take_reply(self, batch, verdicts):
        self.is_sending = False
        self.ledger.answered(batch, verdicts, self.world.now)

    def tend_processes(self):
        """The keeper's work, which goes on while the scheduler is frozen or dead."""
        machine = self.machine
        for keeper in machine.keepers.values():
            if keeper.is_alive and self.world.uptime >= keeper.fence:
                for kept in keeper.attempts.values():
                    if kept.terms.fenced and not kept.exit:
                        machine.end(kept, "timeout", "fenced off", 3)
        machine.reap()
        if machine.scheduler and machine.inbox:
            self.later(0, lambda: None)


class World:
    writes_values = False

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.epoch, self.uptime = 1_798_761_600 + rng.uniform(0, 86400), 0.0
        self.history, self.etcd = History(), Etcd(lambda: self.uptime)
        self.ids = (f"id{n}" for n in count())
        self.agenda, self.order = [], count()
        self.outage_until, self.deploys_until, self.restores = 0.0, 0.0, 0
        self.may_restore = rng.random() < 0.15
        jobs = "".join(
            f'[jobs.j{n}]\ncommand = "x{n}"\nevery = {rng.choice([3, 4, 6])}\n'
            f'{rng.choice(POLICIES)}\npool = "{rng.choice(["", "p", "p"])}"\n'
            for n in range(3)
        )
        self.text = f"{NOTIFY}[pools]\np = 1\n{CLUSTER}{jobs}"
        self.config = config_of(self.text)
        self.nodes = [Node(self, f"n{index}") for index in range(3)]

    @property
    def now(self):
        return self.epoch + self.uptime

    def live(self, faults=7):
        for node in self.nodes:
            self.later(self.rng.random(), node.start)
        self.every_second()
        kinds = [
            self.kill,
            self.cut_power,
            self.freeze,
            self.cut_off,
            self.deafen,
            self.deafen,
            self.outage,
            self.steer,
            self.rename,
        ]
        for _ in range(faults):
            self.run_for(self.rng.uniform(1, 10))
            self.rng.choice(kinds)(self.rng.choice(self.nodes), self.rng.choice([1, 5, 14, 25]))
        if self.may_restore:
            self.restore()
        return self.wind_up()

    def later(self, delay, act):
        heapq.heappush(self.agenda, (self.uptime + max(delay, 0), next(self.order), act))

    def run_for(self, seconds):
        end = self.uptime + seconds
        while self.agenda[0][0] <= end:
            self.uptime, _, act = heapq.heappop(self.agenda)
            act()
        self.uptime = end

    def every_second(self):
        revision = self.etcd.revision
        self.etcd.expire_leases()
        if revision != self.etcd.revision:
            self.notify_watchers()
        for node in self.nodes:
            node.tend_processes()
        self.later(1, self.every_second)

    def latency(self):
        return self.rng.choice([0.002, 0.002, 0.05, 0.7]) * self.rng.random()

    def notify_watchers(self):
        for node in self.nodes:
            node.notify()

    # What happens.

    def kill(self, node, _):
        node.machine.mortality = 0.05  # somewhere inside a turn

    def cut_power(self, node, _):
        if node.machine.scheduler:
            node.die(power=True)

    def freeze(self, node, length):
        node.frozen_until = self.uptime + length

    def cut_off(self, node, length):
        node.cut_off_until = self.uptime + length

    def deafen(self, node, length):
        node.deaf_until = self.uptime + length
        node.machine.tries_to_fail = node.machine.tries_to_fail or 3

    def outage(self, _, length):
        self.outage_until = self.uptime + length

    def steer(self, node, length):
        name = self.rng.choice(node.config.jobs).name
        event = self.rng.choice(
            [
                events.Paused(name, self.now + length),
                events.Triggered(name, next(self.ids), self.now + 1),
            ]
        )
        node.later(0, lambda: name in node.machine.engine.view and node.machine.handle(event))

    def rename(self, _, length):
        """It rolls through the nodes, each within that time. Some of them never reload."""
        config = config_of(
            self.text.replace("jobs.j0", f"jobs.j0{self.rng.choice(['', '-a', '-b'])}")
        )
        self.deploys_until = max(self.deploys_until, self.uptime + length)
        for node in self.rng.sample(self.nodes, self.rng.choice([1, 3, 3])):
            self.later(self.rng.uniform(0, length), partial(self.deploy, node, config))

    def deploy(self, node, config):
        node.config = config
        node.later(0, lambda: node.reload(node.config))

    def restore(self):
        """Every node that knows something is back in time to say so."""
        self.calm_down()
        backup = self.etcd.backup()
        self.outgrow_backup()
        self.etcd.restore(backup)
        self.restores += 1
        for node in self.nodes:
            node.die(down_for=self.rng.uniform(0, 5)) if self.rng.random() < 0.3 else node.later(
                0, node.drop
            )
        self.run_for(30)

    def outgrow_backup(self):
        self.run_for(self.rng.uniform(5, 20))

    def calm_down(self):
        for node in self.nodes:
            node.machine.mortality = node.machine.tries_to_fail = 0
        ends = [max(n.frozen_until, n.cut_off_until, n.deaf_until) for n in self.nodes]
        self.run_for(max(*ends, self.outage_until, self.deploys_until, self.uptime) - self.uptime)
        while not all(node.session for node in self.nodes):
            self.run_for(1)
        self.run_for(3)

    def come_to_rest(self):
        """For a world whose checks need every run to have had its followers."""

    def wind_up(self):
        self.calm_down()
        self.come_to_rest()
        last = self.now
        self.run_for(7)
        for node in self.nodes:
            for job in node.config.jobs:
                node.later(0, partial(node.machine.handle, events.JobRemoved(job.name)))
        self.run_for(3)
        while any(node.machine.processes for node in self.nodes):
            self.run_for(1)
        self.run_for(4)
        history = self.history
        # After a restore, one record can stand in the logs of several nodes.
        lines = reduce(or_, (Counter(node.machine.disk.lines) for node in self.nodes))
        history.records = [as_first_named(decode_line(line)) for line in lines.elements()]
        history.records.sort(key=lambda record: record.ts)
        history.disorder = 60
        for job in (each for each in self.config.jobs if each.timetable):
            slots = [
                instant_of(each)
                for r in history.records
                if not isinstance(r, Notice) and r.job == job.name and r.trigger in BY_SLOT
                for each in (r.scheduled, getattr(r, "last", None) or r.scheduled)
            ]
            history.timetables[job.name] = [job.timetable]
            history.owe(job.name, job.timetable.slots(min(slots) - 0.5, max(*slots, last)))
        return history

    # For the machines.

    def duration(self):
        return self.rng.choice([0.5, 0.5, 0.5, 4, 40]) * self.rng.random()

    def executed(self, execution):
        execution.job = replace(execution.job, name=execution.job.name.partition("-")[0])
        self.history.add(execution, self.config)

    def observe(self, machine, turn):
        pass

    def committed(self):
        return None
