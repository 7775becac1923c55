"""A message as mail, and sending it to an SMTP server. Only a mail notifier loads this."""

import smtplib
import socket
import ssl
from email.message import EmailMessage
from email.utils import formatdate, parseaddr
from urllib.parse import unquote, urlsplit

from pycron_cli.model.config import Notifier
from pycron_cli.runtime.alerts.errors import TIMEOUT, DeliveryError, network_error, start_of_answer
from pycron_cli.runtime.alerts.message import Message

_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def envelope_sender(notifier: Notifier) -> str:
    return parseaddr(notifier.sender)[1] if notifier.sender else f"pycron@{socket.gethostname()}"


def compose(notifier: Notifier, message: Message) -> EmailMessage:
    mail = EmailMessage()
    if notifier.sender or notifier.smtp:  # sendmail knows better who else it is from
        mail["From"] = notifier.sender or envelope_sender(notifier)
    mail["To"] = ", ".join(notifier.target)
    # `=?` would open an encoded word, which a parser turns back into any text at all.
    mail["Subject"] = f"[pycron] {message.summary[:200]}".replace("=?", "= ?")
    mail["Date"] = formatdate(message.letter.written, localtime=True)
    mail["Message-ID"] = f"<{message.letter.id}@pycron.invalid>"
    mail["Auto-Submitted"] = "auto-generated"
    if notifier.content_type and message.kind == "output" and message.output:
        # The job writes the whole body, as under cron. It was read as UTF-8, and is sent so.
        subtype = notifier.content_type.partition(";")[0].partition("/")[2].strip()
        mail.set_content(message.output, subtype, cte="quoted-printable")
    else:
        mail.set_content(message.as_text(), cte="quoted-printable")
    return mail


def send_by_smtp(url: str, notifier: Notifier, message: Message) -> str:
    """It blocks. Returns what the server answered."""
    mail = compose(notifier, message)
    try:
        with _connect(url) as server:
            refused = server.send_message(mail, envelope_sender(notifier), list(notifier.target))
    except smtplib.SMTPRecipientsRefused as error:
        raise _refusal(*next(iter(error.recipients.values())), url, False) from None
    except smtplib.SMTPResponseException as error:
        is_final = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
        raise _refusal(error.smtp_code, error.smtp_error, url, is_final) from None
    except smtplib.SMTPNotSupportedError as error:
        raise DeliveryError(str(error)) from None
    except OSError as error:
        raise network_error(error) from None
    except ValueError:
        raise DeliveryError("smtp is not a URL, or its password is not ASCII") from None
    if refused:  # the others have it, so it is not sent again
        raise _refusal(*next(iter(refused.values())), url, True)
    return "the mail server accepted it"


def _connect(url: str) -> smtplib.SMTP:
    parts, tls = urlsplit(url), ssl.create_default_context()
    if parts.scheme not in _PORTS or not parts.hostname:
        raise ValueError
    host, port, ours = parts.hostname, parts.port or _PORTS[parts.scheme], socket.gethostname()
    if parts.scheme == "smtps":
        server: smtplib.SMTP = smtplib.SMTP_SSL(host, port, ours, timeout=TIMEOUT, context=tls)
    else:
        server = smtplib.SMTP(host, port, ours, timeout=TIMEOUT)
    try:
        server.ehlo_or_helo_if_needed()
        if parts.scheme == "smtp" and server.has_extn("starttls"):
            server.starttls(context=tls)
        elif parts.scheme == "smtp" and (parts.username or host not in _LOOPBACK):
            raise DeliveryError("the mail server offers no TLS; smtp+plain:// does without")
        if parts.username:
            server.login(unquote(parts.username), unquote(parts.password or ""))
    except BaseException:
        server.close()
        raise
    return server


def _refusal(code: int, said: bytes | str, url: str, is_final: bool) -> DeliveryError:
    words = start_of_answer(said if isinstance(said, bytes) else said.encode(), url)
    return DeliveryError(f"the mail server answered {code}: {words}", is_final)
