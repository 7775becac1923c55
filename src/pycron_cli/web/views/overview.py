"""What needs attention, and then a page of jobs with their recent results."""

from collections import Counter

from pycron_cli.model.control import JobView
from pycron_cli.model.phrases import backlog_phrase
from pycron_cli.model.text import one_line
from pycron_cli.reports.history import recent_results
from pycron_cli.web.selection import chosen, states_of, tags_in_use
from pycron_cli.web.views.rows import job_row, record_row
from pycron_cli.web.visit import Visit

_ROWS, _RESULTS, _MOST_TROUBLED = 50, 16, 8
_GRAVEST_FIRST = ("failing", "overdue", "stuck", "flapping", "missed", "slow")


def view(visit: Visit) -> object:
    everything = visit.overview.jobs
    shown, paging = visit.page_of(chosen(visit), _ROWS)
    recent = recent_results(visit.history, [each.name for each in shown], _RESULTS)
    troubled = sorted((each for each in everything if each.concerns), key=_gravity)
    return {
        "total": len(everything),
        "counts": Counter(state for each in everything for state in states_of(each, visit.now)),
        "troubled": [job_row(visit, each) for each in troubled[:_MOST_TROUBLED]],
        "undelivered": [
            one_line(backlog_phrase(each, visit.now)) for each in visit.overview.undelivered
        ],
        "tags": tags_in_use(visit),
        "paging": paging,
        "jobs": [
            job_row(visit, each) | {"recent": list(map(record_row, recent[each.name]))}
            for each in shown
        ],
    }


def _gravity(job: JobView) -> int:
    return min(map(_GRAVEST_FIRST.index, job.concerns))
