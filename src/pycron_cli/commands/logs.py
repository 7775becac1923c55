"""`pycron logs`, and printing a job's output for any command."""

import codecs
import gc
import sys
import time
from collections.abc import Iterable
from typing import Annotated

from typer import Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.options import ConfigFile, JobName, Json, StateDir
from pycron_cli.commands.place import Place
from pycron_cli.commands.show import aside, print_json
from pycron_cli.model.phrases import mark, phrase
from pycron_cli.model.records import Finish, Record, flattened, output_events
from pycron_cli.model.text import printable_bytes
from pycron_cli.reports.following import Event, Follower, is_last_word
from pycron_cli.reports.history import attempts_of

_LONGEST_HELD = 1 << 16

Raw = Annotated[bool, Option("--raw", help="Print the output's exact bytes, control codes too.")]


def logs_command(
    job: JobName,
    run: Annotated[
        str | None, Option("--run", metavar="ID", help="This run, not the last one.")
    ] = None,
    follow: Annotated[
        bool,
        Option("-f", "--follow", help="Keep printing: this run, and without --run the later ones."),
    ] = False,
    raw: Raw = False,
    json: Json = False,
    config: ConfigFile = None,
    state_dir: StateDir = None,
) -> None:
    """Print the output of a job's last run.

    Example: pycron logs backup -f
    """
    place = Place(config, state_dir)
    follower, printer = Follower(place.used_folder(), job), OutputPrinter(job, raw, json)
    attempts = attempts_of(place.folder, job, run)
    if not attempts:
        place.check_known(job)
        if run or not follow:
            missing = (
                f"has no run {run}; `pycron history {job}` lists them" if run else "has not run yet"
            )
            raise CommandError(f"{job} {missing}", FAILED)
    for attempt in attempts:
        if len(attempts) > 1 and not json:
            aside(f"attempt {attempt.attempt}:")
        printed = printer.bytes_printed
        printer.show(follower.show(attempt))
        if isinstance(attempt, Finish) and printed == printer.bytes_printed and not json:
            why = "Its output has been deleted" if attempt.output_bytes else "It printed nothing"
            aside(f"Run {attempt.run} {phrase(attempt)}. {why}.")
    if follow and not (run and is_last_word(attempts[-1])):
        gc.enable()
        printer.show(follower.events(run, lambda: True))


class OutputPrinter:
    def __init__(self, job: str, raw: bool, json: bool) -> None:
        self.bytes_printed = 0
        self._job, self._raw, self._json = job, raw, json
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._run = self._held = ""

    def show(self, events: Iterable[Event]) -> Record | None:
        """Returns the last record among them."""
        last = None
        for event in events:
            if isinstance(event, tuple):
                self.write(event[0].run, event[1])
            else:
                self.record(last := event)
        self._flush()
        return last

    def write(self, run: str, data: bytes) -> None:
        self.bytes_printed += len(data)
        self._run = run
        if self._json:
            lines, newline, self._held = (self._held + self._decoder.decode(data)).rpartition("\n")
            if newline:
                print_json(output_events(time.time(), self._job, run, lines))
            if len(self._held) > _LONGEST_HELD:
                self._flush()
        else:
            sys.stdout.buffer.write(
                data if self._raw else printable_bytes(self._decoder.decode(data).encode())
            )
            sys.stdout.buffer.flush()

    def record(self, record: Record) -> None:
        self._flush()
        if self._json:
            print_json([flattened(record)])
        else:
            aside(f"{mark(record)} {self._job} {phrase(record)}")

    def _flush(self) -> None:
        if self._held:
            print_json(output_events(time.time(), self._job, self._run, self._held))
            self._held = ""
