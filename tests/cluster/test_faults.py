"""Three members and three nodes under seeded faults. PYCRON_TEST_SLOTS=20000 is the long form."""

import os
import random
import signal
import struct
import time
from collections import Counter
from contextlib import suppress

import msgspec
import pytest

from tests.cluster.etcd import Etcd
from tests.cluster.nodes import WITNESS, Nodes
from tests.support.harness import until
from tests.support.ledger import faults_in, settled_slots
from tests.support.records import finish

SLOTS = int(os.environ.get("PYCRON_TEST_SLOTS", 0))
PERIOD = 0.5
POLICIES = [
    'catch_up = "all"',
    'catch_up = "last"',
    'overlap = "allow"',
    'overlap = "queue"',
    'pool = "p"',
    'max_late = "1s"',
]
JOBS = {f"j{n}": POLICIES[n % len(POLICIES)] for n in range(18 if SLOTS else 12)}


def jobfile(edition):
    jobs = (f"[jobs.{name}]\nevery = {PERIOD}\n{WITNESS}\n{keys}\n" for name, keys in JOBS.items())
    return (
        f"[pools]\np = 2\n[defaults]\nenv.EDITION = {edition}\n"
        f'[jobs.extra{edition}]\nevery = "1s"\n{WITNESS}\n{"".join(jobs)}'
    )


class Faults:
    def __init__(self, nodes, etcd, seed, longest):
        self.nodes, self.etcd, self.rng, self.longest = nodes, etcd, random.Random(seed), longest
        self.clocks = [node.with_shiftable_clock() for node in nodes]
        self.edition = 0
        self.kinds = [
            self.kill_node, self.freeze_node, self.kill_leader, self.lose_quorum, self.cut_off,
            self.drop_replies, self.kill_while_deaf, self.skew_clock, self.compact,
            self.roll_jobfile,
        ]  # fmt: skip

    def one_of_each(self):
        for fault in self.rng.sample(self.kinds, len(self.kinds)):
            fault(self.rng.randrange(3))
            time.sleep(self.rng.uniform(0.5, 1.5))

    def a_while(self):
        time.sleep(self.rng.uniform(0.5, self.longest))
        self.until_just_after_a_slot()

    def until_just_after_a_slot(self):
        time.sleep(PERIOD - time.time() % PERIOD + self.rng.uniform(0, 0.02))

    def kill_node(self, index):
        self.until_just_after_a_slot()
        self.nodes.kill(index)
        self.a_while()
        self.nodes.revive(index)

    def freeze_node(self, index):
        self.until_just_after_a_slot()
        self.nodes.processes[index].send_signal(signal.SIGSTOP)
        self.a_while()
        self.nodes.processes[index].send_signal(signal.SIGCONT)

    def kill_leader(self, _):
        self.kill_members([until(self.leader)[0]])

    def lose_quorum(self, index):
        self.kill_members([each for each in range(3) if each != index])

    def kill_members(self, members):
        self.until_just_after_a_slot()
        for member in members:
            self.etcd.kill(member)
        self.a_while()
        for member in members:
            self.etcd.start(member)
        until(self.leader)

    def leader(self):
        with suppress(OSError, KeyError, ValueError):
            return [self.etcd.leader()]

    def cut_off(self, index, mode="cut"):
        self.until_just_after_a_slot()
        self.nodes.proxies[index].mode = mode
        self.a_while()
        self.nodes.proxies[index].mode = "open"

    def drop_replies(self, index):
        self.cut_off(index, "deaf")

    def kill_while_deaf(self, index):
        self.cut_off(index, "deaf")
        self.nodes.kill(index)
        self.nodes.revive(index)

    def skew_clock(self, index):
        self.clocks[index](self.rng.choice([-30, -0.8, 0.8, 1.5, 3600]))
        self.a_while()
        self.clocks[index](0)

    def compact(self, index):
        self.nodes.processes[index].send_signal(signal.SIGSTOP)
        time.sleep(1)
        self.etcd.compact()
        self.nodes.processes[index].send_signal(signal.SIGCONT)

    def roll_jobfile(self, _):
        self.edition += 1
        for node in self.nodes:
            node.write(self.nodes.jobfile(jobfile(self.edition)))
            node("reload")


@pytest.mark.timeout(3000)
def test_no_slot_starts_twice_and_none_goes_without_a_record(tmp_path):
    with Etcd(tmp_path, 3) as etcd, Nodes(tmp_path, etcd) as nodes:
        # The long form's faults can outlast a lease.
        faults = Faults(
            nodes, etcd, int(os.environ.get("PYCRON_TEST_SEED", 11)), 14 if SLOTS else 3
        )
        nodes.lost_after = 2
        nodes.start(jobfile(0))
        began = time.time()
        faults.one_of_each()
        while (time.time() - began) / PERIOD * len(JOBS) < SLOTS:
            faults.one_of_each()
        until(lambda: not any(node.json("status")[0]["troubles"] for node in nodes), 60)
        until(lambda: not any(job["backlog"] for job in nodes[0].json("status")[1:]), 60)
        nodes[0]("pause", "--all")
        nodes[0]("cancel", "j0", status=None)
        for node in nodes:
            node("stop")
        records, held = nodes.records(), etcd.contents()

    found = faults_in(records, nodes.witnessed(), dict.fromkeys(JOBS, PERIOD))
    still_waiting = {
        f"{key.rpartition('/')[2]} {round(slot * 1000)} was settled 0 times"
        for key, value in held.items()
        for state in [value.get("state", {})]
        for slot in [
            *state.get("backlog", ()),
            *(run["scheduled"] for run in state.get("runs", ())),
        ]
    }
    assert [fault for fault in found if fault not in still_waiting] == []
    slots = sum(len(settled_slots(records, name, PERIOD)) for name in JOBS)
    assert slots >= SLOTS and len(nodes.witnessed()) > slots / 3
    assert len(held) <= len(JOBS) + 3
    fates = Counter(
        r.get("outcome") or r["reason"]
        for r in records
        if r["event"] != "start"
        for _ in range(r.get("count", 1))
        if r.get("job") in JOBS and r["event"] != "scheduler"
    )
    print(
        slots,
        "slots:",
        dict(fates),
        "replies dropped:",
        sum(each.replies_dropped for each in nodes.proxies),
    )


def test_the_checker_rejects_a_bad_history():
    times = [f"2027-01-04T12:00:0{n}+00:00" for n in range(3)]
    records = [
        msgspec.to_builtins(finish("a", f"r{n}", scheduled=when)) for n, when in enumerate(times)
    ]
    ran = [f"a {when}" for when in times]
    assert faults_in(records, ran, {"a": 1}) == []
    assert "ran 2 times" in faults_in(records, [*ran, ran[0]], {"a": 1})[0]
    assert (
        "settled 2 times" in faults_in([*records, records[0] | {"run": "twin"}], ran, {"a": 1})[0]
    )
    assert "settled 0 times" in faults_in(records[::2], ran[::2], {"a": 1})[0]
    assert "no record" in faults_in(records[1:], ran, {"a": 1})[0]


def test_nodes_whose_tzdata_differ_run_a_daily_slot_once(tmp_path):
    """One node's rules put the zone 3 s further east, where real ones differ by an hour."""
    with Etcd(tmp_path) as etcd, Nodes(tmp_path, etcd) as nodes:
        for node, offset in zip(nodes, (0, 3, 0), strict=True):
            (node.folder / "zones").mkdir()
            header = b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, 4)
            (node.folder / "zones/Odd").write_bytes(
                header + struct.pack(">lbb", offset, 0, 0) + b"ODD\0"
            )
            node.env["PYTHONTZPATH"] = str(node.folder / "zones")
        due = int(time.time()) + 12
        schedule = time.strftime("%S %M %H * * *", time.gmtime(due))
        nodes.start(f'[jobs.daily]\nschedule = "{schedule}"\ntimezone = "Odd"\n{WITNESS}')
        nodes.wait_for("finish")
        until(lambda: time.time() > due + 2)
        assert len(nodes.witnessed()) == len(nodes.records("start")) == 1


def test_a_node_that_loses_its_lease_keeps_a_pool_to_one_run(tmp_path):
    jobs = """
        [pools]
        p = 1
        [jobs.a]
        pool = "p"
        command = "mkdir $SHARED/place; trap 'rmdir $SHARED/place; exit 1' TERM; sleep 99 & wait"
        [jobs.b]
        pool = "p"
        command = "[ ! -e $SHARED/place ]"
    """
    with Etcd(tmp_path) as etcd, Nodes(tmp_path, etcd) as nodes:
        nodes.lost_after = 2
        nodes.start(jobs)
        nodes[0]("trigger", "a")
        until((tmp_path / "place").exists)
        nodes.proxies[0].mode = "cut"
        nodes[1]("trigger", "b")
        assert nodes.wait_for("finish", job="b")["outcome"] == "success"
        assert "cut off" in nodes[0].wait_for("finish", job="a")["detail"]
        nodes.proxies[0].mode = "open"
        until(lambda: nodes[2].job_status("a")["last"]["outcome"] == "timeout")


def test_a_restore_from_a_backup_repeats_no_slot(tmp_path):
    with Etcd(tmp_path) as etcd, Nodes(tmp_path, etcd) as nodes:
        nodes.start(f'[jobs.tick]\nevery = {PERIOD}\ncatch_up = "all"\n{WITNESS}')
        etcd.back_up()
        nodes.wait_for_more("finish", 8)
        nodes.kill(0)
        etcd.restore()
        nodes.revive(0)
        nodes.wait_for("scheduler", what="cluster_went_back")
        nodes.wait_for_more("finish", 10, timeout=60)
        until(lambda: nodes[1].job_status("tick")["backlog"] == 0)
        for node in nodes:
            node("stop")
        assert faults_in(nodes.records(), nodes.witnessed(), {"tick": PERIOD}) == []
