"""`pycron top`."""

import gc
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json, Node
from pycron_cli.commands.selection import FileOrJobs, Tags, file_and_jobs
from pycron_cli.model.phrases import silence_phrase
from pycron_cli.render.status import as_json
from pycron_cli.render.terminal import print_json, say_lines, styled
from pycron_cli.render.top import screen
from pycron_cli.reports.history import Query, past_runs

_SNAPSHOT_HEIGHT = 40


def top_command(
    location: Location,
    words: FileOrJobs = None,
    tags: Tags = None,
    node: Node = None,
    json: Json = False,
) -> None:
    """Watch what is running, waiting, due next and just finished.

    Press q to leave. Through a pipe it prints one snapshot.

    Example: pycron top
    """
    location, jobs = file_and_jobs(location, words, tags)
    location.node = node
    location.used_folder()
    if json:
        print_json(as_json(location.overview(jobs)))
    elif sys.stdout.isatty() and sys.stdin.isatty():
        _watch(location, jobs)
    else:
        say_lines(_screen(location, jobs, _SNAPSHOT_HEIGHT))


def _watch(location: Location, jobs: list[str] | None) -> None:
    from rich.live import Live
    from rich.text import Text

    gc.enable()
    with suppress(KeyboardInterrupt), _single_keys(), Live(screen=True, auto_refresh=False) as live:
        while True:
            began = time.monotonic()
            lines = [
                *_screen(location, jobs, live.console.height - 2),
                "",
                styled(("q to leave", "dim")),
            ]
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


def _screen(location: Location, jobs: list[str] | None, height: int) -> list[str]:
    history = location.new_history(lambda silent: None)  # a node that was silent may be back
    last_runs = partial(past_runs, history, Query(frozenset(jobs) if jobs else None))
    lines = screen(location.overview(jobs), last_runs, height - 1, time.time())
    return lines + [styled((f"! {silence_phrase(history.unreached)}", "yellow"))] * bool(
        history.unreached
    )
