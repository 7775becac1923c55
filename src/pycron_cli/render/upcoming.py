"""Coming slots, as a table or as JSON."""

import math
from collections.abc import Iterable, Iterator, Mapping

from pycron_cli.model.state import JobState
from pycron_cli.render.terminal import Cell, table
from pycron_cli.render.times import local_time, relative
from pycron_cli.reports.upcoming import Coming
from pycron_cli.schedule.dst import note_on
from pycron_cli.schedule.spans import format_span
from pycron_cli.schedule.zone import Zone


def upcoming_json(coming: Iterable[Coming], zone: Zone | None) -> Iterator[object]:
    for instant, job, run in coming:
        slot: dict[str, object] = {"job": job.name or None, "time": (zone or job.zone).iso(instant)}
        if job.upstreams and not run:
            slot["after"] = job.upstreams
        yield (
            slot | {"run": run.id, "kind": "booked" if run.phase == "booked" else "retry"}
            if run
            else slot
        )


def upcoming_table(
    coming: Iterable[Coming], zone: Zone, states: Mapping[str, JobState], now: float
) -> Iterator[str]:
    return table(
        ["WHEN", "IN", "JOB", "NOTE"],
        (_row(each, zone, states, now) for each in coming),
        ["NOTE+", "JOB"],
    )


def _row(coming: Coming, zone: Zone, states: Mapping[str, JobState], now: float) -> list[Cell]:
    instant, job, run = coming
    state, notes = states.get(job.name), []
    if run:
        notes.append(f"booked run {run.id}" if run.phase == "booked" else f"retry of run {run.id}")
    elif state and state.pause and instant < (state.pause.until or math.inf):
        notes.append("paused")
    if not run:
        notes += [job.trigger.text] * bool(job.upstreams)
        notes += [f"subject to {check}" for check in ("only_if", "wait_for") if getattr(job, check)]
    if job.zone.offset(instant) != zone.offset(instant):
        notes.append(f"{job.zone.local(instant):%H:%M} in {job.zone.name}")
    if job.jitter and not run:
        notes.append(f"plus up to {format_span(job.jitter)}")
    dst = note_on(job.timetable, instant) if job.timetable and not run else ""
    moment = zone.local(instant)
    fraction = f".{moment.microsecond // 1000:03}" if moment.microsecond else ""
    return [
        f"{local_time(zone, instant)}{fraction} {moment:%Z}",
        (relative(instant, now).removeprefix("in "), "dim"),
        (job.name, "cyan"),
        ("; ".join([f"DST: {dst}", *notes] if dst else notes), "yellow" if dst else "dim"),
    ]
