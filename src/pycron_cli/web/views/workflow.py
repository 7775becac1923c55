"""The workflows, and one of them at a chosen slot."""

from collections import Counter

from starlette.exceptions import HTTPException

from pycron_cli.model.triggers import After
from pycron_cli.reports.groups import connected
from pycron_cli.reports.workflow import Graph, steps
from pycron_cli.reports.workflow_slot import neighbours, with_results
from pycron_cli.web.views.rows import record_row
from pycron_cli.web.visit import Visit

_ROWS, _MOST_STEPS = 50, 500


def listing(visit: Visit) -> object:
    workflows = connected(Graph(visit.location.jobs.values()).in_order(), lambda job: job.upstreams)
    shown, paging = visit.page_of(workflows, _ROWS)
    states = visit.overview.states
    rows = [
        {
            "first": [job.name for job in members if not job.upstreams],
            "steps": len(members),
            "when": members[0].when,
            "states": Counter(step.state for step in steps(members, states)),
        }
        for members in shown
    ]
    return {"workflows": rows, "paging": paging}


def view(visit: Visit) -> object:
    name, graph = visit.job_name(), Graph(visit.location.jobs.values())
    if name not in graph.jobs:
        raise HTTPException(404, f"the jobfile no longer has {name}")
    members = graph.in_order([name])
    if len(members) > _MOST_STEPS:
        raise HTTPException(400, f"it has over {_MOST_STEPS} steps; `pycron graph` draws it")
    found = steps(members, visit.overview.states, visit.instant("slot"))
    slot = max((step.slot for step in found if step.slot), default=None)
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
