"""Alerts on their way: the outbox, chat services, mail servers and `test-alert`."""

import email
import email.policy
import ssl
import subprocess
from contextlib import contextmanager

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from pycron_cli.runtime.alerts.webhooks import format_of
from tests.support import needs
from tests.support.chat import SERVICES
from tests.support.harness import free_port, kill, until
from tests.support.receiver import get

HOSTILE = '@everyone <!channel> <users/all> ``` ````` *b* [x](http://y) <@U1> & "é😀" \\'


def told_by(notifier, jobs='[jobs.a]\non_start = true\ncommand = "echo oops; exit 3"', more=""):
    return f'[settings]\nnotify = "n"\n{more}\n[notifiers.n]\n{notifier}\n{jobs}'


def test_alerts_outlast_a_receiver_that_is_down_and_a_kill(pycron, receiver):
    receiver.answer, port = lambda *_: (503, {}, "down for repairs"), free_port()
    jobs = "".join(f'[jobs.{name}]\ncommand = "false"\n' for name in "abc")
    scheduler = pycron.run(
        told_by(f'webhook = "http://{receiver.address}"', jobs, f"metrics = {port}")
    )
    for name in "abc":
        pycron("trigger", name, "--wait", status=1)
    until(lambda: len(receiver.requests) > 1)
    trouble = "notifier n has 3 alerts undelivered"
    assert trouble in pycron("status").stdout and "down for repairs" in pycron("status").stdout
    assert get(port, "/healthz")[0] == 200 and trouble in get(port, "/healthz")[1]
    assert 'down for repairs",notifier="n"} 3' in get(port, "/metrics")[1]
    kill(scheduler)
    assert trouble in pycron("status", status=3).stdout
    (first_id,) = {body["id"] for _, body, _ in receiver.requests}
    receiver.requests.clear()
    receiver.answer = lambda *_: (200, {}, "")
    pycron.run()
    until(lambda: len(receiver.requests) == 3 and "undelivered" not in pycron("status").stdout)
    pycron("stop")
    pycron("run", "--once")
    assert [body["job"] for _, body, _ in receiver.requests] == list("abc")
    assert receiver.requests[0][1]["id"] == first_id


def test_retry_after_is_honoured_and_a_lone_token_is_valid_basic_auth(pycron, receiver):
    answers = [(429, {"Retry-After": "3"}, ""), (200, {}, "")]
    receiver.answer = lambda *_: answers.pop(0)
    pycron.run(told_by(f'webhook = "http://token@{receiver.address}"'))
    until(lambda: len(receiver.times) == 2)
    assert receiver.times[1] - receiver.times[0] >= 3
    assert receiver.requests[0][2]["Authorization"] == "Basic dG9rZW46"


def test_a_400_is_not_retried_and_the_other_notifier_hears_why_without_secrets(pycron, receiver):
    receiver.answer = lambda path, *_: (400, {}, f"no text for {path} " + "x" * 5000)
    other = '\n[notifiers.other]\ncommand = "cat >> alerts"'
    pycron.write(told_by(f'webhook = "http://{receiver.address}/hook/s3cret?key=t0ken"{other}'))
    pycron("run", "--once")
    (failed,) = pycron.notices("alert_failed")
    assert len(receiver.requests) == 1 and "HTTP 400: no text for" in failed["error"]
    assert len(failed["error"]) < 300 and "no text for" in pycron.read("alerts")
    everything = pycron.read("state/runs.jsonl") + pycron.read("alerts")
    assert "s3cret" not in everything and "t0ken" not in everything
    assert "1 alert given up" in pycron("status", status=3).stdout


@pytest.mark.parametrize("service", SERVICES)
def test_each_chat_service_gets_what_it_accepts_and_output_stays_text(pycron, receiver, service):
    (pycron.folder / "noise").write_text(f"{HOSTILE}\n" * 2000 + "the end\n")
    notifier = f'webhook = "http://{receiver.address}"\nformat = "{service}"\noutput = "all"'
    pycron.write(told_by(notifier, '[jobs."备份"]\non_start = true\ncommand = "cat noise; exit 3"'))
    pycron("run", "--once")
    ((_, body, headers),) = receiver.requests
    text = SERVICES[service](body, headers)
    for fact in ("备份 on", "exit code 3", "Trouble since", "Last success: none yet", "the end"):
        assert fact in text
    command = next(line for line in text.splitlines() if line.startswith("More: pycron "))
    asked = subprocess.check_output(pycron.program + command[12:], shell=True, text=True, cwd="/")
    assert "exit code 3" in asked


@pytest.mark.parametrize(
    ("url", "form"),
    [
        ("https://hooks.slack.com/services/T0/B0/x", "slack"),
        ("https://discord.com/api/webhooks/1/x", "discord"),
        ("https://ptb.discordapp.com/api/v10/webhooks/1/x?thread_id=2", "discord"),
        ("https://discord.com/api/webhooks/1/x/slack", "slack"),
        ("https://chat.googleapis.com/v1/spaces/A/messages?key=k&token=t", "google_chat"),
        ("https://acme.webhook.office.com/webhookb2/x", "teams"),
        ("https://prod-1.westus.logic.azure.com:443/workflows/x/triggers/manual", "teams"),
        ("https://a.b.environment.api.powerplatform.com/powerautomate/automations/x", "teams"),
        ("https://chat.example.org/hooks/" + "a1" * 13, "mattermost"),
        ("https://ntfy.sh/topic", "ntfy"),
        ("https://tk@ntfy.example.org/topic", "ntfy"),
        ("https://example.org/hooks.slack.com/x", "json"),
    ],
)
def test_a_pasted_url_implies_its_format(url, form):
    assert format_of(url) == form


def test_a_burst_of_failures_reaches_people_as_a_digest(pycron, receiver):
    jobs = "".join(f'[jobs.j{n}]\non_start = true\ncommand = "false"\n' for n in range(100))
    pycron.write(told_by(f'webhook = "http://{receiver.address}"\nformat = "slack"', jobs))
    pycron("run", "--once")
    texts = [SERVICES["slack"](body, headers) for _, body, headers in receiver.requests]
    assert len(texts) < 20 and any("alerts: " in text for text in texts)


class Mailbox(list):
    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.append((envelope.mail_from, envelope.rcpt_tos, mail))
        return "250 OK"


@contextmanager
def mail_server(folder, scheme):
    key, cert = folder / "key.pem", folder / "cert.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    openssl = needs.program("openssl", "openssl")
    subprocess.run([openssl, *request.split(), *names], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(cert, key)
    options = {"smtp": {"tls_context": tls}, "smtps": {"ssl_context": tls}, "none": {}}[scheme]
    mailbox = Mailbox()
    server = Controller(
        mailbox, "127.0.0.1", free_port(), auth_require_tls=False, **options,
        authenticator=lambda *args: AuthResult(success=args[-1].password == b"p@ss", handled=False),
    )  # fmt: skip
    server.start()
    try:
        yield mailbox, f"127.0.0.1:{server.port}"
    finally:
        server.stop()


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
def test_mail_goes_by_smtp_only_to_a_server_that_is_trusted(pycron, scheme):
    with mail_server(pycron.folder, scheme) as (mailbox, address):
        smtp = f'smtp = "{scheme}://me:${{PASSWORD}}@{address}"\nfrom = "Cron <c@example.org>"'
        pycron.write(told_by(f'mail = "ops@example.org"\n{smtp}'))
        pycron.env["PASSWORD"] = "wrong"
        assert "not trusted" in pycron("test-alert", status=1).stdout
        pycron.env["SSL_CERT_FILE"] = str(pycron.folder / "cert.pem")
        assert "answered 535" in pycron("test-alert", status=1).stdout
        pycron.env["PASSWORD"] = "p%40ss"
        pycron("run", "--once")
    ((sender, recipients, mail),) = mailbox
    assert (sender, recipients) == ("c@example.org", ["ops@example.org"])
    assert mail["From"] == "Cron <c@example.org>" and "oops" in mail.get_content()


def test_a_password_never_goes_without_tls_unless_the_url_says_so(pycron):
    with mail_server(pycron.folder, "none") as (mailbox, address):
        for scheme, status in (("smtp", 1), ("smtp+plain", 0)):
            pycron.write(
                told_by(f'mail = "a@example.org"\nsmtp = "{scheme}://me:p%40ss@{address}"')
            )
            assert ("offers no TLS" in pycron("test-alert", status=status).stdout) == status
    assert len(mailbox) == 1


def test_a_crontabs_mailfrom_and_content_type_are_honoured(pycron):
    sendmail = pycron.folder / "sendmail"
    sendmail.write_text('#!/bin/sh\necho "$@" > arguments; cat > mail')
    sendmail.chmod(0o755)
    pycron.env["PATH"] = f"{pycron.folder}:{pycron.env['PATH']}"
    (pycron.folder / "crontab").write_text(
        'MAILTO=me\nMAILFROM=c@example.org\nCONTENT_TYPE="text/html; charset=utf-8"\n'
        "@reboot echo '<b>hi</b>'\n"
    )
    pycron.run_once_after_a_boot("./crontab")
    mail = email.message_from_string(pycron.read("mail"), policy=email.policy.default)
    assert pycron.read("arguments") == "-i -f c@example.org -- me\n"
    assert (mail.get_content_type(), mail.get_content()) == ("text/html", "<b>hi</b>\n")


def test_test_alert_goes_through_a_running_scheduler_with_its_variables(pycron, receiver):
    pycron.env["HOOK"] = receiver.address
    pycron.run(told_by('webhook = "http://${HOOK}"', ""))
    del pycron.env["HOOK"]
    assert "n: the receiver answered HTTP 200: ok" in pycron("test-alert", "n").stdout
    assert receiver.alerts == ["test"]
    pycron("stop")
    assert "HOOK is not set" in pycron("test-alert", status=1).stdout
    assert 'no notifier named "m"' in pycron("test-alert", "m", status=2).stderr
