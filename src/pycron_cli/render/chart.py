"""A simulation's timeline, drawn with a row for each job."""

from collections.abc import Iterable
from itertools import groupby

from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.render.terminal import Cell, bars, fitted, say, terminal_width, width_of
from pycron_cli.render.times import local_time
from pycron_cli.reports.timeline import Timeline, Track
from pycron_cli.schedule.spans import rough_span
from pycron_cli.schedule.zone import DAY

Mark = tuple[str, str]  # a character, and its style

_TOTAL = "at once"
_WIDEST_NAME = 20
_GAP = 2
_LABEL = 12  # columns between two times on the axis
_ROUND_LENGTHS = [
    *(count * unit for unit in (1, 60) for count in (1, 2, 5, 10, 15, 20, 30)),
    *(hours * 3600 for hours in (1, 2, 3, 4, 6, 8, 12, 24)),
]
_OVERLAP = ("▒", "magenta")
_TROUBLES = {
    "skipped": ("x", "bold red"),
    "cut_short": ("!", "bold red"),
    "waited": ("~", "yellow"),
}


def columns(names: Iterable[str], span: float) -> int:
    """How many slices of time to draw beside the names: of a round length, where one suits."""
    room = max((terminal_width() or 100) - _name_width(names) - _GAP, _LABEL)
    counts = (int(span // length) for length in _ROUND_LENGTHS if span % length == 0)
    return next((count for count in counts if room / 2 < count <= room), room)


def draw(timeline: Timeline) -> None:
    zone, width = machine_zone(), _name_width(timeline.tracks)
    period = f"{local_time(zone, timeline.start)} to {local_time(zone, timeline.end)}"
    say((period, "bold"), f", {rough_span(timeline.slice_length)} a column\n")
    say(" " * (width + _GAP), (_axis(timeline), "dim"))
    for name, track in timeline.tracks.items():
        marks = (_mark(track, index, timeline.slice_length) for index in range(timeline.slices))
        _row(name, "cyan", width, marks)
    totals = (bars([count], timeline.peak) if count else " " for count in timeline.parallel)
    _row(_TOTAL, "bold", width, ((each, "magenta") for each in totals))
    legend: list[Cell] = [("\n▁▄█ time running", "dim")]
    for meaning, mark in {"overlapping": _OVERLAP, **_TROUBLES}.items():
        legend += ["   ", mark, (f" {meaning.replace('_', ' ')}", "dim")]
    say(*legend, "\n")


def _name_width(names: Iterable[str]) -> int:
    return min(max(map(width_of, [*names, _TOTAL])), _WIDEST_NAME)


def _axis(timeline: Timeline) -> str:
    zone, length = machine_zone(), timeline.slice_length
    step = length * _LABEL
    layout = "%b %d" if step >= DAY else "%a %H:%M" if step >= 60 else "%H:%M:%S"
    indexes = range(0, timeline.slices - _LABEL + 3, _LABEL)
    times = (zone.local(timeline.start + index * length) for index in indexes)
    return "".join(f"╷{time:{layout}}".ljust(_LABEL) for time in times).rstrip()


def _row(name: str, style: str, width: int, marks: Iterable[Mark]) -> None:
    name = fitted(name, width)
    alike = groupby(marks, key=lambda mark: mark[1])
    stretches = [("".join(character for character, _ in same), kind) for kind, same in alike]
    say((name, style), " " * (width - width_of(name) + _GAP), *stretches)


def _mark(track: Track, index: int, length: float) -> Mark:
    share = track.busy[index] / length
    if trouble := track.troubles.get(index):
        return _TROUBLES[trouble]
    if share > 1.001:
        return _OVERLAP
    return (bars([share], 1), "green") if share > 0 or track.started[index] else ("·", "dim")
