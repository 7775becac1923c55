"""`pycron next`."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import Annotated

from typer import Option

from pycron_cli.commands.errors import CommandError
from pycron_cli.commands.options import ConfigFile, FileOrJob, Json, StateDir, System
from pycron_cli.commands.place import Place, file_or_job
from pycron_cli.commands.show import Cell, aside, print_json, say, say_lines, table
from pycron_cli.commands.times import local_time, option, read_time, relative
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.jobfile.values import integer
from pycron_cli.model.job import Job
from pycron_cli.model.state import JobState
from pycron_cli.reports.upcoming import Coming, upcoming
from pycron_cli.schedule.dst import note_on
from pycron_cli.schedule.english import describe
from pycron_cli.schedule.grammar import parse_cron
from pycron_cli.schedule.limits import NO_LIMITS
from pycron_cli.schedule.spans import format_span
from pycron_cli.schedule.timetable import Calendar
from pycron_cli.schedule.zone import Zone, zone_named
from pycron_cli.store.folder import StoreError


def next_command(
    file: FileOrJob = None,
    count: Annotated[
        str | None, Option("-n", metavar="N", help="How many: 10, or all up to --until.")
    ] = None,
    job: Annotated[str | None, Option("--job", metavar="JOB", help="Only this job.")] = None,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="After this time, not now.")
    ] = None,
    until: Annotated[str | None, Option("--until", metavar="TIME", help="Up to this time.")] = None,
    tz: Annotated[
        str | None, Option("--tz", metavar="ZONE", help="Show times in this zone.")
    ] = None,
    cron: Annotated[
        str | None,
        Option("--cron", metavar="EXPR", help="Preview this expression, with no jobfile."),
    ] = None,
    json: Json = False,
    system: System = False,
    config: ConfigFile = None,
    state_dir: StateDir = None,
) -> None:
    """Show the coming slots of all jobs, in time order.

    It marks what daylight saving does to them, and includes booked runs and retries.

    Example: pycron next --cron "30 2 * * mon-fri" --tz Europe/Berlin
    """
    now, chosen_zone = time.time(), option("--tz", tz, zone_named) if tz else None
    zone = chosen_zone or machine_zone()
    after = read_time("--from", start, zone, now, "ahead") if start else now
    end = read_time("--until", until, zone, after, "ahead") if until else math.inf
    most = option("-n", count, integer(0)) if count else None if until else 10
    states: Mapping[str, JobState] = {}
    if cron is not None:
        if file or job:
            raise CommandError("--cron previews one expression, so it takes no jobfile or job")
        timetable = Calendar(zone, NO_LIMITS, (option("--cron", cron, parse_cron),))
        jobs: Iterable[Job] = [Job("", "", "", zone, timetable=timetable)]
        if not json:
            say((timetable.text, "bold"), f" runs {describe(timetable)} ({zone.name}).\n")
    else:
        place, name = file_or_job(file, config, state_dir, system)
        jobs = [place.job(name)] if (name := name or job) else place.config().jobs
        states = _states(place)
    coming = islice(takewhile(lambda each: each[0] <= end, upcoming(jobs, states, after)), most)
    if json:
        print_json(_as_json(coming, chosen_zone))
    elif first := list(islice(coming, 1)):
        rows = (_row(each, zone, states, now) for each in chain(first, coming))
        say_lines(table(["WHEN", "IN", "JOB", "NOTE"], rows))
    else:
        aside("Nothing is scheduled" + (" in that time." if start or until else "."))


def _states(place: Place) -> Mapping[str, JobState]:
    if not os.path.exists(place.folder.database):
        return {}
    if place.config().cluster:  # only the scheduler knows what is in etcd
        from pycron_cli.reports.overview import overview

        return {view.name: view.state for view in overview(place.folder, place.config).jobs}
    from pycron_cli.store.database import read_saved

    with suppress(StoreError):
        return read_saved(place.folder).jobs
    return {}


def _as_json(coming: Iterable[Coming], zone: Zone | None) -> Iterator[object]:
    for instant, job, run in coming:
        slot = {"job": job.name or None, "time": (zone or job.zone).iso(instant)}
        yield (
            slot | {"run": run.id, "kind": "booked" if run.phase == "booked" else "retry"}
            if run
            else slot
        )


def _row(coming: Coming, zone: Zone, states: Mapping[str, JobState], now: float) -> list[Cell]:
    instant, job, run = coming
    state, notes = states.get(job.name), []
    if run:
        notes.append(f"booked run {run.id}" if run.phase == "booked" else f"retry of run {run.id}")
    elif state and state.pause and instant < (state.pause.until or math.inf):
        notes.append("paused")
    if job.zone.offset(instant) != zone.offset(instant):
        notes.append(f"{job.zone.local(instant):%H:%M} in {job.zone.name}")
    if job.jitter and not run:
        notes.append(f"plus up to {format_span(job.jitter)}")
    dst = note_on(job.timetable, instant) if job.timetable and not run else ""
    moment = zone.local(instant)
    fraction = f".{moment.microsecond // 1000:03}" if moment.microsecond else ""
    return [
        f"{local_time(zone, instant)}{fraction} {moment:%Z}",
        (relative(instant, now).removeprefix("in "), "dim"),
        (job.name, "cyan"),
        ("; ".join([f"DST: {dst}", *notes] if dst else notes), "yellow" if dst else "dim"),
    ]
