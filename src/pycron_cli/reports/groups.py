"""Jobs in groups that have nothing to do with each other."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from pycron_cli.model.job import Job


def connected(jobs: Sequence[Job], links: Callable[[Job], Iterable[str]]) -> list[list[Job]]:
    """`links` names what a job is tied to: other jobs, or anything that they share."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.get(name, name)) != name:
            parents[name] = parents.get(parent, parent)
            name = parent
        return name

    for job in jobs:
        for link in links(job):
            parents[root(job.name)] = root(link)
    groups: defaultdict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        groups[root(job.name)].append(job)
    return list(groups.values())
