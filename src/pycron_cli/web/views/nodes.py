"""The nodes of a cluster, with what each is running and has lately run."""

from pycron_cli.model.records import Finish
from pycron_cli.reports.history import Query, past_runs
from pycron_cli.web.views.rows import record_row
from pycron_cli.web.visit import Visit

_LOOKED_AT, _RESULTS = 300, 16


def view(visit: Visit) -> object:
    scheduler = visit.overview.scheduler
    if not (scheduler and scheduler.cluster):
        return {"cluster": None, "nodes": []}
    members = {node.name: node for node in scheduler.cluster.nodes}
    results = past_runs(visit.history, Query(), _LOOKED_AT)
    finishes = [each for each in results if isinstance(each, Finish)]
    running = [(v.name, run) for v in visit.overview.jobs for run in v.state.runs_in("running")]
    ours, unreached = members.get(scheduler.node), visit.history.unreached

    def row(name: str) -> object:
        node = members.get(name)
        return {
            "name": name,
            "is_this": name == scheduler.node,
            "state": "silent" if name in unreached else "member" if node else "left",
            "same_jobfile": node and ours and node.digest == ours.digest,
            "skew": node and node.skew,
            "running": [{"job": job, "run": run.id} for job, run in running if run.node == name],
            "recent": [record_row(each) for each in finishes if each.node == name][-_RESULTS:],
        }

    names = {scheduler.node, *members, *unreached, *(each.node for each in finishes)}
    return {"cluster": scheduler.cluster.name, "nodes": list(map(row, sorted(names)))}
