"""What an alert says, and its form for each kind of notifier."""

from typing import Any, NamedTuple

import msgspec

from pycron_cli.model.phrases import phrase
from pycron_cli.model.records import Finish, Notice, Record, flattened
from pycron_cli.model.text import one_line, printable
from pycron_cli.store.history import History

_TAIL = 2000
_LEADS = {"recovery": "has recovered, and ", "stuck": "is stuck, and a slot was "}


class Message(NamedTuple):
    """One alert about one record."""

    kind: str  # an `AlertKind`, or what a scheduler record says
    record: Record
    node: str
    output: str | None = None

    @property
    def job(self) -> str | None:
        return None if isinstance(self.record, Notice) else self.record.job

    @property
    def summary(self) -> str:
        lead = _LEADS.get(self.kind, "")
        return one_line(f"{self.job or 'pycron'} on {self.node} {lead}{phrase(self.record)}")

    def with_output(self, history: History, amount: str) -> "Message":
        if amount == "none" or not isinstance(self.record, Finish):
            return self
        output = history.end_of_output(self.record, _TAIL if amount == "tail" else None)
        return self._replace(output=output.decode(errors="replace"))

    def as_json(self) -> bytes:
        """The record, with `text` for the chat services that show only that."""
        body: dict[str, Any] = msgspec.to_builtins(flattened(self.record))
        body |= {"alert": self.kind, "text": self.summary}
        return msgspec.json.encode(body if self.output is None else body | {"output": self.output})

    def as_text(self) -> str:
        fields: dict[str, Any] = msgspec.to_builtins(flattened(self.record))
        facts = [f"{key}: {fields[key]}" for key in ("run", "scheduled", "ts") if key in fields]
        return "\n\n".join(
            filter(None, (self.summary, "\n".join(facts), printable(self.output or "")))
        )

    def as_apprise(self, url: str) -> bytes:
        return msgspec.json.encode([url, self.kind, self.summary, self.as_text()])

    def as_mail(self, recipients: tuple[str, ...]) -> bytes:
        from email.message import EmailMessage

        mail = EmailMessage()
        mail["To"] = ", ".join(recipients)
        # `=?` would open an encoded word, which a parser turns back into any text at all.
        mail["Subject"] = f"[pycron] {self.summary[:200]}".replace("=?", "= ?")
        mail["Auto-Submitted"] = "auto-generated"
        mail.set_content(self.as_text(), cte="quoted-printable")
        return mail.as_bytes()
