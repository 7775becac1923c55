"""This node's receipts, by which its run log gets each record that its claims owe, just once."""

from collections.abc import Callable, Mapping

from pycron_cli.cluster.keyspace import Receipt
from pycron_cli.model.alerts import Alert, encode_owed
from pycron_cli.model.effects import Change
from pycron_cli.model.ledger import Facts
from pycron_cli.model.records import Finish, Notice, Skip

_MOST_UNFLUSHED = 20
_OWED = (Finish, Skip, Notice, Alert)


class Receipts:
    """Writes receipts, and remembers for each job the last whose lines have been logged."""

    def __init__(
        self, facts: Facts, logged: Mapping[str, bytes], new_token: Callable[[], str]
    ) -> None:
        self._facts, self._new_token = facts, new_token
        self._logged = dict(logged)
        self._unflushed: dict[str, list[tuple[int, str, str]]] = {}  # commit, token and lines

    def write(self, change: Change, now: float) -> Receipt:
        owed = [each for each in change.effects if isinstance(each, _OWED)]
        unflushed = self._unflushed.pop(change.name, [])
        if unflushed := [each for each in unflushed if each[0] > self._facts.flushed]:
            self._unflushed[change.name] = unflushed[-_MOST_UNFLUSHED:]
        earlier = tuple((token, lines) for _, token, lines in unflushed)
        return Receipt(self._new_token(), round(now, 3), encode_owed(owed), earlier)

    def is_logged(self, name: str, token: str) -> bool:
        return token.encode() == self._logged.get(name)

    def note_logged(self, name: str, token: str, lines: str) -> None:
        self._logged[name] = token.encode()
        self._facts.save("receipt", name, token.encode())
        if lines or name in self._unflushed:
            self._unflushed.setdefault(name, []).append((self._facts.commits + 1, token, lines))

    def take_unlogged(self, name: str, receipt: Receipt) -> list[str]:
        """The last scheduler here may have died between a claim and logging what it settled."""
        changes = [*receipt.earlier, (receipt.token, receipt.lines)]
        logged = (n + 1 for n, (token, _) in enumerate(changes) if self.is_logged(name, token))
        unlogged = changes[next(logged, 0) :]
        for token, lines in unlogged:
            self.note_logged(name, token, lines)
        return [lines for _, lines in unlogged]

    def forget(self, name: str) -> None:
        self._logged.pop(name, None)

    def rename(self, old: str, new: str) -> None:
        if old in self._logged:
            self._logged[new] = self._logged.pop(old)
        if old in self._unflushed:
            self._unflushed[new] = self._unflushed.pop(old)
        self._facts.save("receipt", new, self._logged.get(new))
