"""`pycron simulate`."""

import sys
import time
from collections.abc import Iterator
from typing import Annotated

from typer import Option

from pycron_cli.commands import chart
from pycron_cli.commands.errors import CommandError
from pycron_cli.commands.options import ConfigFile, File, Json, StateDir, System
from pycron_cli.commands.place import Place
from pycron_cli.commands.show import (
    Cell,
    print_json,
    say,
    say_lines,
    table,
)
from pycron_cli.commands.times import local_time, option, read_time
from pycron_cli.jobfile import values
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.config import Config
from pycron_cli.model.records import Record, flattened
from pycron_cli.model.text import plural
from pycron_cli.reports.history import Query
from pycron_cli.reports.simulation import ASSUMED_DURATION, Simulation
from pycron_cli.reports.statistics import statistics
from pycron_cli.reports.timeline import Timeline, Track
from pycron_cli.runtime.identity import jitter_seed
from pycron_cli.schedule.dst import effects
from pycron_cli.schedule.spans import format_span, rough_span

_STEPS = 200
_PROGRESS_AFTER = 0.3


def simulate_command(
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
    system: System = False,
    config: ConfigFile = None,
    state_dir: StateDir = None,
) -> None:
    """Run the real engine on a virtual clock, and draw the result.

    It shows skipped slots, waits for pools, the most jobs at once, and what daylight saving does.
    No command is run. With --json it prints the run log that there would be, then a summary.

    Example: pycron simulate --for 30d --duration backup=20m
    """
    place = Place(file or config, state_dir, system)
    loaded, now = place.config(), time.time()
    begin = read_time("--from", start, machine_zone(), now, "ahead") if start else now
    span = option("--for", length, values.duration_from(1))
    durations = _durations(place, duration or [])
    names = [job.name for job in loaded.jobs]
    timeline = Timeline(names, begin, begin + span, chart.columns(names, span))
    simulation = Simulation(loaded, durations, begin, jitter_seed(loaded))
    records = _play(simulation, timeline, sys.stderr.isatty() and not json)
    if json:
        print_json(map(flattened, records))
        return print_json(_summary(timeline, loaded))
    for _ in records:
        pass
    chart.draw(timeline)
    return _sum_up(timeline, loaded, durations)


def _durations(place: Place, given: list[str]) -> dict[str, float]:
    past = statistics(place.folder, Query())
    medians = {name: stats.durations.percentiles(0.5)[0] for name, stats in past.items()}
    durations = {name: median for name, median in medians.items() if median is not None}
    for pair in given:
        name, equals, span = pair.partition("=")
        if not equals:
            raise CommandError(f'--duration: "{pair}" has no job; write it as backup=20m')
        durations[place.job(name).name] = option("--duration", span, values.duration)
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


def _sum_up(timeline: Timeline, config: Config, durations: dict[str, float]) -> None:
    def row(name: str, track: Track) -> list[Cell]:
        causes = ", ".join(track.waited_for)
        waits = f"{track.waits:,}, up to {rough_span(track.longest_wait)}, for {causes}"
        return [
            (name, "cyan"),
            rough_span(durations[name]) if name in durations else ("?", "dim"),
            f"{track.runs:,}",
            (f"{track.skipped:,}", "red" if track.skipped else "dim"),
            (f"{track.cut_short:,}" if track.cut_short else "", "red"),
            (waits if track.waits else "", "yellow"),
        ]

    headers = ["JOB", "TAKES>", "RUNS>", "SKIPPED>", "CUT SHORT>", "WAITS"]
    say_lines(table(headers, (row(*pair) for pair in timeline.tracks.items()), ["JOB", "WAITS"]))
    say(
        f"\nAt most {plural(timeline.peak, 'run')} at once, "
        f"first at {local_time(machine_zone(), timeline.peak_at)}."
    )
    for name, day, words in _dst_effects(timeline, config):
        say(("DST", "yellow"), f" on {day}, ", (name, "cyan"), f": {words}.")
    if timeline.tracks.keys() - durations.keys():
        assumed = f"? has no history, and is taken as {format_span(ASSUMED_DURATION)}"
        say((f"{assumed}; set it with --duration JOB=20m.", "dim"))


def _dst_effects(timeline: Timeline, config: Config) -> Iterator[tuple[str, str, str]]:
    for job in config.jobs:
        if job.timetable and job.enabled:
            for effect in effects(job.timetable, timeline.start, timeline.end):
                yield job.name, f"{job.zone.local(effect.at):%Y-%m-%d}", effect.words


def _summary(timeline: Timeline, config: Config) -> Iterator[object]:
    for name, day, words in _dst_effects(timeline, config):
        yield {"event": "dst", "job": name, "date": day, "effect": words}
    keys = ("runs", "skipped", "cut_short", "waits", "longest_wait")
    for name, track in timeline.tracks.items():
        yield {"event": "summary", "job": name} | {key: getattr(track, key) for key in keys}
    yield {"event": "peak", "parallel": timeline.peak, "at": machine_zone().iso(timeline.peak_at)}
