import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import pairwise

import pytest

from tests.cluster.etcd import Etcd
from tests.cluster.nodes import WITNESS, Nodes
from tests.support import needs
from tests.support.harness import Pycron, free_port, until
from tests.support.ledger import faults_in
from tests.support.needs import ROOT
from tests.support.receiver import get
from tests.support.times import at

TICK = f'[jobs.tick]\nevery = "200ms"\n{WITNESS}\n'
HELD = 'command = "touch $SHARED/held; until [ -e $SHARED/go ]; do sleep 0.05; done"'


@pytest.fixture
def etcd(tmp_path):
    with Etcd(tmp_path) as server:
        yield server


@pytest.fixture
def nodes(tmp_path, etcd):
    with Nodes(tmp_path, etcd) as started:
        yield started
        (tmp_path / "go").touch()


def test_each_slot_runs_once_work_spreads_and_keys_do_not_pile_up(nodes, etcd):
    jobs = "".join(f'[jobs.j{n}]\nevery = "500ms"\n{WITNESS}\n' for n in range(10))
    nodes.start(
        jobs + '[jobs.boot]\non_start = true\ncommand = "true"\n' + TICK + "on_start = true"
    )
    before = len(nodes.records("finish"))
    nodes.wait_for("finish", before + 200)
    assert len(etcd.contents()) == 11 + 3
    shares = Counter(record["node"] for record in nodes.records("finish")[before:])
    assert min(shares[f"n{index}"] for index in range(3)) > 30
    assert sorted(record["node"] for record in nodes.records("finish", job="boot")) == [
        "n0",
        "n1",
        "n2",
    ]

    for node in nodes:
        node.write(nodes.jobfile(jobs))
        node("reload")
        until(
            lambda node=node: (
                ("different jobfile" in nodes[2]("status").stdout) == (node is not nodes[2])
            )
        )
    until(lambda: "/pycron/test/jobs/tick" not in etcd.contents())
    for node in nodes:
        node("stop")
    assert faults_in(nodes.records(), nodes.witnessed(), {f"j{n}": 0.5 for n in range(10)}) == []
    assert len(etcd.contents()) == 10


def test_pools_fixed_delay_and_after_success_hold_across_nodes(nodes):
    # A pool that is never free stays with one node, which is the first to know of each ending.
    pooled = "".join(
        f'[jobs.p{n}]\nevery = "700ms"\npool = "db"\ncommand = "sleep 0.05"\n' for n in range(4)
    )
    nodes.start(f"""{pooled}
        [pools]
        db = 1
        [jobs.rest]
        fixed_delay = "300ms"
        command = "true"
        [jobs.then]
        after_success = "rest"
        overlap = "allow"
        command = "true"
    """)
    nodes.wait_for_more("finish", 15, job="then")
    until(lambda: len({r["node"] for r in nodes.records("finish") if r["job"][0] == "p"}) > 1)
    nodes[0]("pause", "--all")
    until(lambda: len(nodes.records("start")) == len(nodes.records("finish")))
    spans = {job: [] for job in ("p", "r", "t")}
    for each in nodes.records("finish"):
        spans[each["job"][0]].append(
            (at(each["started"]), at(each["started"]) + each["duration"], each["node"])
        )
    assert all(later[0] >= earlier[1] for earlier, later in pairwise(sorted(spans["p"])))
    assert all(later[0] >= earlier[1] + 0.298 for earlier, later in pairwise(sorted(spans["r"])))
    assert len({node for *_, node in spans["p"]}) > 1 and len({node for *_, node in spans["r"]}) > 1
    assert 0 <= len(spans["r"]) - len(spans["t"]) <= 2


def test_the_key_of_a_job_removed_while_it_runs_goes_once_it_ends(nodes, etcd, tmp_path):
    nodes.start(f"[jobs.held]\n{HELD}\n{TICK}")
    nodes[0]("trigger", "held")
    for node in nodes:
        node.write(nodes.jobfile(TICK))
        node("reload")
    for node in nodes:
        until(lambda node=node: "different jobfile" not in node("status").stdout)
    assert "/pycron/test/jobs/held" in etcd.contents()
    (tmp_path / "go").touch()
    until(lambda: "/pycron/test/jobs/held" not in etcd.contents(), 15)


def test_overlap_pauses_triggers_and_cancels_hold_across_nodes(nodes):
    nodes.start(f"[jobs.held]\n{HELD}\n{TICK}")
    run = nodes[0]("trigger", "held").stdout.strip()
    assert run in nodes[1]("trigger", "held", status=1).stderr
    nodes[2]("cancel", run)
    assert nodes.wait_for("finish", job="held")["outcome"] == "cancelled"
    until(lambda: (nodes[1].job_status("held")["last"] or {}).get("node") == "n0")

    nodes[1]("pause", "tick")
    paused = time.time()
    nodes.wait_for("skip", 6, reason="paused")
    assert all(at(start["scheduled"]) < paused for start in nodes.records("start"))
    booked = nodes[0]("trigger", "tick", "--in", "2s").stdout.strip()
    nodes.kill(0)
    assert nodes.wait_for("finish", run=booked)["node"] != "n0"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_node_costs_only_the_run_that_it_had(nodes, how):
    nodes.lost_after = 2
    nodes.start(
        f'[jobs.held]\nevery = "1s"\n{HELD}\n'
        f'[jobs.tick]\nevery = "2s"\n{WITNESS}\noverlap = "allow"'
    )
    start = nodes.wait_for("start", job="held")
    nodes.processes[nodes.index_of(start)].send_signal(how)
    lost = time.time()
    verdict = nodes.wait_for("finish", job="held")
    assert (verdict["run"], verdict["outcome"]) == (start["run"], "unknown")
    assert nodes.wait_for("start", 2, job="held")["node"] != start["node"]
    later = [
        at(each["scheduled"])
        for each in nodes.records("start", job="tick")
        if at(each["scheduled"]) > lost
    ]
    assert len(later) >= 3 and later == [(lost // 2 + 1 + n) * 2 for n in range(len(later))]


def test_while_etcd_is_away_only_node_jobs_start_and_then_each_slot_is_caught_up_once(nodes, etcd):
    port = free_port()
    jobs = (
        f'{TICK}catch_up = "all"\n[jobs.local]\nevery = "200ms"\nscope = "node"\ncommand = "true"\n'
    )
    nodes.start(jobs)
    nodes[0].write(nodes.jobfile(f"{jobs}[settings]\nmetrics = {port}"))
    nodes[0]("reload")
    etcd.kill(0)
    nodes.wait_for("scheduler", 3, what="cluster_lost")
    ran = len(nodes.records("start", job="tick"))
    nodes[0].wait_for_more("finish", 15, job="local")
    assert len(nodes.records("start", job="tick")) == ran
    assert (
        "nothing is listening" in nodes[0]("status").stdout or "closed" in nodes[0]("status").stdout
    )
    assert get(port, "/healthz")[0] == 503
    assert "no cluster job can start" in nodes[0]("trigger", "tick", status=1).stderr

    etcd.start(0)
    nodes.wait_for("finish", 15, trigger="catch_up")
    until(lambda: nodes[0].job_status("tick")["backlog"] == 0 and get(port, "/healthz")[0] == 200)
    for node in nodes:
        node("stop")
    assert faults_in(nodes.records(), nodes.witnessed(), {"tick": 0.2}) == []
    assert nodes.records("skip", job="tick", reason="missed") == []


def test_a_claim_whose_reply_is_lost_still_runs_once(tmp_path, etcd):
    with Nodes(tmp_path, etcd, 1) as nodes:
        nodes.start(TICK + 'catch_up = "all"')
        nodes.proxies[0].mode = "deaf"
        until(lambda: nodes.proxies[0].replies_dropped > 10)
        nodes.proxies[0].mode = "open"
        nodes.wait_for_more("finish", 3)
        nodes[0]("stop")
        assert faults_in(nodes.records(), nodes.witnessed(), {"tick": 0.2}) == []
        assert {each["outcome"] for each in nodes.records("finish")} == {"success"}


def test_a_live_duplicate_is_refused_but_a_restart_is_not(nodes, tmp_path):
    nodes.start(f"[jobs.held]\n{HELD}")
    twin = Pycron(
        tmp_path / "twin", **{key: value for key, value in nodes[0].env.items() if key != "HOME"}
    )
    twin.write(nodes[0].read("jobs.toml"))
    assert 'already named "n0"' in twin("run", status=1).stderr
    run = nodes[0]("trigger", "held").stdout.strip()
    until(lambda: (tmp_path / "held").exists())
    nodes.kill(0)
    nodes.revive(0)
    nodes[0]("restart")
    assert run in nodes[1]("trigger", "held", status=1).stderr


def test_a_clock_far_ahead_claims_nothing_and_one_behind_is_flagged(nodes):
    shift_clock = nodes[0].with_shiftable_clock()
    nodes.start(TICK)
    shift_clock(3600)
    nodes[0].wait_for("scheduler", what="cluster_lost")
    assert "ahead of etcd's" in nodes[0]("status").stdout
    nodes[1].wait_for_more("finish", 3)
    shift_clock(-60)
    until(lambda: "clock of node n0" in nodes[1]("status").stdout)
    assert max(at(start["scheduled"]) for start in nodes.records("start")) < time.time()


def test_a_claim_in_the_future_stays_until_it_is_reset(tmp_path, etcd):
    with Nodes(tmp_path, etcd, 1) as nodes:
        nodes.start(TICK)
        nodes[0]("stop")
        key = "/pycron/test/jobs/tick"
        value = etcd.contents()[key]
        value["state"]["cursor"] += 86400
        etcd.put(key, value)
        ran = len(nodes.records("start"))
        nodes.revive(0)
        assert at(nodes[0].job_status("tick")["next"]) > time.time() + 80000
        nodes[0]("resume", "--reset", "tick")
        assert nodes.wait_for("start", ran + 1)


@pytest.fixture
def certificates(tmp_path):
    def openssl(name, *more):
        command = [
            needs.program("openssl", "openssl"),
            "req",
            "-x509",
            "-nodes",
            "-days",
            "2",
            "-newkey",
            "rsa:2048",
        ]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *files, *more], cwd=tmp_path, check=True, capture_output=True)

    for name in ("ca", "stranger"):
        openssl(name, "-subj", f"/CN={name}")
    openssl(
        "us",
        "-subj",
        "/O=pycron",
        "-CA",
        "ca.pem",
        "-CAkey",
        "ca.key",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    )
    return [
        f"--cert-file={tmp_path}/us.pem",
        f"--key-file={tmp_path}/us.key",
        f"--trusted-ca-file={tmp_path}/ca.pem",
        "--client-cert-auth",
    ]


def assert_named(pycron, url, keys, words):
    pycron.write(f'{TICK}[cluster]\netcd = "{url}"\n{keys}')
    assert words in pycron("check", status=None).stdout
    pycron("start")
    assert words in pycron("status").stdout
    pycron("stop")


def test_tls_and_client_certificates(pycron, certificates):
    pycron.env["SHARED"] = str(pycron.folder)
    with Etcd(pycron.folder, flags=certificates, scheme="https") as etcd:
        (url,), ours = etcd.urls, 'cert = "us.pem"\nkey = "us.key"\n'
        assert_named(pycron, url, ours + 'ca = "stranger.pem"', "is not trusted")
        assert_named(pycron, url, 'ca = "ca.pem"', "cert")
        assert_named(pycron, url, 'ca = "ca.pem"\ncert = "us.pem"\nkey = "ca.key"', "do not match")
        assert_named(pycron, url.replace("https", "http"), "", "https://")
        assert_named(pycron, f"http://127.0.0.1:{free_port()}", "", "nothing is listening")
        assert pycron.records("start") == []
        pycron.run(
            f'{TICK}[cluster]\netcd = ["http://127.0.0.1:{free_port()}", "{url}"]\n'
            f'{ours}ca = "ca.pem"'
        )
        assert pycron.wait_for("finish")["outcome"] == "success"


def test_passwords_and_expiring_tokens(pycron):
    pycron.env |= {"SHARED": str(pycron.folder), "PASSWORD": "s3cret"}
    with Etcd(pycron.folder, flags=["--bcrypt-cost=4"]) as etcd:
        etcd.call("auth/user/add", name="root", password="s3cret")
        etcd.call("auth/role/add", name="root")
        etcd.call("auth/user/grant", user="root", role="root")
        etcd.call("auth/user/add", name="reader", password="r")
        etcd.call("auth/role/add", name="reads")
        etcd.call("auth/role/grant", name="reads", perm={"key": "AA==", "range_end": "AA=="})
        etcd.call("auth/user/grant", user="reader", role="reads")
        etcd.call("auth/enable")
        (url,) = etcd.urls
        assert_named(
            pycron, url, 'username = "root"\npassword = "wrong"', "refused the username or password"
        )
        assert_named(pycron, url, "", "wants a username and password")
        assert_named(pycron, url, 'username = "reader"\npassword = "r"', "let this user write")
        pycron.run(
            f'{TICK}[cluster]\netcd = "{url}"\nusername = "root"\npassword = "${{PASSWORD}}"'
        )
        pycron.wait_for("finish")
        token = etcd.call("auth/authenticate", name="root", password="s3cret")["token"]
        etcd.call(
            "auth/user/changepw", token=token, name="root", password="s3cret"
        )  # voids every token
        pycron.wait_for_more("finish", 5)
        assert "s3cret" not in pycron.read("state/runs.jsonl")


def test_one_machine_imports_nothing_of_the_cluster(pycron):
    pycron.write('[jobs.a]\non_start = true\ncommand = "true"')
    pycron.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imports = pycron("run", "--once").stderr + pycron("check").stderr
    assert "pycron_cli.runtime.service" in imports and "pycron_cli.cluster" not in imports


def test_the_example_starts_etcd_and_three_nodes():
    needs.program("etcd", "etcd-server")
    with subprocess.Popen(
        [sys.executable, ROOT / "examples/cluster/run.py"], stdout=subprocess.PIPE, text=True
    ) as demo:
        seen = set()
        for line in demo.stdout:
            seen |= {line.split()[0]} if "succeeded" in line else set()
            if len(seen) == 3:
                demo.send_signal(signal.SIGINT)
                break
        demo.communicate(timeout=30)
    assert (seen, demo.returncode) == ({"node-1", "node-2", "node-3"}, 0)


def test_a_rolling_rename_runs_no_slot_twice_and_moves_the_key(nodes, etcd):
    nodes.start(TICK)
    for node in nodes:
        node.write(nodes.jobfile(TICK.replace("tick", "tock")))
        node("reload")
        nodes.wait_for_more("finish", 10)
    slots = [line.split()[1] for line in nodes.witnessed()]
    assert len(slots) == len(set(slots))
    until(lambda: not any("jobs/tick" in str(key) for key in etcd.contents()))
    assert any("jobs/tock" in str(key) for key in etcd.contents())


def test_values_reruns_and_backfills_cross_nodes(nodes):
    nodes.start("""
        [jobs.a]
        every = "1h"
        command = "echo A=$PYCRON_SCHEDULED > $PYCRON_OUTPUT"
        [jobs.b]
        after_success = "a"
        only_if = "true"
        command = "echo $PYCRON_SCHEDULED $PYCRON_OUTPUT_A >> $SHARED/witness"
    """)
    span = ("--from", "13h", "--until", "1h")
    nodes[0]("backfill", "a", *span, "--wait")
    lines = [line.split() for line in nodes.witnessed()]
    assert len(lines) == 12 and lines == sorted(lines) and all(a == b for a, b in lines)
    assert nodes[1].json("backfill", "a", *span, "--dry-run") == []
    nodes[2]("rerun", "b", lines[3][0], "--wait-all")
    assert nodes.witnessed()[12].split() == lines[3]
