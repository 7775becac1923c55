"""Everything that commands print goes through here, and comes out as text.

Lines are put together from rich's styles and cell widths, not by its console: that would read
`[/tmp]` as markup, and takes a millisecond for each row of a table.
"""

import math
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import TextIO

import msgspec

from pycron_cli.model.diagnostics import Diagnostic
from pycron_cli.model.text import one_line, printable

_Styled = tuple[str, str]  # text and its style
Cell = str | _Styled

_GAP = "  "
_ROWS_AT_ONCE = 1000
_NARROWEST, _ROOMY = 10, 45
_BARS = "▁▂▃▄▅▆▇█"


@cache
def _has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _paint(text: str, style: str, stream: TextIO) -> str:
    if not (style and _has_colour(stream)):
        return text
    from rich.style import Style

    return Style.parse(style).render(text)


def _parts(cell: Cell) -> _Styled:
    return (cell, "") if isinstance(cell, str) else cell


def styled(*cells: Cell, stream: TextIO | None = None) -> str:
    return "".join(
        _paint(printable(text), style, stream or sys.stdout) for text, style in map(_parts, cells)
    )


def say(*cells: Cell, stream: TextIO | None = None) -> None:
    print(styled(*cells, stream=stream), file=stream or sys.stdout)


def say_lines(lines: Iterable[str]) -> None:
    """Lines that `styled` or `table` made."""
    sys.stdout.writelines(f"{each}\n" for each in lines)


def aside(text: str) -> None:
    """A remark for people, kept out of what a pipe receives."""
    sys.stdout.flush()
    say((text, "dim"), stream=sys.stderr)


def complain(message: str) -> None:
    say(("error: ", "bold red"), message, stream=sys.stderr)


def print_json(values: Iterable[object]) -> None:
    encoder, values = msgspec.json.Encoder(), iter(values)
    while batch := list(islice(values, _ROWS_AT_ONCE)):
        sys.stdout.buffer.write(encoder.encode_lines(batch))
    sys.stdout.buffer.flush()


def terminal_width() -> int | None:
    """None through a pipe, where nothing is cut short."""
    return os.get_terminal_size().columns or None if sys.stdout.isatty() else None


def short_path(path: str) -> str:
    home, here = os.path.expanduser("~/"), os.path.join(os.environ.get("PWD", "/"), "")
    is_current = here != "/" and os.path.exists(here) and os.path.samefile(here, ".")
    if is_current and path.startswith(here):
        return path.removeprefix(here)
    return "~/" + path.removeprefix(home) if path.startswith(home) and home != "/" else path


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def fitted(text: str, width: int) -> str:
    if width_of(text) <= width:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"


def table(
    headers: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    yielding: Sequence[str] = (),
    indent: int = 0,
) -> Iterator[str]:
    """Columns in line. A header that ends in `>` is right-aligned, and an empty column is left out.

    On a narrow terminal the `yielding` columns shrink: first any that ends in `?`, which may go
    altogether, then any with `!`, which goes whole, and then whichever is widest. One with `+`
    wraps, and so loses nothing.
    `indent` is room that the caller takes on each line.
    """
    names = [header.rstrip(">") for header in headers]
    rows, widths = iter(rows), [0] * len(headers)
    heading = [[(name, "bold") for name in names]]
    while batch := [
        [(one_line(text), style) for text, style in map(_parts, row)]
        for row in islice(rows, _ROWS_AT_ONCE)
    ]:
        for index, column in enumerate(zip(*batch, strict=True)):
            if widest := max(map(width_of, {text for text, _ in column})):
                widths[index] = max(widths[index], widest, len(names[index]))
        shown = _fit(names, widths, yielding, (terminal_width() or math.inf) - indent)
        lines = heading + batch
        for index in (names.index(name[:-1]) for name in yielding if name.endswith("+")):
            lines = [part for row in lines for part in _wrapped(row, index, shown[index])]
        columns = zip(zip(*lines, strict=True), shown, headers, strict=True)
        padded = (
            _padded(cells, width, name[-1:] == ">") for cells, width, name in columns if width
        )
        yield from (_GAP.join(row).rstrip() for row in zip(*padded, strict=True))
        heading = []


def _fit(names: list[str], widths: list[int], yielding: Sequence[str], room: float) -> list[int]:
    widths = list(widths)

    def excess() -> int:
        return int(max(sum(width + len(_GAP) for width in widths if width) - len(_GAP) - room, 0))

    def marked(mark: str) -> list[int]:
        return [names.index(name[:-1]) for name in yielding if name.endswith(mark)]

    for index in marked("?"):
        left = widths[index] - excess()
        widths[index] = left if left >= min(_NARROWEST, widths[index]) else 0
    to_spare = sum(max(widths[index] - _ROOMY, 0) for index in marked("+"))
    for index in marked("!"):
        widths[index] *= excess() <= to_spare
    indexes = [names.index(name.rstrip("?+")) for name in yielding if not name.endswith("!")]
    while indexes and excess():
        widest = max(indexes, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST:
            break
        widths[widest] -= 1
    return widths


def _wrapped(row: list[_Styled], index: int, width: int) -> list[list[_Styled]]:
    """The row, and more that hold only the rest of that cell."""
    text, style = row[index]
    if not width or width_of(text) <= width:
        return [row]
    import textwrap

    from rich.cells import chop_cells

    lines = [part for line in textwrap.wrap(text, width) for part in chop_cells(line, width)]
    rows = [row, *([("", "")] * len(row) for _ in lines[1:])]
    return [
        [*each[:index], (line, style), *each[index + 1 :]]
        for each, line in zip(rows, lines, strict=True)
    ]


def _padded(column: Sequence[_Styled], width: int, right: bool) -> Iterator[str]:
    """A long column repeats itself, so each different cell is drawn once."""
    drawn = {}
    for text, style in set(column):
        shown = fitted(text, width)
        painted, padding = _paint(shown, style, sys.stdout), " " * (width - width_of(shown))
        drawn[text, style] = padding + painted if right else painted + padding
    return map(drawn.__getitem__, column)


def bars(values: Iterable[float], full: float) -> str:
    """One character for each value, as high as its share of `full`."""
    steps = len(_BARS)
    heights = [int(value / full * steps) if value > 0 else 0 for value in values]
    return "".join([_BARS[height if height < steps else -1] for height in heights])


def show_diagnostics(diagnostics: Iterable[Diagnostic], stream: TextIO) -> None:
    for each in diagnostics:
        place = short_path(each.file) + (f":{each.line}" if each.line else "")
        severity = (f"{each.severity}: ", "bold red" if each.severity == "error" else "bold yellow")
        key = f"{each.key}: " if each.key else ""
        say((f"{one_line(place)}: ", "bold"), severity, one_line(key + each.cause), stream=stream)
        if each.text:
            say((f"{each.line:>6} │ ", "dim"), each.text, stream=stream)
        if each.fix:
            say(("   fix: ", "cyan"), one_line(each.fix), stream=stream)
