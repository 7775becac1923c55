"""`pycron history`."""

import math
import time
from itertools import chain, islice
from typing import Annotated

from typer import Option

from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json, Node, option
from pycron_cli.commands.selection import FileOrJobs, Tags, chosen
from pycron_cli.commands.times import read_end_time, read_time
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.jobfile.values import integer
from pycron_cli.render.history import history_table, show_stats
from pycron_cli.render.terminal import aside, print_json, say_lines
from pycron_cli.reports.history import Query, past_runs
from pycron_cli.reports.statistics import statistics


def history_command(
    location: Location,
    words: FileOrJobs = None,
    tags: Tags = None,
    count: Annotated[
        str | None, Option("-n", metavar="N", help="How many: 20, or all from --since.")
    ] = None,
    since: Annotated[str | None, Option("--since", metavar="TIME", help="From this time.")] = None,
    until: Annotated[
        str | None, Option("--until", metavar="TIME", help="Up to this time, or through this day.")
    ] = None,
    failed: Annotated[bool, Option("--failed", help="Only failures and missed slots.")] = False,
    stats: Annotated[
        bool, Option("--stats", help="Counts, success rate, durations and delays per job.")
    ] = False,
    node: Node = None,
    json: Json = False,
) -> None:
    """List finished and skipped runs, newest last.

    Example: pycron history backup --failed --since 7d
    """
    words, now = words or [], time.time()
    if words and ("." in words[0] or "/" in words[0]):  # no job has such a name
        words, location = words[1:], location.at(words[0])
    location.node = node
    jobs = frozenset(chosen(location, words, tags)) or None
    query = Query(
        jobs,
        read_time("--since", since, machine_zone(), now, "ago") if since else -math.inf,
        read_end_time("--until", until, machine_zone(), now, "ago") if until else math.inf,
        failed,
    )
    most = option("-n", count, integer(0)) if count else None if since else 20
    if stats:
        figures = statistics(location.history, query)
        found = bool(figures)
        show_stats(figures, json)
    else:
        records = iter(past_runs(location.history, query, most))
        first = list(islice(records, 1))
        found = bool(first)
        if json:
            print_json(chain(first, records))
        else:
            say_lines(history_table(chain(first, records)))
    for job in sorted(jobs) if jobs and not found else ():
        location.check_known(job)
    if not (found or json):
        aside("No runs match." if query != Query(jobs) or most == 0 else "No runs yet.")
