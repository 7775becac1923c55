"""One job's page, for `status JOB`."""

from collections.abc import Iterator

from pycron_cli.model.state import JobState
from pycron_cli.model.text import one_line
from pycron_cli.render.history import history_table
from pycron_cli.render.status import run_phrase
from pycron_cli.render.terminal import Cell, short_path, styled, table
from pycron_cli.render.times import local_time, relative
from pycron_cli.reports.job_page import JobPage, Setting
from pycron_cli.schedule.english import describe


def page_lines(page: JobPage, state: JobState, now: float) -> Iterator[str]:
    job = page.job
    coming = (
        f"{local_time(job.zone, at)} {job.zone.local(at):%Z} ({relative(at, now)})"
        for at in page.coming
    )
    facts = {
        "About": [one_line(job.description)],
        "Source": [short_path(page.file) + (f":{page.line}" if page.line else "")],
        "Runs": [describe(job.timetable) if job.timetable else job.when],
        "Follows": [", ".join(job.upstreams)],
        "Followers": [", ".join(page.followers)],
        "Now": [f"run {run.id}: {run_phrase(run, now)}" for run in state.runs],
        "Next": list(coming),
    }
    yield ""
    for name, lines in facts.items():
        for index, line in enumerate(filter(None, lines)):
            yield styled((f"{'' if index else name:11}", "bold"), line)
    yield ""
    yield from table(["SETTING", "VALUE", "FROM"], map(_row, page.settings), ["VALUE+", "FROM"])
    if page.recent:
        yield ""
        yield from history_table(page.recent, now, with_job=False)


def _row(setting: Setting) -> list[Cell]:
    table_name = f"[{setting.origin}], " * (setting.origin in ("defaults", "settings"))
    origin = f"{table_name}line {setting.line}" if setting.line else setting.origin
    return [setting.key, (setting.value, "" if setting.line else "dim"), (origin, "dim")]


def page_json(page: JobPage) -> dict[str, object]:
    return {
        "source": {"file": page.file, "line": page.line},
        "settings": [setting._asdict() for setting in page.settings],
        "recent": page.recent,
        "coming": list(map(page.job.slot_text, page.coming)),
        "upstreams": page.job.upstreams,
        "followers": page.followers,
    }
