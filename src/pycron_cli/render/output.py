"""A job's output and records, as `logs` and `trigger` print them."""

import codecs
import sys
import time
from collections.abc import Iterable

from pycron_cli.model.phrases import mark, phrase
from pycron_cli.model.records import Record, flattened, output_events
from pycron_cli.model.text import printable_bytes
from pycron_cli.render.terminal import aside, print_json
from pycron_cli.reports.following import Event

_LONGEST_HELD = 1 << 16


class OutputPrinter:
    """Prints a job's output as text, as its exact bytes, or as JSON."""

    def __init__(self, raw: bool, json: bool) -> None:
        self.bytes_printed = 0
        self._raw, self.is_json = raw, json
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._job = self._run = self._held = ""

    def show(self, events: Iterable[Event]) -> Record | None:
        """Returns the last record among them."""
        last = None
        for event in events:
            if isinstance(event, tuple):
                self.write(event[0].job, event[0].run, event[1])
            else:
                self.record(last := event)
        self._flush()
        return last

    def write(self, job: str, run: str, data: bytes) -> None:
        self.bytes_printed += len(data)
        if run != self._run:
            self._flush()
        self._job, self._run = job, run
        if self.is_json:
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
        if self.is_json:
            print_json([flattened(record)])
        else:
            aside(f"{mark(record)} {record.job} {phrase(record)}")

    def _flush(self) -> None:
        if self._held:
            print_json(output_events(time.time(), self._job, self._run, self._held))
            self._held = ""
