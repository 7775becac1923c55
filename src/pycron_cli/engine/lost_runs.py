"""Runs of a shared job whose node has left the cluster, or has come back without them."""

import math

from pycron_cli.engine.runs import Runs
from pycron_cli.model.exits import Exit
from pycron_cli.model.state import Run

BY_REQUEST = "cancelled by request"

_MOST_REMEMBERED = 8


def settle_lost_runs(runs: Runs, now: float) -> None:
    context, state = runs.context, runs.state
    for run in state.runs:
        if run.node and run.node not in context.live_nodes:
            context.left_at.setdefault(run.node, now)
            why = f"node {run.node} left the cluster"
            if run.phase != "running":
                runs.cancel(run, why, now)
            elif given_up_at(runs, run) <= now:
                state.lost = (*state.lost, run.key)[-_MOST_REMEMBERED:]
                runs.give_up(run, Exit(detail=why), now)
        elif (
            run.phase == "running"
            and run.node == context.node
            and run.key not in context.own_attempts
        ):
            runs.give_up(run, Exit(detail="this node lost track of the run"), now)


def given_up_at(runs: Runs, run: Run) -> float:
    """Until then the run keeps its place, as its node may be alive and only cut off."""
    job, left_at = runs.job, runs.context.left_at.get(run.node or "")
    if left_at is None:
        return math.inf
    if run.ending == BY_REQUEST:
        return left_at
    timed_out = (
        math.inf if job.timeout is None else (run.started or 0) + job.timeout + job.kill_after
    )
    return min(left_at + runs.context.lost_after, timed_out)
