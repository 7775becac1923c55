"""Names that point elsewhere in the jobfile: pools, notifiers and `after_success`."""

from collections.abc import Collection, Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from pycron_cli.jobfile.document import Document, KeyPath
from pycron_cli.model.job import Job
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


def report_cycles(jobs: Mapping[str, Job], homes: Mapping[str, Document]) -> None:
    graph = {name: job.upstreams for name, job in jobs.items() if job.upstreams}
    for _ in range(_MOST_SUGGESTIONS):
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            cause = "these jobs wait for each other: " + " -> ".join(cycle[:20])
            homes[cycle[0]].error(("jobs", cycle[0], "after_success"), cause, "remove one link")
            del graph[cycle[0]]
        else:
            return
