"""The ledger of one machine."""

from pycron_cli.model.effects import Decision
from pycron_cli.model.ledger import Facts, Settled


class LocalLedger:
    """Accepts every change at once, into the commit that ends the turn."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._settled = Settled()

    def propose(self, decision: Decision, now: float) -> None:
        for old, new in decision.renamed.items():
            self._facts.save("rename", old, new.encode() if new else None)
        for name in (*decision.forgotten, *(old for old, new in decision.renamed.items() if new)):
            for kind in ("job", "schedule", "receipt", "seen"):
                self._facts.save(kind, name, None)
        for name, schedule in decision.schedules:
            self._facts.save("schedule", name, schedule)
        for change in decision.changes:
            self._facts.save("job", change.name, change.state)
            self._settled.effects += change.effects

    def collect(self, now: float) -> Settled:
        settled, self._settled = self._settled, Settled()
        return settled
