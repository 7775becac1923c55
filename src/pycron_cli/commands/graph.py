"""`pycron graph`."""

from typing import Annotated

from typer import Option

from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json, option
from pycron_cli.commands.selection import FileOrJobs, Tags, file_and_jobs
from pycron_cli.jobfile.values import keyword
from pycron_cli.render import graph
from pycron_cli.render.terminal import aside, print_json, say_lines
from pycron_cli.reports.workflow import Graph, steps


def graph_command(
    location: Location,
    words: FileOrJobs = None,
    tags: Tags = None,
    form: Annotated[
        str,
        Option("--format", metavar="FORMAT", help=f"How to draw it: {', '.join(graph.FORMATS)}."),
    ] = "text",
    json: Json = False,
) -> None:
    """Draw the workflows, or a job's, with the state of each step's latest slot.

    Example: pycron graph --format mermaid
    """
    form = option("--format", form, keyword(*graph.FORMATS))
    location, names = file_and_jobs(location, words, tags)
    jobs = Graph(location.jobs.values()).in_order(names and [location.job(n).name for n in names])
    found = steps(jobs, location.overview([job.name for job in jobs]).states)
    if json:
        print_json(graph.as_json(found))
    elif found or form != "text":
        say_lines(graph.FORMATS[form](found))
    else:
        aside('No job follows another. after_success = "JOB" makes one do so.')
