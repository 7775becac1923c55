"""`pycron next`."""

import math
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import Annotated

from typer import Option

from pycron_cli.commands.errors import CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json, option
from pycron_cli.commands.selection import FileOrJobs, Tags, chosen, file_and_jobs
from pycron_cli.commands.times import read_end_time, read_time
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.jobfile.values import integer
from pycron_cli.model.job import Job
from pycron_cli.model.state import JobState
from pycron_cli.render.terminal import aside, print_json, say, say_lines
from pycron_cli.render.upcoming import upcoming_json, upcoming_table
from pycron_cli.reports.upcoming import upcoming
from pycron_cli.schedule.english import describe
from pycron_cli.schedule.grammar import parse_cron
from pycron_cli.schedule.limits import NO_LIMITS
from pycron_cli.schedule.timetable import Calendar
from pycron_cli.schedule.zone import Zone, zone_named
from pycron_cli.store.folder import StoreError


def next_command(
    location: Location,
    words: FileOrJobs = None,
    count: Annotated[
        str | None, Option("-n", metavar="N", help="How many: 10, or all up to --until.")
    ] = None,
    job: Annotated[str | None, Option("--job", metavar="JOB", help="Only this job.")] = None,
    tags: Tags = None,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="After this time, not now.")
    ] = None,
    until: Annotated[
        str | None, Option("--until", metavar="TIME", help="Up to this time, or through this day.")
    ] = None,
    tz: Annotated[
        str | None, Option("--tz", metavar="ZONE", help="Show times in this zone.")
    ] = None,
    cron: Annotated[
        str | None,
        Option("--cron", metavar="EXPR", help="Preview this expression, with no jobfile."),
    ] = None,
    calendar: Annotated[
        str | None,
        Option("--calendar", metavar="EXPR", help="The same for a systemd calendar expression."),
    ] = None,
    json: Json = False,
) -> None:
    """Show the coming slots of all jobs, in time order.

    It marks what daylight saving does to them, and includes booked runs and retries.

    Example: pycron next --cron "30 2 * * mon-fri" --tz Europe/Berlin
    """
    now, chosen_zone = time.time(), option("--tz", tz, zone_named) if tz else None
    zone = chosen_zone or machine_zone()
    after = read_time("--from", start, zone, now, "ahead") if start else now
    end = read_end_time("--until", until, zone, after, "ahead") if until else math.inf
    most = option("-n", count, integer(0)) if count else None if until else 10
    states: Mapping[str, JobState] = {}
    if timetable := _expression(cron, calendar, zone):
        if words or job or tags:
            flag = "--calendar" if cron is None else "--cron"
            raise CommandError(f"{flag} previews one expression, so it takes no jobfile or job")
        jobs: Iterable[Job] = [Job("", "", "", timetable.zone, trigger=timetable)]
        if not json:
            meaning = f" runs {describe(timetable)} ({timetable.zone.name}).\n"
            say((timetable.text, "bold"), meaning)
    else:
        location, names = file_and_jobs(location, words, tags)
        names = names or chosen(location, [job] if job else None, None)
        jobs = [location.job(name) for name in names] or location.config().jobs
        states = _states(location)
    coming = islice(takewhile(lambda each: each[0] <= end, upcoming(jobs, states, after)), most)
    if json:
        print_json(upcoming_json(coming, chosen_zone))
    elif first := list(islice(coming, 1)):
        say_lines(upcoming_table(chain(first, coming), zone, states, now))
    else:
        aside("Nothing is scheduled" + (" in that time." if start or until else "."))


def _expression(cron: str | None, calendar: str | None, zone: Zone) -> Calendar | None:
    if cron is not None and calendar is not None:
        raise CommandError("give --cron or --calendar, not both")
    if calendar is not None:
        from pycron_cli.schedule.oncalendar import parse_calendar

        event = option("--calendar", calendar, parse_calendar)
        return Calendar(event.zone or zone, NO_LIMITS, (event.cron,))
    return (
        None if cron is None else Calendar(zone, NO_LIMITS, (option("--cron", cron, parse_cron),))
    )


def _states(location: Location) -> Mapping[str, JobState]:
    if not os.path.exists(location.folder.database):
        return {}
    if location.config().cluster:  # only the scheduler knows what is in etcd
        return {view.name: view.state for view in location.overview().jobs}
    from pycron_cli.store.database import read_saved

    with suppress(StoreError):
        return read_saved(location.folder).jobs
    return {}
