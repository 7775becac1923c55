"""History across three nodes on a real etcd."""

import os
import signal
import subprocess
from base64 import b64decode

import pytest

from tests.cluster.etcd import Etcd
from tests.cluster.nodes import Nodes
from tests.support.harness import until

JOBS = """
    [jobs.tick]
    every = "250ms"
    command = "echo tick-output-on-$PYCRON_NODE"
    [jobs.big]
    command = "head -c 3000000 /dev/urandom | tee $SHARED/big; echo the-end; exit 3"
"""


@pytest.fixture
def nodes(tmp_path):
    with Etcd(tmp_path) as etcd, Nodes(tmp_path, etcd) as started:
        started.start(JOBS)
        until(lambda: all(len(node.records("finish")) > 2 for node in started))
        yield started


def test_every_node_gives_the_same_answers_and_etcd_keeps_no_output(nodes):
    nodes[0]("trigger", "big", "--wait", "--raw", status=3, text=False)
    nodes[0]("pause", "tick", "--for", "1h")
    until(lambda: not nodes[0].job_status("tick")["runs"])
    revision = nodes.etcd.call("kv/range", key="AA==")["header"]["revision"]
    finishes, span = nodes.records("finish"), ("--until", nodes.records("finish")[-1]["ts"])
    run = nodes[1].records("finish", job="tick")[0]
    for node in nodes:
        listed = node.json("history", "-n", 10_000, *span)
        assert [each for each in listed if each["event"] == "finish"] == finishes
        assert sum(each["runs"] for each in node.json("history", "--stats")) == len(finishes)
        assert node("logs", "tick", "--run", run["run"]).stdout == "tick-output-on-n1\n"
        whole = node("logs", "big", "--raw", text=False).stdout
        assert whole == (nodes.folder / "big").read_bytes() + b"the-end\n"
        (why,) = node.json("why", "tick", run["scheduled"])
        assert (why["records"][-1], why["unreached"]) == (run, [])
        assert node.json("why", "big")[0]["output"].endswith("the-end")
        own = node.json("history", "tick", "--node", "n2", "-n", 10_000, *span)
        assert {each["node"] for each in own if each["event"] == "finish"} == {"n2"}
    until(lambda: len(nodes.etcd.contents()) == 2 + 3)
    latest = nodes.etcd.call("kv/range", key="AA==")["header"]["revision"]
    for each in range(int(revision), int(latest)):
        old = nodes.etcd.call("kv/range", key="AA==", range_end="AA==", revision=each)
        assert not any(b"tick-output" in b64decode(pair["value"]) for pair in old["kvs"])


def test_logs_follows_the_runs_of_every_node(nodes):
    process = nodes[0].spawn("logs", "tick", "-f", stdout=subprocess.PIPE)
    seen = set()
    while len(seen) < 3:
        seen.add(process.stdout.readline())
    assert seen == {f"tick-output-on-n{index}\n".encode() for index in range(3)}


def test_a_frozen_or_stopped_node_is_named_and_the_answer_called_partial(nodes):
    run = nodes[2].records("finish", job="tick")[0]
    os.kill(nodes.processes[2].pid, signal.SIGSTOP)
    said = nodes[0]("history")
    assert "no answer from n2, so this history is partial" in said.stderr and "tick" in said.stdout
    assert "Its record may be with n2" in nodes[0]("why", "tick", run["scheduled"]).stdout
    assert "no answer from n2" in nodes[1]("top").stdout
    os.kill(nodes.processes[2].pid, signal.SIGCONT)
    until(lambda: not nodes[0]("history").stderr)
    nodes[2]("stop")
    assert "no answer from n2" in nodes[0]("history").stderr
    said = nodes[0]("logs", "tick", "--run", run["run"], status=1)
    assert "on the nodes that answered" in said.stderr
    assert "no answer from the other nodes" in nodes[2]("history").stderr
