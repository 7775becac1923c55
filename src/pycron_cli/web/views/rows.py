"""A job, a run and a record, as several pages show them."""

from pycron_cli.model.control import JobView
from pycron_cli.model.phrases import concern_phrase, hold_phrase, phrase
from pycron_cli.model.records import Finish, Notice, Record, Skip, instant_of
from pycron_cli.model.text import one_line
from pycron_cli.render.status import run_phrase
from pycron_cli.reports.lanes import kind_of
from pycron_cli.reports.overview import activity
from pycron_cli.schedule.english import describe
from pycron_cli.web.visit import Visit

Row = dict[str, object]


def job_row(visit: Visit, view: JobView) -> Row:
    job, state = visit.jobs.get(view.name), view.state
    # The file on disk may be ahead of the scheduler, whose word counts.
    timetable = job.timetable if job and job.when == view.when else None
    holds = {"paused": state.pause, "muted": state.mute}
    return {
        "name": view.name,
        "description": one_line(view.description),
        "tags": view.tags,
        "when": view.when,
        "english": describe(timetable) if timetable else view.when,
        "zone": timetable and timetable.zone.name,
        "activity": activity(view),
        "next": view.next,
        "last_run": state.last and state.last.run,
        "concerns": {each: concern_phrase(each, state, visit.spelt) for each in view.concerns},
        "holds": {
            verb: one_line(hold_phrase(verb, hold, visit.spelt))
            for verb, hold in holds.items()
            if hold and hold.is_on(visit.now)
        },
    }


def unfinished_runs(visit: Visit, view: JobView) -> list[Row]:
    runs: list[Row] = [
        {"run": run.id, "phase": run.phase, "words": run_phrase(run, visit.now), "node": run.node}
        for run in view.state.runs
    ]
    return runs + [
        {"run": each.id, "phase": "waiting", "words": f"waiting for {each.awaits or 'its turn'}"}
        for each in view.state.pending
    ]


def record_row(record: Record) -> Row:
    row: Row = {"kind": kind_of(record), "words": one_line(phrase(record))}
    row["written"] = instant_of(record.ts)
    if isinstance(record, Notice):
        return row
    row |= {"job": record.job, "slot": instant_of(record.scheduled)}
    if isinstance(record, Skip):
        return row | {"at": row["slot"]}
    row |= {"run": record.run, "attempt": record.attempt, "node": record.node}
    if isinstance(record, Finish):
        started = instant_of(record.started or record.scheduled)
        return row | {"at": started, "duration": record.duration}
    return row | {"at": row["written"]}
