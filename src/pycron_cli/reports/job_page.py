"""All about one job: its settings and where each came from, its results and its neighbours."""

import shlex
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

from pycron_cli.jobfile import keys
from pycron_cli.jobfile.document import Document, fold
from pycron_cli.jobfile.load import Reading
from pycron_cli.model.job import Job
from pycron_cli.model.records import Finish, Skip
from pycron_cli.model.state import JobState
from pycron_cli.model.text import spelt_setting
from pycron_cli.reports.history import Query, past_runs
from pycron_cli.reports.upcoming import upcoming
from pycron_cli.reports.workflow import Graph
from pycron_cli.store.history import History

_RECENT, _COMING = 5, 3
_HIDDEN = "(hidden)"
# Those that decide what happens to every run are shown even where nobody has set them.
_ALWAYS_SHOWN = (
    "timezone",
    "cwd",
    "timeout",
    "retries",
    "overlap",
    "catch_up",
    "max_late",
    "notify",
)


class Setting(NamedTuple):
    """One key's effective value, as text that holds no secret."""

    key: str
    value: str
    origin: Literal["job", "defaults", "settings", "built in"]
    file: str | None = None
    line: int | None = None


class JobPage(NamedTuple):
    """What `status JOB` adds to the job's row."""

    job: Job
    file: str
    line: int | None
    settings: list[Setting]
    recent: list[Finish | Skip]
    coming: list[float]
    followers: list[str]


def job_page(
    reading: Reading, graph: Graph, job: Job, state: JobState, history: History, now: float
) -> JobPage:
    home = reading.homes[job.name]
    coming = [when for when, *_ in islice(upcoming([job], {job.name: state}, now), _COMING)]
    recent = list(past_runs(history, Query(frozenset([job.name])), _RECENT))
    line, settings = home.line_of(("jobs", job.name)), list(_settings(reading, job))
    return JobPage(
        job, home.path, line, settings, recent, coming, graph.followers.get(job.name, [])
    )


def _settings(reading: Reading, job: Job) -> Iterator[Setting]:
    main, home = reading.documents[0], reading.homes[job.name]
    places: list[tuple[Any, Document, tuple[str, ...]]] = [
        ("job", home, ("jobs", job.name)),
        ("defaults", home, ("defaults",)),
        ("defaults", main, ("defaults",)),
        ("settings", main, ("settings",)),
    ]
    tables = [_table_at(document, path) for _, document, path in places]
    for key in keys.JOB:
        found: dict[str, Setting] = {}
        for (origin, document, path), table in zip(places, tables, strict=True):
            for name, value in _shown(key, table[key]) if key in table else ():
                line = document.line_of((*path, *name.split(".", 1)))
                found.setdefault(name, Setting(name, value, origin, document.path, line))
        if not found and key in _ALWAYS_SHOWN:
            value = job.zone.name if key == "timezone" else spelt_setting(key, getattr(job, key))
            found[key] = Setting(key, value or "none", "built in")
        yield from found.values()


def _table_at(document: Document, path: tuple[str, ...]) -> dict[str, Any]:
    table = document.tables.get(path[0], {})
    if len(path) > 1:
        table = next(value for name, value in table.items() if name.strip() == path[1])
    return {fold(key): value for key, value in table.items()}


def _shown(key: str, value: Any) -> list[tuple[str, str]]:
    if isinstance(value, dict):  # these merge, name by name
        return [
            (f"{key}.{name}", _HIDDEN if key == "env" else str(it)) for name, it in value.items()
        ]
    if key in ("stdin", "ping") and value:
        return [(key, _HIDDEN)]
    if isinstance(value, list):
        is_argv = key in ("command", "only_if", "wait_for")
        words = [str(each) for each in value]
        return [(key, shlex.join(words) if is_argv else ", ".join(words) or "none")]
    return [(key, str(value).lower() if isinstance(value, bool) else str(value))]
