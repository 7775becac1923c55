"""A jobfile that has been read, as JSON lines on their way to the scheduler.

Parsing is left to a short-lived process. So the scheduler holds neither the parsers nor their
garbage, and a large reload never blocks its loop. After an upgrade, that process is of a later
version than the scheduler, which then refuses whatever it does not wholly understand.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.config import Config
from pycron_cli.model.diagnostics import Diagnostic, JobfileError
from pycron_cli.model.job import Job
from pycron_cli.model.triggers import MANUAL, Trigger
from pycron_cli.schedule.cron import Cron
from pycron_cli.schedule.limits import NO_LIMITS
from pycron_cli.schedule.timetable import Calendar, Timetable
from pycron_cli.schedule.zone import UNNAMED, Zone, zone_named

# Raise this when a field changes its meaning or its default. A new field needs no new number.
_FORMAT = 1
_BATCH = 200


class UnreadableError(Exception):
    """The compiled jobfile is cut short, or was made by another version of pycron."""


class _Head(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The first line: the errors, or else all but the jobs."""

    format: int
    errors: list[Diagnostic] = []
    config: Config | None = None
    job_count: int = 0
    has_pings: bool = False
    has_env_files: bool = False
    counts_from_end: bool = False  # a scheduler that would overlook `Days.from_end` refuses this


class _Batch(Struct, forbid_unknown_fields=True):
    """Jobs tend to differ in a few keys alone. The rest is sent once, and shared in memory."""

    profiles: list[Job]
    jobs: list[tuple[int, str, str | tuple[str, ...], str, Trigger]]


def write_compiled(descriptor: int, config: Config, texts: Mapping[str, str]) -> None:
    """The texts go last, for the day that the same files must be read under other zone rules."""
    jobs = config.jobs
    head = _Head(_FORMAT, [], replace(config, jobs=()), len(jobs))
    head.has_pings = any(job.ping for job in jobs)
    head.has_env_files = any(job.env_file for job in jobs)
    calendars = (job.trigger for job in jobs if isinstance(job.trigger, Calendar))
    head.counts_from_end = any(cron.days.from_end for each in calendars for cron in each.crons)
    batches = (_batch_of(jobs[start : start + _BATCH]) for start in range(0, len(jobs), _BATCH))
    _write(descriptor, chain([head], batches, [texts]))


def write_errors(descriptor: int, error: JobfileError) -> None:
    _write(descriptor, [_Head(_FORMAT, error.diagnostics)])


def _write(descriptor: int, lines: Iterable[object]) -> None:
    encode = msgspec.json.Encoder(enc_hook=lambda zone: zone.name).encode
    with open(descriptor, "wb", closefd=False) as file:
        file.writelines(encode(line) + b"\n" for line in lines)


def _batch_of(jobs: Iterable[Job]) -> _Batch:
    profiles: dict[Job, int] = {}
    rows = []
    for job in jobs:
        profile = replace(job, name="", command="", description="", trigger=MANUAL)
        index = profiles.setdefault(profile, len(profiles))
        rows.append((index, job.name, job.command, job.description, job.trigger))
    return _Batch(list(profiles), rows)


class CompiledJobfile:
    """Gives the jobs a batch at a time. Raises the `JobfileError` that it holds, if any."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        lines = self._lines()
        head = _decode(next(lines, b""), _Head)
        if head.errors:
            raise JobfileError(head.errors)
        self._batches = -(-head.job_count // _BATCH)
        whole_lines = sum(line.endswith(b"\n") for line in lines)
        if head.format != _FORMAT or not head.config or whole_lines != self._batches + 1:
            raise UnreadableError
        self.config: Config = head.config  # without its jobs
        self.job_count: int = head.job_count
        self.has_pings: bool = head.has_pings
        self.has_env_files: bool = head.has_env_files

    def batches(self) -> Iterator[list[Job]]:
        """Each is small enough to unpack between two turns of the loop."""
        for line in islice(self._lines(), 1, 1 + self._batches):
            batch = _decode(line, _Batch)
            yield [_job(batch.profiles[index], *fields) for index, *fields in batch.jobs]

    def texts(self) -> dict[str, str]:
        texts: dict[str, str] = _decode(next(islice(self._lines(), 1 + self._batches, None)), dict)
        return texts

    def copy_to(self, descriptor: int) -> None:
        os.ftruncate(descriptor, 0)
        os.lseek(descriptor, 0, os.SEEK_SET)
        with open(descriptor, "wb", closefd=False) as file:
            file.writelines(self._lines())

    def _lines(self) -> Iterator[bytes]:
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        with open(self._descriptor, "rb", closefd=False) as file:
            yield from file


def _decode(line: bytes, kind: type[Any]) -> Any:
    try:
        return msgspec.json.decode(line, type=kind, dec_hook=_zone)
    except ValueError:
        raise UnreadableError from None


def _zone(_kind: type, name: str) -> Zone:
    return machine_zone() if name == UNNAMED else zone_named(name)


def _job(profile: Job, *fields: Any) -> Job:
    name, command, description, trigger = fields
    limits = profile.limits if profile.limits != NO_LIMITS else NO_LIMITS
    if isinstance(trigger, Calendar):
        crons = (Cron(cron.text, *map(_shared, astuple(cron)[1:])) for cron in trigger.crons)
        trigger = Calendar(trigger.zone, limits, tuple(crons))
    elif isinstance(trigger, Timetable):
        trigger = replace(trigger, limits=limits)
    return replace(profile, name=name, command=command, description=description, trigger=trigger)


@lru_cache(maxsize=1024, typed=True)
def _shared(value: Any) -> Any:
    """Decoding gives every job its own copy of each field of a cron expression."""
    return value
