"""One screen of `top`."""

import heapq
from collections.abc import Callable, Iterable

from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.control import JobView
from pycron_cli.model.records import Finish, Skip
from pycron_cli.model.text import plural
from pycron_cli.render.history import history_table
from pycron_cli.render.status import heading, run_phrase
from pycron_cli.render.terminal import Cell, styled, table
from pycron_cli.render.times import brief_time, relative
from pycron_cli.reports.overview import Overview


def screen(
    found: Overview, last_runs: Callable[[int], Iterable[Finish | Skip]], height: int, now: float
) -> list[str]:
    head = list(heading(found, now))
    room = max(height - len(head) - 3, 6)  # a gap stands before each of the three parts
    active = _active(found.jobs, room // 2 - 1, now)
    coming = _coming(found.jobs, (room - len(active)) // 2 - 1, now)
    recent = last_runs(max(room - len(active) - len(coming) - 1, 1))
    return [*head, "", *active, "", *coming, "", *history_table(reversed(list(recent)), now)]


def _active(jobs: list[JobView], most: int, now: float) -> list[str]:
    runs = [(job.name, run) for job in jobs for run in job.state.runs if run.phase != "booked"]
    lined_up = [(job.name, job.state.pending) for job in jobs if job.state.pending]
    if not (runs or lined_up):
        return [styled(("Nothing is running or waiting.", "dim"))]
    runs.sort(key=lambda pair: (pair[1].phase != "running", pair[1].due))
    rows: list[list[Cell]] = []
    for name, run in runs[:most]:
        colour = "blue" if run.phase == "running" else "yellow"
        rows.append([(name, "cyan"), (run.id, "dim"), (run_phrase(run, now), colour)])
    for name, pending in lined_up[: most - len(rows)]:
        words = f"{plural(len(pending), 'slot')} waiting for {pending[0].awaits or 'earlier runs'}"
        rows.append([(name, "cyan"), (pending[0].id, "dim"), (words, "yellow")])
    title = f"ACTIVE ({len(runs) + len(lined_up)})"
    return list(table([title, "RUN", "STATE"], rows, [title, "STATE"]))


def _coming(jobs: list[JobView], most: int, now: float) -> list[str]:
    due = [(job.next, job.name, job.when) for job in jobs if job.next and not job.state.pause]
    due += [(run.due, job.name, "booked") for job in jobs for run in job.state.runs_in("booked")]
    rows: list[list[Cell]] = []
    for at, name, when in heapq.nsmallest(most, due):
        wait = relative(at, now).removeprefix("in ")
        rows.append([(name, "cyan"), brief_time(machine_zone(), at, now), wait, (when, "dim")])
    return list(table(["NEXT", "AT", "IN", "SCHEDULE"], rows, ["SCHEDULE", "NEXT"]))
