"""Notifiers and pings, against real receivers on loopback."""

import email
import email.policy
import socket
import uuid
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.harness import free_port, json_lines, until, worst_delay
from tests.support.receiver import get


def failing_once(notifier, command="echo oops; exit 3"):
    return (
        f"[notifiers.n]\n{notifier}\n"
        f"[jobs.a]\non_start = true\nnotify = 'n'\ncommand = '''{command}'''\n"
    )


def test_a_job_failing_again_and_again_sends_one_alert_and_one_recovery(pycron, receiver):
    pycron.env["TOKEN"] = "s3cret"
    webhook = f'webhook = "http://me:pw@{receiver.address}/${{TOKEN}}"\noutput = "tail"'
    pycron.run(failing_once(webhook, "seq 9999; [ -e mended ]") + 'every = "100ms"')
    pycron.wait_for("finish", 10, outcome="failed")
    (pycron.folder / "mended").touch()
    pycron.wait_for("finish", 5, outcome="success")
    pycron("stop")
    assert receiver.alerts == ["failure", "recovery"]
    path, body, headers = receiver.requests[0]
    assert (path, headers["Authorization"]) == ("/s3cret", "Basic bWU6cHc=")
    assert body.items() >= pycron.records("finish")[0].items()
    assert len(body["output"]) == 2000 and body["output"].endswith("9999\n")


def test_a_command_gets_the_record_and_no_output_by_default(pycron):
    pycron.write(failing_once('command = "cat >> alerts"'))
    pycron("run", "--once")
    (alert,) = json_lines(pycron.read("alerts"))
    assert (alert["alert"], alert["exit_code"], "output" in alert) == ("failure", 3, False)


def test_mail_holds_the_output_and_no_text_can_forge_a_header(pycron):
    sendmail = pycron.folder / "sendmail"
    sendmail.write_text('#!/bin/sh\necho "$@" > arguments; cat > mail')
    sendmail.chmod(0o755)
    pycron.env["PATH"] = f"{pycron.folder}:{pycron.env['PATH']}"
    pycron.env["PYCRON_NODE"] = "x\r\nBcc: a@evil.test =?utf-8?q?=0ABcc:_b@evil.test?="
    text = failing_once(
        'mail = "me@example.org, root"', r'printf "\r\n.\nBcc: c@evil.test\n"; exit 1'
    )
    pycron.write(text.replace("jobs.a", 'jobs."备份"'))
    pycron("run", "--once")
    mail = email.message_from_string(pycron.read("mail"), policy=email.policy.default)
    assert pycron.read("arguments") == "-i -- me@example.org root\n"
    assert "Bcc" not in mail and "备份" in mail["Subject"] and "\n" not in mail["Subject"]
    assert "\n.\nBcc: c@evil.test" in mail.get_content()


def test_apprise(pycron, receiver):
    pycron.write(failing_once(f'apprise = "json://{receiver.address}/"'))
    pycron("run", "--once")
    ((_, body, _),) = receiver.requests
    assert body["type"] == "failure" and "exit code 3" in body["title"]


def test_pings_carry_the_run_and_its_exit_code_and_leave_no_start_dangling(pycron, receiver):
    pycron.run(f'[jobs.a]\ncommand = "eval $DO"\nping = "http://{receiver.address}/uuid?k=v"')
    for code in (0, 3):
        pycron("trigger", "a", "--wait", "--env", f"DO=exit {code}", status=code)
    pycron("trigger", "a", "--env", "DO=sleep 60")
    pycron("trigger", "a", "--in", "1h")
    pycron("cancel", "a")
    pycron("stop")
    runs = [uuid.UUID(f"00000000-0000-4000-8000-{each['run']}") for each in pycron.records("start")]
    assert [path for path, *_ in receiver.requests] == [
        f"/uuid{end}?k=v&rid={run}"
        for run, ending in zip(runs, ("", "/3", "/fail"), strict=True)
        for end in ("/start", ending)
    ]


def test_an_uptime_kuma_push_url_is_told_up_or_down(pycron, receiver):
    url = f"http://{receiver.address}/api/push/Ab1?status=up&msg=OK&ping="
    pycron.run(f'[jobs.a]\ncommand = "exit $CODE"\nping = "{url}"')
    for code in (0, 3):
        pycron("trigger", "a", "--wait", "--env", f"CODE={code}", status=code)
    pycron("stop")
    calls = [urlsplit(path) for path, *_ in receiver.requests]
    assert [(each.path, parse_qs(each.query)["status"]) for each in calls] == [
        ("/api/push/Ab1", ["up"]),
        ("/api/push/Ab1", ["down"]),
    ]


def test_a_failed_delivery_is_tried_again_and_a_redirect_is_a_failure(pycron, receiver):
    receiver.statuses = [302]
    pycron.write(failing_once(f'webhook = "http://{receiver.address}"'))
    pycron("run", "--once")
    assert receiver.alerts == ["failure", "failure"] and pycron.notices("alert_failed") == []


def test_receivers_that_hang_refuse_or_dawdle_delay_nothing_and_no_url_is_logged(pycron, receiver):
    receiver.delay = 3
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        addresses = {
            "hangs": f"127.0.0.1:{deaf.getsockname()[1]}",
            "refuses": f"127.0.0.1:{free_port()}",
            "slow": receiver.address,
        }
        notifiers = "".join(
            f'[notifiers.{n}]\nwebhook = "http://{to}/s3cret"\n' for n, to in addresses.items()
        )
        pycron.run(
            f'{notifiers}[jobs.a]\nevery = "100ms"\ncommand = "false"\nnotify = {list(addresses)}'
        )
        pycron.wait_for("finish", 30)
        until(lambda: receiver.alerts)
        assert receiver.alerts == ["failure"] and pycron.notices("alert_failed") == []
        # A scheduler that waited even for the slow one would lose 30 slots.
        assert worst_delay(pycron.records("finish")) < 1.5
        assert sum(each["count"] for each in pycron.records("skip")) < 15
        pycron("stop")
    undelivered = pycron.json("status", status=3)[0]["undelivered"]
    assert {each["notifier"] for each in undelivered} == {"hangs", "refuses"}
    logged = pycron.read("state/runs.jsonl") + pycron.read("stdout") + pycron.read("stderr")
    assert "s3cret" not in logged and "127.0.0.1" not in logged


def test_a_failure_during_shutdown_still_alerts(pycron, receiver):
    receiver.delay = 0.5
    job = failing_once(
        f'webhook = "http://{receiver.address}"', "until [ -e go ]; do sleep 0.05; done; false"
    )
    scheduler = pycron.run(job)
    scheduler.terminate()
    pycron.wait_for("scheduler", what="stopping")
    (pycron.folder / "go").touch()
    assert scheduler.wait(30) == 0 and receiver.alerts == ["failure"]


def test_a_failed_reload_alerts(pycron, receiver):
    pycron.run(f'[settings]\nnotify = "n"\n[notifiers.n]\nwebhook = "http://{receiver.address}"')
    pycron.write("broken")
    pycron("reload", status=2)
    assert until(lambda: receiver.alerts) == ["reload_failed"]


@pytest.mark.parametrize(
    ("target", "provoke", "record"),
    [
        ("runtime.alerts.message.Message.as_json", lambda *_: None, {"what": "alert_failed"}),
        ("runtime.alerts.delivery.Delivery.observe", lambda *_: None, {"part": "alerts"}),
        ("runtime.metrics.exposition.Metrics.count", lambda *_: None, {"part": "metrics"}),
        (
            "runtime.metrics.exposition.Metrics.collect",
            lambda _, port: get(port, "/metrics"),
            {"part": "metrics"},
        ),
        (
            "runtime.control.requests.Requests._names",
            lambda pycron, _: pycron("pause", "a", status=1),
            {"part": "request"},
        ),
    ],
)
def test_a_fault_of_ours_is_contained_and_recorded_once(pycron, target, provoke, record):
    module, port = "pycron_cli." + target.rsplit(".", 2)[0], free_port()
    pycron.patch(f"""
        import sys
        if "pycron_cli.runtime" in sys.orig_argv:
            import {module}
            pycron_cli.{target} = lambda *_: {{}}["s3cret"]
    """)
    job = failing_once('command = "true"') + 'every = "100ms"'
    pycron.run(f"[settings]\nmetrics = {port}\n{job}")
    provoke(pycron, port)
    assert "KeyError" in pycron.wait_for("scheduler", **record)["error"]
    pycron.wait_for_more("finish", 5)
    assert len(pycron.records("scheduler", **record)) == 1
    assert "s3cret" not in pycron.read("state/runs.jsonl")
