"""`pycron status`."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from pycron_cli.commands.errors import FAILED, NOT_RUNNING
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json
from pycron_cli.commands.selection import FileOrJobs, Tags, file_and_jobs
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.render.status import as_json, heading, job_notes, job_table
from pycron_cli.render.terminal import aside, print_json, say_lines
from pycron_cli.reports.overview import Overview

if TYPE_CHECKING:
    from pycron_cli.reports.job_page import JobPage


def status_command(
    location: Location,
    words: FileOrJobs = None,
    tags: Tags = None,
    failing: Annotated[bool, Option("--failing", help="Only what needs attention.")] = False,
    json: Json = False,
) -> None:
    """Show the scheduler, and each job's state, last result and next slot.

    For one job it also shows its settings, recent results and coming slots. It still reports when
    no scheduler is running, and then exits with status 3.

    Example: pycron status backup
    """
    location, names = file_and_jobs(location, words, tags)
    found, now = location.overview(names), time.time()
    if failing:
        found = found._replace(jobs=[view for view in found.jobs if view.concerns])
    page = _page(location, found, now) if names and len(names) == 1 and found.jobs else None
    if page:
        from pycron_cli.render.job_page import page_json, page_lines
    if json:
        scheduler, *jobs = as_json(found)
        print_json([scheduler, *(job | page_json(page) if page else job for job in jobs)])
    else:
        say_lines([*heading(found, now), ""])
        say_lines(job_table(found, page is None, now))
        if notes := list(job_notes(found.jobs, now)):
            say_lines(["", *notes])
        if page:
            say_lines(page_lines(page, found.jobs[0].state, now))
        if failing and not found.jobs:
            aside("No job needs attention.")
    if not found.scheduler:
        raise Exit(FAILED if found.frozen else NOT_RUNNING)


def _page(location: Location, found: Overview, now: float) -> "JobPage | None":
    """From the scheduler's own jobfile. While that has errors, the job has its row alone."""
    from pycron_cli.reports.job_page import job_page
    from pycron_cli.reports.workflow import Graph

    view = found.jobs[0]
    if found.scheduler:
        location.source = found.scheduler.source
    with suppress(JobfileError):
        if job := location.jobs.get(view.name):
            graph = Graph(location.jobs.values())
            return job_page(location.reading, graph, job, view.state, location.history, now)
    return None
