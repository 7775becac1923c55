"""Names that point elsewhere in the jobfile: pools, notifiers and other jobs."""

from collections.abc import Collection
from functools import cached_property

from pycron_cli.jobfile.document import Document, KeyPath
from pycron_cli.schedule.errors import did_you_mean

_MOST_SUGGESTIONS = 20


class Names:
    """The names of one kind of thing that a jobfile defines."""

    def __init__(self, kind: str, known: Collection[str], definition: str) -> None:
        self._kind = kind
        self._known = known
        self._definition = definition
        self._misses = 0

    def find(self, name: str, document: Document, key: KeyPath) -> str:
        """The name as it was defined. Letter case may differ where that leaves no doubt."""
        if name in self._known:
            return name
        matches = self._by_lower_case.get(name.lower(), [])
        if len(matches) == 1:
            return matches[0]
        self._misses += 1
        fix = f"define it: {self._definition.format(name)}"
        if self._misses <= _MOST_SUGGESTIONS:
            fix = did_you_mean(name, self._known, fix)
        document.missing(key, f'there is no {self._kind} named "{name}"', fix)
        return name

    def find_all(self, names: tuple[str, ...], document: Document, key: KeyPath) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.find(name, document, key) for name in names))

    @cached_property
    def _by_lower_case(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for name in self._known:
            index.setdefault(name.lower(), []).append(name)
        return index
