"""The workflows, and one of them at a chosen slot."""

from collections import Counter

from starlette.exceptions import HTTPException

from pycron_cli.model.job import Job
from pycron_cli.model.triggers import After
from pycron_cli.reports.groups import connected
from pycron_cli.reports.workflow import Graph, Step, steps
from pycron_cli.reports.workflow_slot import neighbours, with_results
from pycron_cli.web.views.rows import Row, job_row, record_row
from pycron_cli.web.visit import Visit

_ROWS, _NAMED, _MOST_STEPS = 50, 6, 500


def listing(visit: Visit) -> object:
    workflows = connected(Graph(visit.location.jobs.values()).in_order(), lambda job: job.upstreams)
    shown, paging = visit.page_of(workflows, _ROWS)
    return {"workflows": [_summary(visit, members) for members in shown], "paging": paging}


def _summary(visit: Visit, members: list[Job]) -> Row:
    current = [visit.views[job.name] for job in members if job.name in visit.views]
    found = steps(members, {each.name: each.state for each in current})
    first = visit.views.get(members[0].name)
    return {
        "names": [job.name for job in members[:_NAMED]],
        "steps": len(members),
        "first": first and job_row(visit, first),
        "slot": _latest_slot(found),
        "states": Counter(step.state for step in found),
    }


def _latest_slot(found: list[Step]) -> float | None:
    return max((step.slot for step in found if step.slot), default=None)


def view(visit: Visit) -> object:
    name, graph = visit.job_name(), Graph(visit.location.jobs.values())
    if name not in graph.jobs:
        raise HTTPException(404, f"the jobfile no longer has {name}")
    members = graph.in_order([name])
    if len(members) > _MOST_STEPS:
        raise HTTPException(400, f"it has over {_MOST_STEPS} steps; `pycron graph` draws it")
    found = steps(members, visit.overview.states, visit.instant("slot"))
    slot = _latest_slot(found)
    earlier, later = neighbours(visit.history, members, slot or visit.now)
    rows = [
        {
            "job": step.job.name,
            "when": step.job.when,
            "kind": step.job.trigger.kind if isinstance(step.job.trigger, After) else None,
            "upstreams": step.job.upstreams,
            "slot": step.slot,
            "state": step.state,
            "result": result and record_row(result),
        }
        for step, result in with_results(visit.history, found)
    ]
    return {"slot": slot, "earlier": earlier, "later": later, "steps": rows}
