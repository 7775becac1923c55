"""A loaded jobfile, on its way from the process that read it to the scheduler.

Parsing is left to a short-lived process. So the scheduler holds neither the parsers nor their
garbage, and a large reload never blocks its loop. Parcels pass only between our own processes.
"""

import os
import pickle
from collections.abc import Iterator
from typing import Any

from msgspec.structs import astuple, replace

from pycron_cli.model.config import Config
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.job import Job
from pycron_cli.schedule.zone import Zone

_BATCH = 200
_REQUIRED = 4
_OPTIONAL = Job.__struct_fields__[_REQUIRED:]


def pack(descriptor: int, content: Config | JobfileError) -> None:
    jobs = content.jobs if isinstance(content, Config) else ()
    head = [replace(content, jobs=()), len(jobs)] if isinstance(content, Config) else content
    with open(descriptor, "wb", closefd=False) as file:
        for part in (head, *(jobs[i : i + _BATCH] for i in range(0, len(jobs), _BATCH)), ()):
            pickler = pickle.Pickler(file)
            pickler.dispatch_table = {Job: _without_defaults}
            pickler.dump(part)


def _without_defaults(job: Job) -> tuple[Any, ...]:
    """Pickle would give every job its own copy of each default number."""
    pairs = zip(_OPTIONAL, astuple(job)[_REQUIRED:], Job.__struct_defaults__, strict=True)
    return _job, (
        job.name,
        job.command,
        job.cwd,
        job.zone,
        {n: v for n, v, d in pairs if v is not d},
    )


def _job(name: str, command: str, cwd: str, zone: Zone, others: dict[str, Any]) -> Job:
    return Job(name, command, cwd, zone, **others)


class Parcel:
    """Raises the `JobfileError` that it holds, if it holds one."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        head = next(self._parts())
        if isinstance(head, JobfileError):
            raise head
        assert isinstance(head, list)
        self.config: Config = head[0]  # without its jobs
        self.job_count: int = head[1]

    def batches(self) -> Iterator[tuple[Job, ...]]:
        """Each is small enough to unpack between two turns of the loop."""
        return (part for part in self._parts() if isinstance(part, tuple))

    def _parts(self) -> Iterator[object]:
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        with open(self._descriptor, "rb", closefd=False) as file:
            while part := pickle.load(file):
                yield part
