"""`pycron status`."""

import time

from typer import Exit

from pycron_cli.commands.errors import FAILED, NOT_RUNNING
from pycron_cli.commands.location import Location, file_or_job
from pycron_cli.commands.options import FileOrJob, Json
from pycron_cli.model.text import one_line
from pycron_cli.render.status import as_json, heading, job_notes, job_table, run_phrase
from pycron_cli.render.terminal import print_json, say_lines, styled


def status_command(
    location: Location,
    file: FileOrJob = None,
    json: Json = False,
) -> None:
    """Show the scheduler, and each job's state, last result and next slot.

    It still reports when no scheduler is running, and then exits with status 3.

    Example: pycron status backup
    """
    location, job = file_or_job(file, location)
    found, now = location.overview(job), time.time()
    if json:
        print_json(as_json(found))
    else:
        say_lines([*heading(found, now), ""])
        say_lines(job_table(found, job is None, now))
        if notes := list(job_notes(found.jobs, now)):
            say_lines(["", *notes])
        for view in found.jobs if job else ():
            say_lines(
                [styled((f"  {one_line(view.description)}", "dim"))] if view.description else []
            )
            say_lines(styled(f"  run {run.id}: {run_phrase(run, now)}") for run in view.state.runs)
    if not found.scheduler:
        raise Exit(FAILED if found.frozen else NOT_RUNNING)
