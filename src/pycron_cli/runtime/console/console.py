"""The foreground's stream of records and job output, or a daemon's log."""

import os
import time
from collections.abc import Callable, Iterable
from typing import Literal
from zlib import crc32

import msgspec

from pycron_cli.model.notices import OutputDropped, Schedules
from pycron_cli.model.phrases import mark, phrase, tone
from pycron_cli.model.records import Notice, Record, encode_lines, output_events
from pycron_cli.model.text import printable, printable_bytes
from pycron_cli.runtime.console.writer import Writer
from pycron_cli.runtime.turn import Turn

# `notices` is the daemon's: only what the scheduler says about itself.
Mode = Literal["text", "json", "notices"]

_WIDEST_NAME = 24
_TONES = {"red": "31", "green": "32", "yellow": "33", "blue": "34", "default": "0"}
_JOB_COLOURS = ("36", "35", "34", "96", "95", "94")


class Console:
    """Puts records and output into lines of text or JSON."""

    def __init__(self, mode: Mode, writer: Writer, note: Callable[[OutputDropped], None]) -> None:
        self.mode = mode
        self._writer, self._note = writer, note
        self._colour = os.isatty(1) and not os.environ.get("NO_COLOR")
        self._width = 0

    def make_room_for(self, names: Iterable[str]) -> None:
        self._width = min(max([self._width, *map(_cells, names)]), _WIDEST_NAME)

    def observe(self, turn: Turn) -> None:
        if turn.records:
            self._show(turn.records)
        if self._writer.dropped and self._writer.has_caught_up:
            self._report_dropped_lines()

    async def account_for_all(self) -> None:
        """Before the last record: each line so far is either written, or counted as dropped."""
        await self._writer.flush()
        self._writer.abandon()
        if self._writer.dropped:
            self._report_dropped_lines()

    def _report_dropped_lines(self) -> None:
        self._note(OutputDropped(self._writer.dropped))
        self._writer.dropped = 0

    def _show(self, records: list[Record]) -> None:
        if self.mode == "json":
            self._writer.put(encode_lines(records))
        elif shown := [record for record in records if self._is_shown(record)]:
            clock = self._clock()
            self._writer.put("".join(f"{clock} {self._line(each)}\n" for each in shown).encode())

    def say(self, text: str) -> None:
        """Something for people that has no place in the run log."""
        if self.mode != "json":
            self._writer.put(printable(text).encode() + b"\n")

    def show_output(self, job: str, run: str, lines: bytes) -> None:
        if self.mode == "json":
            events = output_events(time.time(), job, run, lines.decode(errors="replace"))
            data = msgspec.json.Encoder().encode_lines(events)
        else:
            prefix = f"{self._clock()} {self._name(job)} {self._paint('│', '2')} ".encode()
            data = b"".join((prefix, printable_bytes(lines).replace(b"\n", b"\n" + prefix), b"\n"))
        self._writer.put(data, is_job_output=True)

    def _is_shown(self, record: Record) -> bool:
        if isinstance(record, Notice):
            return not isinstance(record.body, Schedules)
        return self.mode == "text"

    def _line(self, record: Record) -> str:
        job = record.job
        words, colour = printable(phrase(record)), _TONES[tone(record)]
        if not job:
            return f"{self._paint('pycron', '1')} {self._paint(words, colour)}"
        return f"{self._name(job)} {self._paint(f'{mark(record)} {words}', colour)}"

    def _name(self, job: str) -> str:
        colour = _JOB_COLOURS[crc32(job.encode()) % len(_JOB_COLOURS)]
        return self._paint(job, colour) + " " * (self._width - _cells(job))

    def _clock(self) -> str:
        layout = "%Y-%m-%d %H:%M:%S" if self.mode == "notices" else "%H:%M:%S"
        return self._paint(time.strftime(layout, time.localtime(time.time())), "2")

    def _paint(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._colour else text


def _cells(name: str) -> int:
    """Its width in a terminal. The scheduler does without rich, and names are only letters."""
    if name.isascii():
        return len(name)
    from unicodedata import category, east_asian_width

    return sum(1 + (east_asian_width(each) in "WF") - (category(each) == "Mn") for each in name)
