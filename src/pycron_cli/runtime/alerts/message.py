"""What a letter says: in words for a person, and as JSON for a program."""

import shlex
from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from pycron_cli.model.alerts import Alert, Letter, Origin
from pycron_cli.model.phrases import phrase
from pycron_cli.model.records import Finish, Notice, flattened
from pycron_cli.model.text import one_line, plural, printable
from pycron_cli.store.history import History

_TAIL = 2000
_LONGEST_SUMMARY = 500
_LEADS = {
    "recovery": "has recovered, and ",
    "flapping": "is flapping between failure and success, so alerts wait until it settles; it ",
}
_GOOD_NEWS = ("success", "recovery", "output", "test")


class Message(NamedTuple):
    """A letter, ready to be put into any notifier's form."""

    letter: Letter
    origin: Origin
    output: str | None = None

    @property
    def is_digest(self) -> bool:
        return self.letter.count > 1

    @property
    def kind(self) -> str:
        return "digest" if self.is_digest else self.letter.alerts[0].kind

    @property
    def is_bad_news(self) -> bool:
        return any(alert.kind not in _GOOD_NEWS for alert in self.letter.alerts)

    @property
    def summary(self) -> str:
        """One sentence."""
        if not self.is_digest:
            return self._summary_of(self.letter.alerts[0])
        kinds = Counter(alert.kind for alert in self.letter.alerts)
        tally = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
        more = ", and earlier ones like them" * (self.letter.count > kinds.total())
        return one_line(
            f"pycron on {self.origin.node} has {self.letter.count:,} alerts: {tally}{more}"
        )

    @property
    def details(self) -> list[str]:
        """The lines that a person needs next."""
        if self.is_digest:
            more = self._command("history", "--failed")
            return [f"More: {more}", f"Alert id: {self.letter.id}"]
        return self._details_of(self.letter.alerts[0])

    @property
    def body(self) -> str:
        """What may be cut short at its start: the job's output, or a digest's list."""
        if not self.is_digest:
            return printable(self.output or "").rstrip("\n")
        alerts = self.letter.alerts
        return "\n".join(f"{a.record.ts[:19]}Z {self._summary_of(a)}" for a in alerts)

    def with_output(self, history: History, amount: str) -> "Message":
        record = self.letter.alerts[0].record
        if amount == "none" or self.is_digest or not isinstance(record, Finish):
            return self
        output = history.end_of_output(record, _TAIL if amount == "tail" else None)
        return self._replace(output=output.decode(errors="replace"))

    def as_text(self, most_bytes: int | None = None) -> str:
        head, body = "\n".join([self.summary, "", *self.details]).encode(), self.body.encode()
        room = len(body) if most_bytes is None else most_bytes - len(head) - len("\n\n…".encode())
        if len(body) > room:
            body = "…".encode() + body[-room:] if room > 0 else b""
        return (head + b"\n\n" + body if body else head)[:most_bytes].decode(errors="ignore")

    def as_json(self) -> bytes:
        if not self.is_digest:
            output = {} if self.output is None else {"output": self.output}
            return msgspec.json.encode(self._fields_of(self.letter.alerts[0]) | output)
        return msgspec.json.encode(
            {
                "alert": "digest",
                "id": self.letter.id,
                "node": self.origin.node,
                "text": self.summary,
                "count": self.letter.count,
                "alerts": list(map(self._fields_of, self.letter.alerts)),
            }
        )

    def _fields_of(self, alert: Alert) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(flattened(alert.record))
        fields.setdefault("node", self.origin.node)
        return fields | {
            "alert": alert.kind,
            "id": alert.id,
            "text": self._summary_of(alert),
            "since": alert.since,
            "failures": alert.failures,
            "last_success": alert.last_success,
            "more": self._command_for(alert),
        }

    def _summary_of(self, alert: Alert) -> str:
        record = alert.record
        lead = "has stopped flapping, and " if alert.has_settled else _LEADS.get(alert.kind, "")
        if alert.kind == "stuck" and not isinstance(record, Notice):
            lead = "is stuck, and a slot was "
        node = record.node if isinstance(record, Finish) else self.origin.node
        return one_line(f"{record.job or 'pycron'} on {node} {lead}{phrase(record)}")[
            :_LONGEST_SUMMARY
        ]

    def _details_of(self, alert: Alert) -> list[str]:
        record = alert.record
        streak = f" ({plural(alert.failures, 'failure')} in a row)" * (alert.failures > 1)
        facts = {
            "At": isinstance(record, Notice) and _local_time(record.ts, like=alert.since),
            "Slot": not isinstance(record, Notice) and record.scheduled,
            "Run": record.run if isinstance(record, Finish) else None,
            "Trouble since": alert.since and alert.since + streak,
            "Last success": record.job and (alert.last_success or "none yet"),
            "More": self._command_for(alert),
            "Alert id": alert.id,
        }
        return [printable(f"{name}: {value}") for name, value in facts.items() if value]

    def _command_for(self, alert: Alert) -> str:
        record = alert.record
        if isinstance(record, Notice):
            return self._command("status", *filter(None, [record.job]))
        return self._command("why", record.job, record.scheduled)

    def _command(self, *words: str) -> str:
        return shlex.join(("pycron", *words, *self.origin.options))


def _local_time(stamp: str, like: str | None) -> str:
    """With the offset of the time that it stands beside, or else the machine's."""
    zone = datetime.fromisoformat(like).tzinfo if like else None
    return datetime.fromisoformat(stamp).astimezone(zone).isoformat(timespec="seconds")
