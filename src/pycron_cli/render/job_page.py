"""One job's page, for `status JOB`."""

import os
from collections.abc import Iterator

from pycron_cli.model.state import JobState
from pycron_cli.model.text import one_line
from pycron_cli.render.history import history_table
from pycron_cli.render.status import run_phrase
from pycron_cli.render.terminal import Cell, short_path, styled, table
from pycron_cli.render.times import relative, zoned_time
from pycron_cli.reports.job_page import JobPage, Setting
from pycron_cli.schedule.english import describe


def page_lines(page: JobPage, state: JobState, now: float) -> Iterator[str]:
    job = page.job
    coming = (f"{zoned_time(job.zone, at)} ({relative(at, now)})" for at in page.coming)
    facts = {
        "About": [one_line(job.description)],
        "Source": [short_path(page.file) + (f":{page.line}" if page.line else "")],
        "Runs": [describe(job.timetable) if job.timetable else job.when],
        "Followers": [", ".join(page.followers)],
        "Now": [f"run {run.id}: {run_phrase(run, now)}" for run in state.runs],
        "Next": list(coming),
    }
    yield ""
    for name, lines in facts.items():
        for index, line in enumerate(filter(None, lines)):
            yield styled((f"{'' if index else name:11}", "bold"), line)
    yield ""
    rows = (row for setting in page.settings for row in _rows(setting, page.file))
    yield from table(["SETTING", "VALUE", "FROM"], rows, ["VALUE+", "FROM"])
    if page.recent:
        yield ""
        yield from history_table(page.recent, now, with_job=False)


def _rows(setting: Setting, home: str) -> Iterator[list[Cell]]:
    """One for each line of the value, as a script's lines mean something else when joined."""
    table_name = f"[{setting.origin}], " * (setting.origin in ("defaults", "settings"))
    place = "line " if setting.file in (None, home) else f"{os.path.basename(setting.file or '')}:"
    origin = f"{table_name}{place}{setting.line}" if setting.line else setting.origin
    first, *more = setting.value.strip().split("\n")
    yield [setting.key, (first, "" if setting.line else "dim"), (origin, "dim")]
    for line in more:
        yield ["", line, ""]


def page_json(page: JobPage) -> dict[str, object]:
    return {
        "source": {"file": page.file, "line": page.line},
        "settings": [setting._asdict() for setting in page.settings],
        "recent": page.recent,
        "coming": list(map(page.job.slot_text, page.coming)),
        "upstreams": page.job.upstreams,
        "followers": page.followers,
    }
