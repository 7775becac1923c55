"""The list of schedulers, as a table or as JSON."""

from collections.abc import Iterator

from pycron_cli.render.terminal import Cell, short_path, table
from pycron_cli.reports.schedulers import Listed
from pycron_cli.schedule.spans import rough_span
from pycron_cli.store.identity import is_usual_place

_TONES = {"running": "green", "not answering": "red"}


def schedulers_table(found: list[Listed], now: float) -> Iterator[str]:
    def row(each: Listed) -> list[Cell]:
        view = each.view
        return [
            (short_path(each.identity.path), "cyan"),
            each.identity.name or "",
            (each.state, _TONES.get(each.state, "dim")),
            str(view.pid) if view else "",
            rough_span(round(now - view.since) or 1) if view else "",
            f"{view.jobs:,}" if view else "",
            (f"{each.needing_attention:,}" if each.needing_attention else "", "red"),
            "" if is_usual_place(each.folder) else short_path(each.folder),
        ]

    headers = ["JOBFILE", "NAME", "STATE", "PID>", "UP>", "JOBS>", "ATTENTION>", "STATE DIR"]
    return table(headers, map(row, found), ["JOBFILE+", "NAME", "STATE DIR+"])


def schedulers_json(found: list[Listed]) -> Iterator[object]:
    for each in found:
        yield {
            "file": each.identity.path,
            "name": each.identity.name,
            "state_dir": each.folder,
            "state": each.state,
            "pid": each.view.pid if each.view else None,
            "jobs": each.view.jobs if each.view else None,
            "needing_attention": each.needing_attention,
        }
