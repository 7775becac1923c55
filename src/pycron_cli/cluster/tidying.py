"""Once the live nodes have one jobfile: renaming keys, and deleting what it does not have."""

from collections.abc import Container

from pycron_cli.cluster.mirror import Mirror
from pycron_cli.cluster.session import Write
from pycron_cli.model.config import Config


class Tidier:
    """Looks at every key once for each jobfile, and after that only at those that change."""

    def __init__(self, mirror: Mirror, loaded: Container[str]) -> None:
        self._mirror, self._loaded = mirror, loaded
        self._tidied = ""  # the digest of the jobfile that etcd was last tidied for
        self._untidy: set[str] = set()  # removed or renamed jobs that have changed since

    def note_change(self, name: str) -> None:
        if name not in self._loaded or name in self._mirror.aliases:
            self._untidy.add(name)

    def take_writes(self, config: Config, busy: Container[str], now: float) -> list[list[Write]]:
        """Each list is one claim. The keys of `busy` jobs stay where they are."""
        mirror = self._mirror
        if self._tidied == config.digest and not self._untidy:
            return []
        if any(member.digest != config.digest for member in mirror.members.values()):
            return []
        cutoff = now - config.settings.keep_history
        changed, self._untidy = sorted(self._untidy), set()
        if self._tidied == config.digest:
            removed = (name for name in changed if name not in self._loaded)
            deletions = [write for name in removed for write in mirror.leftover_job(name, cutoff)]
        else:
            deletions = list(mirror.leftovers(self._loaded, config.pools, cutoff))
        self._tidied = config.digest
        renamed = (name for name in changed if name in mirror.aliases and name not in busy)
        return [*([deletion] for deletion in deletions), *map(mirror.move_job, renamed)]
