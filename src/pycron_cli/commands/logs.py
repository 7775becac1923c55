"""`pycron logs`."""

import gc
from typing import Annotated

from typer import Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import JobName, Json
from pycron_cli.model.phrases import phrase
from pycron_cli.model.records import Finish
from pycron_cli.render.output import OutputPrinter
from pycron_cli.render.terminal import aside
from pycron_cli.reports.following import Follower, is_last_word
from pycron_cli.reports.history import attempts_of

Raw = Annotated[bool, Option("--raw", help="Print the output's exact bytes, control codes too.")]


def logs_command(
    location: Location,
    job: JobName,
    run: Annotated[
        str | None, Option("--run", metavar="ID", help="This run, not the last one.")
    ] = None,
    follow: Annotated[
        bool,
        Option("-f", "--follow", help="Keep printing: this run, and without --run the later ones."),
    ] = False,
    raw: Raw = False,
    json: Json = False,
) -> None:
    """Print the output of a job's last run.

    Example: pycron logs backup -f
    """
    follower, printer = Follower(location.history, job), OutputPrinter(job, raw, json)
    attempts = attempts_of(location.history, job, run)
    if not attempts:
        location.check_known(job)
        if run or not follow:
            missing = (
                f"has no run {run}; `pycron history {job}` lists them" if run else "has not run yet"
            )
            raise CommandError(f"{job} {missing}", FAILED)
    for attempt in attempts:
        if len(attempts) > 1 and not json:
            aside(f"attempt {attempt.attempt}:")
        printed = printer.bytes_printed
        printer.show(follower.show(attempt))
        if isinstance(attempt, Finish) and printed == printer.bytes_printed and not json:
            why = "Its output has been deleted" if attempt.output_bytes else "It printed nothing"
            aside(f"Run {attempt.run} {phrase(attempt)}. {why}.")
    if follow and not (run and is_last_word(attempts[-1])):
        gc.enable()
        printer.show(follower.events(run, lambda: True))
