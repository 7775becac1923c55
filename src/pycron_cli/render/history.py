"""Finished runs and their statistics, as tables."""

from collections.abc import Iterable, Iterator

from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.phrases import mark, phrase, tone
from pycron_cli.model.records import Finish, Skip, instant_of
from pycron_cli.render.terminal import Cell, aside, bars, print_json, say_lines, table
from pycron_cli.render.times import brief_time
from pycron_cli.reports.statistics import RECENT, JobStats
from pycron_cli.schedule.spans import rough_span


def history_table(
    records: Iterable[Finish | Skip], now: float | None = None, with_job: bool = True
) -> Iterator[str]:
    """Given `now`, the times are brief."""
    zone = machine_zone()

    def row(record: Finish | Skip) -> list[Cell]:
        finish = record if isinstance(record, Finish) else None
        at = instant_of((finish and finish.started) or record.scheduled)
        attempt = f"attempt {finish.attempt} " if finish and finish.attempt > 1 else ""
        for_slot = ""
        if finish and _is_far_from_its_slot(finish):
            at = instant_of(finish.started or finish.ts)
            slot = zone.local(instant_of(finish.scheduled))
            for_slot = f", for {slot:%Y-%m-%d %H:%M:%S}".removesuffix(":00")
        return [
            brief_time(zone, at, now) if now else f"{zone.local(at):%Y-%m-%d %H:%M:%S}",
            (record.job * with_job, "cyan"),
            (f"{mark(record)} {attempt}{phrase(record)}{for_slot}", tone(record)),
            (record.run or "", "dim"),
        ]

    first = "RECENT" if now else "TIME"
    return table([first, "JOB", "RESULT", "RUN"], map(row, records), ["RUN!", "RESULT+", "JOB"])


def _is_far_from_its_slot(finish: Finish) -> bool:
    """It was for a past slot, or was cancelled before its time."""
    return finish.trigger in ("catch_up", "rerun", "backfill") or (
        not finish.started and instant_of(finish.scheduled) > instant_of(finish.ts)
    )


def show_stats(figures: dict[str, JobStats], json: bool) -> None:
    if json:
        print_json(stats_json(*pair) for pair in figures.items())
        return
    headers = ["JOB", "RUNS>", "OK>", "SKIPS>", "P50>", "P95>", "DELAY>", "DELAY95>", "RECENT"]
    say_lines(
        table(
            headers, (_stats_row(*pair) for pair in figures.items()), ["DELAY95!", "RECENT", "JOB"]
        )
    )
    if figures:
        aside("P50 and P95 are durations, as is RECENT. DELAY is from due to started.")


def _percentiles(stats: JobStats) -> list[float | None]:
    return [*stats.durations.percentiles(0.5, 0.95), *stats.delays.percentiles(0.5, 0.95)]


def stats_json(name: str, stats: JobStats) -> dict[str, object]:
    counts = {
        "job": name,
        "runs": stats.runs,
        "successes": stats.successes,
        "skipped": stats.skipped,
    }
    names = ("duration_p50", "duration_p95", "delay_p50", "delay_p95")
    rate = stats.successes / stats.runs if stats.runs else None
    return counts | {"success_rate": rate} | dict(zip(names, _percentiles(stats), strict=True))


def _stats_row(name: str, stats: JobStats) -> list[Cell]:
    recent = stats.durations.values[-RECENT:]
    longest = max(recent, default=0) or 1
    # Rounded down, so that 100% means every one.
    rate = f"{stats.successes * 1000 // stats.runs / 10:g}%" if stats.runs else "-"
    return [
        (name, "cyan"),
        f"{stats.runs:,}",
        (rate, "green" if stats.successes == stats.runs else "red"),
        (f"{stats.skipped:,}", "yellow" if stats.skipped else "dim"),
        *("-" if value is None else rough_span(value) for value in _percentiles(stats)),
        (bars(recent, longest), "blue"),
    ]
