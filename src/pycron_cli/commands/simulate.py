"""`pycron simulate`."""

import sys
import time
from collections.abc import Iterator
from typing import Annotated

from typer import Option

from pycron_cli.commands.errors import CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import File, Json, option
from pycron_cli.commands.times import read_time
from pycron_cli.jobfile import values
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.records import Record, flattened
from pycron_cli.render import chart
from pycron_cli.render.simulation import show_summary, summary_json
from pycron_cli.render.terminal import print_json
from pycron_cli.reports.history import Query
from pycron_cli.reports.simulation import Simulation
from pycron_cli.reports.statistics import statistics
from pycron_cli.reports.timeline import Timeline
from pycron_cli.runtime.identity import jitter_seed

_STEPS = 200
_PROGRESS_AFTER = 0.3


def simulate_command(
    location: Location,
    file: File = None,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="When to begin, if not now.")
    ] = None,
    length: Annotated[str, Option("--for", metavar="SPAN", help="How long to simulate.")] = "1d",
    duration: Annotated[
        list[str] | None,
        Option(
            "--duration", metavar="JOB=SPAN", help="How long a job takes, if not as in its history."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Run the real engine on a virtual clock, and draw the result.

    It shows skipped slots, waits for pools, the most jobs at once, and what daylight saving does.
    No command is run. With --json it prints the run log that there would be, then a summary.

    Example: pycron simulate --for 30d --duration backup=20m
    """
    location = location.at(file)
    loaded, now = location.config(), time.time()
    begin = read_time("--from", start, machine_zone(), now, "ahead") if start else now
    span = option("--for", length, values.duration_from(1))
    durations = _durations(location, duration or [])
    names = [job.name for job in loaded.jobs]
    timeline = Timeline(names, begin, begin + span, chart.columns(names, span))
    simulation = Simulation(loaded, durations, begin, jitter_seed(loaded))
    records = _play(simulation, timeline, sys.stderr.isatty() and not json)
    if json:
        print_json(map(flattened, records))
        return print_json(summary_json(timeline, loaded))
    for _ in records:
        pass
    chart.draw(timeline)
    return show_summary(timeline, loaded, durations)


def _durations(location: Location, given: list[str]) -> dict[str, float]:
    past = statistics(location.history, Query())
    medians = {name: stats.durations.percentiles(0.5)[0] for name, stats in past.items()}
    durations = {name: median for name, median in medians.items() if median is not None}
    for pair in given:
        name, equals, span = pair.partition("=")
        if not equals:
            raise CommandError(f'--duration: "{pair}" has no job; write it as backup=20m')
        durations[location.job(name).name] = option("--duration", span, values.duration)
    return durations


def _play(simulation: Simulation, timeline: Timeline, shows_progress: bool) -> Iterator[Record]:
    from rich.console import Console
    from rich.progress import Progress

    began, span = time.monotonic(), timeline.end - timeline.start
    progress = Progress(console=Console(stderr=True), transient=True)
    task = progress.add_task("Simulating", total=_STEPS)
    try:
        for step in range(1, _STEPS + 1):
            for record in simulation.run_until(timeline.start + span * step / _STEPS):
                timeline.add(record, simulation.now)
                yield record
            progress.advance(task)
            if shows_progress and time.monotonic() - began > _PROGRESS_AFTER:
                progress.start()
    finally:
        if progress.live.is_started:
            progress.stop()
    timeline.close()
