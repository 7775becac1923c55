"""One job: its settings, its durations, and a page of its history."""

import math
import os
from itertools import islice

from pycron_cli.jobfile.values import integer
from pycron_cli.model.records import Finish
from pycron_cli.model.text import printable
from pycron_cli.render.history import stats_json
from pycron_cli.reports.history import Query, past_runs
from pycron_cli.reports.statistics import statistics
from pycron_cli.web.api import page_of_job
from pycron_cli.web.views.rows import Row, job_row, record_row, unfinished_runs
from pycron_cli.web.visit import Visit

_ROWS, _PLOTTED = 20, 200


def view(visit: Visit) -> object:
    name = visit.job_name()
    query, current = Query(frozenset([name])), visit.views.get(name)
    page, stats = page_of_job(visit, name), statistics(visit.history, query).get(name)
    plotted = past_runs(visit.history, query, _PLOTTED)
    return {
        "name": name,
        "job": current and job_row(visit, current),
        "unfinished": unfinished_runs(visit, current) if current else [],
        "backfilling": bool(current and (current.state.backfill or current.state.backlog)),
        "stats": stats and stats_json(name, stats),
        "durations": [
            record_row(each)
            for each in plotted
            if isinstance(each, Finish) and each.duration is not None
        ],
        "history": _history(visit, query),
        "page": page
        and {
            "source": os.path.basename(page.file),
            "settings": [
                each._asdict() | {"value": printable(each.value)} for each in page.settings
            ],
            "coming": page.coming,
            "upstreams": page.job.upstreams,
            "followers": page.followers,
        },
    }


def _history(visit: Visit, query: Query) -> Row:
    """A page begins at a time, so new runs do not move it. `skip` tells apart those of one time."""
    until, skip = visit.instant("until"), visit.value("skip", integer(0, 1_000_000), 0)
    query = query._replace(until=until or math.inf, failed=visit.flag("failed"))
    found = list(islice(visit.history.results(query, newest_first=True), skip + _ROWS + 1))
    shown, older = found[skip : skip + _ROWS], None
    if len(found) > skip + _ROWS:
        first = found.pop()
        older = {"until": first.ts, "skip": sum(each.ts == first.ts for each in found)}
    return {"rows": list(map(record_row, shown)), "older": older}
