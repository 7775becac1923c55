"""`/api/`: what the commands print with `--json`, with an array in place of their lines."""

import math
from functools import cache
from itertools import islice, takewhile

from starlette.exceptions import HTTPException

from pycron_cli.jobfile.values import integer
from pycron_cli.model.records import Finish, Start
from pycron_cli.model.state import JobState
from pycron_cli.render import graph, status
from pycron_cli.render.history import stats_json
from pycron_cli.render.job_page import page_json
from pycron_cli.render.upcoming import upcoming_json
from pycron_cli.render.why import explanation_json
from pycron_cli.reports.history import Query, attempts_of, past_runs
from pycron_cli.reports.job_page import JobPage, job_page
from pycron_cli.reports.statistics import statistics
from pycron_cli.reports.upcoming import upcoming
from pycron_cli.reports.why import Explanation, Subject, explain
from pycron_cli.reports.workflow import Graph, steps
from pycron_cli.web.selection import chosen
from pycron_cli.web.visit import Visit

_MOST_ROWS = 10_000


def scheduler_and_jobs(visit: Visit) -> list[dict[str, object]]:
    return list(status.as_json(visit.overview._replace(jobs=list(chosen(visit)))))


def jobs(visit: Visit) -> object:
    return scheduler_and_jobs(visit)[1:]


def job(visit: Visit) -> object:
    name = visit.job_name()
    if name not in visit.views:
        raise HTTPException(404, f"{name} is no longer among the jobs; only its history is left")
    _, row = status.as_json(visit.overview._replace(jobs=[visit.views[name]]))
    page = page_of_job(visit, name)
    return row | page_json(page) if page else row


def page_of_job(visit: Visit, name: str) -> JobPage | None:
    if name not in visit.jobs:
        return None
    state = visit.views[name].state if name in visit.views else JobState()
    reading, linked = visit.location.reading, Graph(visit.jobs.values())
    return job_page(reading, linked, visit.jobs[name], state, visit.history, visit.now)


def history(visit: Visit) -> object:
    query = _query(visit)
    most = visit.value("n", integer(0, _MOST_ROWS), _MOST_ROWS if visit.text("since") else 20)
    return list(past_runs(visit.history, query, most))


def stats(visit: Visit) -> object:
    return [stats_json(*pair) for pair in statistics(visit.history, _query(visit)).items()]


def _query(visit: Visit) -> Query:
    return Query(
        frozenset([visit.job_name()]) if visit.text("job") else None,
        visit.instant("since") or -math.inf,
        visit.instant("until") or math.inf,
        visit.flag("failed"),
    )


def coming(visit: Visit) -> object:
    name = visit.job_name() if visit.text("job") else None
    wanted = [each for each in visit.location.jobs.values() if name in (None, each.name)]
    start = visit.instant("from", way="ahead") or visit.now
    end = visit.instant("until", way="ahead") or math.inf
    slots = takewhile(lambda each: each[0] <= end, upcoming(wanted, visit.overview.states, start))
    most = visit.value("n", integer(0, _MOST_ROWS), _MOST_ROWS if end < math.inf else 10)
    return list(upcoming_json(islice(slots, most), None))


def why(visit: Visit) -> object:
    return explanation_json(explanations(visit)) | {"unreached": visit.history.unreached}


def explanations(visit: Visit) -> list[tuple[Subject, Explanation]]:
    name, subject_named = visit.job_name(), cache(visit.backend.subject)
    asked = visit.instant("time", subject_named(name).zone)
    return explain(visit.history, subject_named, name, asked, visit.now)


def workflows(visit: Visit) -> object:
    linked = Graph(visit.location.jobs.values())
    names = [visit.job_name()] if visit.text("job") else None
    members = linked.in_order(names and [name for name in names if name in linked.jobs])
    return list(graph.as_json(steps(members, visit.overview.states)))


def attempts(visit: Visit) -> list[Start | Finish]:
    """Only a run that the history has can lead to a file."""
    name, run = visit.job_name(), visit.text("run")
    if found := run and attempts_of(visit.history, name, run):
        return found
    silent = ", ".join(visit.history.unreached)
    hint = f"{silent} did not answer, and may have it" if silent else "its page lists its runs"
    raise HTTPException(404, f"{name} has no run {run} in the history; {hint}")
