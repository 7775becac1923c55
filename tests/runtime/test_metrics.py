"""The metrics and `/healthz`, as a monitor reads them."""

import json
import signal
import socket
import subprocess
import time
from contextlib import suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import needs
from tests.support.harness import free_port, until
from tests.support.receiver import get


def test_prometheus_reads_the_metrics(pycron):
    port = free_port()
    pycron.run(f'[settings]\nmetrics = "{port}"\n[jobs."备份"]\non_start = true\ncommand = "true"')
    pycron.wait_for("finish")
    pycron("status")
    families = text_string_to_metric_families(get(port, "/metrics")[1])
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["pycron_runs_total", "备份", "success"] == 1
    assert samples["pycron_runs_waiting", "备份"] == 0
    assert samples["pycron_start_delay_seconds_bucket", "+Inf"] == 1
    assert samples["pycron_last_success_timestamp_seconds", "备份"] == pytest.approx(
        time.time(), abs=60
    )
    assert (get(port, "/healthz"), get(port, "/")[0]) == ((200, "ok\n"), 404)


def test_a_real_prometheus_scrapes_it_and_the_example_rules_hold(pycron):
    promtool, rules = needs.program("promtool", "prometheus"), needs.ROOT / "examples/prometheus"
    subprocess.run([promtool, "test", "rules", rules / "rules.test.yml"], check=True)
    ours, theirs = free_port(), free_port()
    pycron.run(f'[settings]\nmetrics = {ours}\n[jobs.a]\non_start = true\ncommand = "false"')
    scrape = {"job_name": "pycron", "static_configs": [{"targets": [f"127.0.0.1:{ours}"]}]}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(rules / "rules.yml")],
        "scrape_configs": [scrape],
    }
    (pycron.folder / "prometheus.yml").write_text(json.dumps(config))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    argv = ["prometheus", *options, f"--web.listen-address=127.0.0.1:{theirs}"]

    def firing():
        with suppress(OSError, ValueError):
            return json.loads(get(theirs, "/api/v1/alerts")[1])["data"]["alerts"]

    with subprocess.Popen(argv, cwd=pycron.folder, stderr=subprocess.DEVNULL) as prometheus:
        try:
            (alert,) = until(firing, 60)
        finally:
            prometheus.kill()
    assert (
        alert["labels"].items() >= {"job": "pycron", "job_name": "a", "concern": "failing"}.items()
    )


def test_healthz_fails_while_stopping(pycron):
    port = free_port()
    job = '[jobs.a]\non_start = true\ncommand = "sleep 60"'
    pycron.run(f"[settings]\nmetrics = {port}\n{job}").terminate()
    pycron.wait_for("scheduler", what="stopping")
    assert get(port, "/healthz") == (503, "the scheduler is stopping\n")


def test_healthz_fails_when_the_loop_has_stopped_turning(pycron):
    port = free_port()
    pycron.patch("import signal, time\nsignal.signal(signal.SIGUSR1, lambda *_: time.sleep(15))")
    scheduler = pycron.run(f'[settings]\nmetrics = "{port}"')
    assert get(port, "/healthz")[0] == 200
    scheduler.send_signal(signal.SIGUSR1)
    assert "has not turned" in until(
        lambda: (answer := get(port, "/healthz"))[0] == 503 and answer[1]
    )
    until(lambda: get(port, "/healthz")[0] == 200)


def test_clients_that_trickle_keep_nobody_out_and_are_cut_off(pycron):
    port = free_port()
    pycron.run(f'[settings]\nmetrics = "{port}"')
    clients = [socket.create_connection(("127.0.0.1", port), timeout=20) for _ in range(200)]
    clients[-1].send(b"GET /hea")
    assert get(port, "/healthz") == (200, "ok\n")
    clients[-1].send(b"l")  # so the answer did not wait for its deadline

    def is_cut_off():
        try:
            clients[-1].send(b"t")
        except OSError:
            return True

    until(is_cut_off)
