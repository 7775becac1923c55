"""One run and its attempts."""

from pycron_cli.model.phrases import TRIGGERS
from pycron_cli.model.records import Finish, Start
from pycron_cli.reports.history import attempts_of
from pycron_cli.web import api
from pycron_cli.web.views.rows import Row, record_row, unfinished_runs
from pycron_cli.web.visit import Visit

_MEASURES = ("delay", "exit_code", "signal", "cpu", "output_bytes", "truncated")


def view(visit: Visit) -> object:
    name, run = visit.job_name(), visit.text("run")
    runs = unfinished_runs(visit, visit.views[name]) if name in visit.views else []
    unfinished = next((each for each in runs if each["run"] == run), None)
    # A run that waits has no record yet.
    attempts = attempts_of(visit.history, name, run) if unfinished else api.attempts(visit)
    return {
        "job": name,
        "run": run,
        "unfinished": unfinished,
        "attempts": list(map(_attempt_row, attempts)),
    }


def _attempt_row(attempt: Start | Finish) -> Row:
    row = record_row(attempt) | {"trigger": TRIGGERS.get(attempt.trigger, "on schedule")}
    if isinstance(attempt, Finish):
        row |= {key: getattr(attempt, key) for key in _MEASURES}
        row["peak_memory"] = attempt.peak_memory or None
    return row
