"""A loaded jobfile, on its way from the process that read it to the scheduler.

Parsing is left to a short-lived process. So the scheduler holds neither the parsers nor their
garbage, and a large reload never blocks its loop. Parcels pass only between our own processes.
"""

import os
import pickle
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec.structs import astuple, replace

from pycron_cli.model.config import Config
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.job import Job
from pycron_cli.schedule.cron import Cron

_BATCH = 200
_REQUIRED = 4
_OPTIONAL = Job.__struct_fields__[_REQUIRED:]
_DEFAULTS = Job.__struct_defaults__


def pack(descriptor: int, content: Config | JobfileError) -> None:
    jobs = content.jobs if isinstance(content, Config) else ()
    head = [replace(content, jobs=()), len(jobs)] if isinstance(content, Config) else content
    with open(descriptor, "wb", closefd=False) as file:
        for part in (head, *(jobs[i : i + _BATCH] for i in range(0, len(jobs), _BATCH)), ()):
            pickler = pickle.Pickler(file)
            pickler.dispatch_table = {Job: _reduce_job, Cron: _reduce_cron}
            pickler.dump(part)


# Pickle would give every job its own copy of each number. These have them shared again.


def _reduce_job(job: Job) -> tuple[Any, ...]:
    fields = astuple(job)
    optional = zip(_OPTIONAL, fields[_REQUIRED:], _DEFAULTS, strict=True)
    others = {name: value for name, value, default in optional if value is not default}
    return _job, (fields[:_REQUIRED], others)


def _job(required: tuple[Any, ...], others: dict[str, Any]) -> Job:
    return Job(*required, **others)


def _reduce_cron(cron: Cron) -> tuple[Any, ...]:
    return _cron, astuple(cron)


def _cron(text: str, *fields: Any) -> Cron:
    return Cron(text, *map(_shared, fields))


@lru_cache(maxsize=1024, typed=True)
def _shared(value: Any) -> Any:
    return value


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
