"""Which processes belong to a job: its group, their descendants, and those that bear its name."""

import os
from collections import defaultdict
from collections.abc import Iterable

from pycron_cli.processes.protocol import Child, Kept
from pycron_cli.system.process_table import Process, ProcessTable


class Families:
    """One scan of the machine's processes, indexed to serve every job."""

    def __init__(self, processes: list[Process]) -> None:
        self._by: defaultdict[tuple[str, object], list[Process]] = defaultdict(list)
        for each in processes:
            if each.pid != os.getpid():
                for key in (("parent", each.parent), ("group", each.group), ("tag", each.attempt)):
                    self._by[key].append(each)
                self._by["self", (each.pid, each.born)].append(each)

    def of(self, attempt: Kept, known: Iterable[tuple[int, float]] = ()) -> set[Process]:
        """`known` are the pid and birth of members that may since have been orphaned."""
        queue = [*self._by["group", attempt.child.pid], *self._by["tag", attempt.terms.key]]
        queue += [each for identity in known for each in self._by["self", identity]]
        members: set[Process] = set()
        while queue:
            if (member := queue.pop()) not in members:
                members.add(member)
                queue += self._by["parent", member.pid]
        return members


def why_gone(table: ProcessTable, child: Child) -> str | None:
    """None while it lives. A process is known by its pid, birth and boot, so a stranger is never
    taken for it."""
    if child.boot != table.boot_id():
        return "the machine or container restarted while it ran"
    found = table.find(child.pid)
    return (
        None
        if found and found.born <= child.born
        else "pycron's processes had all died when it ended"
    )
