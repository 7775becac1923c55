"""The sum of a simulation, as a table or as JSON."""

from collections.abc import Iterator

from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.config import Config
from pycron_cli.model.text import plural
from pycron_cli.render.terminal import Cell, say, say_lines, table
from pycron_cli.render.times import local_time
from pycron_cli.reports.simulation import ASSUMED_DURATION
from pycron_cli.reports.timeline import Timeline, Track
from pycron_cli.schedule.dst import effects
from pycron_cli.schedule.spans import format_span, rough_span


def show_summary(timeline: Timeline, config: Config, durations: dict[str, float]) -> None:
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
    say_lines(table(headers, (row(*pair) for pair in timeline.tracks.items()), ["JOB", "WAITS+"]))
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


def summary_json(timeline: Timeline, config: Config) -> Iterator[object]:
    for name, day, words in _dst_effects(timeline, config):
        yield {"event": "dst", "job": name, "date": day, "effect": words}
    keys = ("runs", "skipped", "cut_short", "waits", "longest_wait")
    for name, track in timeline.tracks.items():
        yield {"event": "summary", "job": name} | {key: getattr(track, key) for key in keys}
    yield {"event": "peak", "parallel": timeline.peak, "at": machine_zone().iso(timeline.peak_at)}
