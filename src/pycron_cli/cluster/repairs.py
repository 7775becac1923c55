"""What this node knows that etcd may have lost. `restore` has the rules for putting it back."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from msgspec.structs import replace

from pycron_cli.cluster.errors import EtcdError
from pycron_cli.cluster.keyspace import Receipt, SharedJob, decode_job
from pycron_cli.cluster.mirror import Mirror
from pycron_cli.cluster.restore import frozen, lost_receipts, merged


class Repairs:
    """Gives each job as etcd has it, or as it should have it."""

    def __init__(self, mirror: Mirror, seen: Mapping[str, bytes]) -> None:
        self._mirror = mirror
        self._known: dict[str, SharedJob] = {}  # what etcd had, while it may have lost that
        for name, value in seen.items():
            with suppress(EtcdError):
                self._known[name] = decode_job(name, value)
        self._in_doubt: set[str] = set()  # after etcd went back, until the job has been frozen

    def job(self, name: str, now: float) -> tuple[SharedJob | None, bool]:
        """And whether that is a repair."""
        found, known = self._mirror.job(name), self._known.get(name)
        if found and known and lost_receipts(found, known):
            return merged(found, known, now), True
        self._known.pop(name, None)
        if found and name in self._in_doubt and (found.state.frozen_until or 0) <= now:
            return frozen(found, now), True
        self._in_doubt.discard(name)
        return found, False

    def is_ahead_of_etcd(self, name: str) -> bool:
        return name in self._known

    def remember(self, names: Iterable[str]) -> None:
        """Before a new snapshot replaces the mirror."""
        for name in names:
            with suppress(EtcdError):
                if name not in self._known and (job := self._mirror.job(name)):
                    self._known[name] = job

    def count_lost(self, names: Collection[str], now: float) -> int:
        """After it. One loss puts all in doubt, as another node may know of a change to any."""
        lost = sum(self.job(name, now)[1] for name in names)
        self._in_doubt = set(names) if lost else set()
        return lost

    def take_erased(self, name: str) -> list[Receipt]:
        """etcd may have lost a claim before its node heard of it, so whoever saw it logs it."""
        found, known = self._mirror.job(name), self._known.get(name)
        if not (found and known):
            return []
        erased = lost_receipts(found, known)
        for node, receipt in erased.items():
            known.receipts[node] = replace(receipt, lines="", earlier=())
        return list(erased.values())

    def forget(self, name: str) -> None:
        self._known.pop(name, None)

    def rename(self, old: str, new: str) -> None:
        if old in self._known:
            self._known[new] = self._known.pop(old)
