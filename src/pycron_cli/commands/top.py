"""`pycron top`."""

import gc
import heapq
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pycron_cli.commands.history import history_table
from pycron_cli.commands.options import ConfigFile, File, Json, StateDir, System
from pycron_cli.commands.place import Place, file_or_job
from pycron_cli.commands.show import Cell, line, print_json, say_lines, table
from pycron_cli.commands.status import as_json, heading, run_phrase
from pycron_cli.commands.times import brief_time, relative
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.control import JobView
from pycron_cli.reports.history import Query, history
from pycron_cli.reports.overview import overview

_SNAPSHOT_HEIGHT = 40


def top_command(
    file: File = None,
    json: Json = False,
    system: System = False,
    config: ConfigFile = None,
    state_dir: StateDir = None,
) -> None:
    """Watch what is running, waiting, due next and just finished.

    Press q to leave. Through a pipe it prints one snapshot.

    Example: pycron top
    """
    place, job = file_or_job(file, config, state_dir, system)
    place.used_folder()
    if json:
        print_json(as_json(overview(place.folder, place.config, job), place))
    elif sys.stdout.isatty() and sys.stdin.isatty():
        _watch(place, job)
    else:
        say_lines(_screen(place, job, _SNAPSHOT_HEIGHT))


def _watch(place: Place, job: str | None) -> None:
    from rich.live import Live
    from rich.text import Text

    gc.enable()
    with suppress(KeyboardInterrupt), _single_keys(), Live(screen=True, auto_refresh=False) as live:
        while True:
            began = time.monotonic()
            lines = [*_screen(place, job, live.console.height - 2), "", line(("q to leave", "dim"))]
            live.update(
                Text.from_ansi("\n".join(lines), no_wrap=True, overflow="ellipsis"), refresh=True
            )
            # With very many jobs, asking less often leaves the scheduler to its work.
            pause = max(1.0, 4 * (time.monotonic() - began))
            if select.select([0], [], [], pause)[0] and os.read(0, 8) in (b"q", b"Q", b"\x1b", b""):
                return


@contextmanager
def _single_keys() -> Iterator[None]:
    before = termios.tcgetattr(0)
    tty.setcbreak(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, before)


def _screen(place: Place, job: str | None, height: int) -> list[str]:
    found, now = overview(place.folder, place.config, job), time.time()
    head = list(heading(found, place, now))
    room = max(height - len(head) - 3, 6)  # a gap stands before each of the three parts
    active = _active(found.jobs, room // 2 - 1, now)
    coming = _coming(found.jobs, (room - len(active)) // 2 - 1, now)
    recent = history(place.folder, Query(job), max(room - len(active) - len(coming) - 1, 1))
    return [*head, "", *active, "", *coming, "", *history_table(reversed(list(recent)), now)]


def _active(jobs: list[JobView], most: int, now: float) -> list[str]:
    runs = [(job.name, run) for job in jobs for run in job.state.runs if run.phase != "booked"]
    if not runs:
        return [line(("Nothing is running or waiting.", "dim"))]
    runs.sort(key=lambda pair: (pair[1].phase != "running", pair[1].due))
    rows: list[list[Cell]] = []
    for name, run in runs[:most]:
        colour = "blue" if run.phase == "running" else "yellow"
        rows.append([(name, "cyan"), (run.id, "dim"), (run_phrase(run, now), colour)])
    title = f"ACTIVE ({len(runs)})"
    return list(table([title, "RUN", "STATE"], rows, [title]))


def _coming(jobs: list[JobView], most: int, now: float) -> list[str]:
    due = [(job.next, job.name, job.when) for job in jobs if job.next and not job.state.pause]
    due += [(run.due, job.name, "booked") for job in jobs for run in job.state.runs_in("booked")]
    rows: list[list[Cell]] = []
    for at, name, when in heapq.nsmallest(most, due):
        wait = relative(at, now).removeprefix("in ")
        rows.append([(name, "cyan"), brief_time(machine_zone(), at, now), wait, (when, "dim")])
    return list(table(["NEXT", "AT", "IN", "SCHEDULE"], rows, ["SCHEDULE", "NEXT"]))
