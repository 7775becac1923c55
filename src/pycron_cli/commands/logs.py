"""`pycron logs`."""

import gc
from typing import Annotated

from typer import Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json, Node, Raw
from pycron_cli.commands.selection import Jobs, Tags, required
from pycron_cli.model.phrases import phrase
from pycron_cli.model.records import Finish, Notice
from pycron_cli.render.output import OutputPrinter
from pycron_cli.render.terminal import aside
from pycron_cli.reports.following import Follower, is_last_word
from pycron_cli.reports.history import attempts_of


def logs_command(
    location: Location,
    jobs: Jobs = None,
    tags: Tags = None,
    run: Annotated[
        str | None, Option("--run", metavar="ID", help="This run, not the last one.")
    ] = None,
    follow: Annotated[
        bool,
        Option("-f", "--follow", help="Keep printing: this run, and without --run the later ones."),
    ] = False,
    raw: Raw = False,
    node: Node = None,
    json: Json = False,
) -> None:
    """Print the output of a job's last run.

    Example: pycron logs backup -f
    """
    location.node = node
    names = required(location, jobs, tags)
    follower, printer = Follower(location.history, names), OutputPrinter(raw, json)
    attempts = []
    for name in names:
        if not (found := attempts_of(location.history, name, run)):
            location.check_known(name)
        attempts += found
    if not attempts and (run or not follow):
        missing = (
            f"has no run {run}; `pycron history {names[0]}` lists them"
            if run
            else "has not run yet"
        )
        if location.history.unreached:
            missing = f"has no run {run or 'yet'} on the nodes that answered"
        raise CommandError(f"{', '.join(names)} {missing}", FAILED)
    for attempt in attempts:
        if len(attempts) > 1 and not json:
            aside(f"{attempt.job}, " * (len(names) > 1) + f"attempt {attempt.attempt}:")
        printed = printer.bytes_printed
        printer.show(follower.show(attempt))
        if isinstance(attempt, Finish) and printed == printer.bytes_printed and not json:
            why = "Its output has been deleted" if attempt.output_bytes else "It printed nothing"
            aside(f"Run {attempt.run} {phrase(attempt)}. {why}.")
    gc.enable()
    if follow and not run:
        printer.show(follower.events(lambda record: not isinstance(record, Notice), lambda: True))
    elif follow and run and not is_last_word(attempts[-1]):
        printer.show(follower.events_of_run(run, lambda: True))
