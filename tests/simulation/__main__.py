"""`python -m tests.simulation 10000` runs that many seeds of each world, on every core."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.simulation import one_machine, rare, three_nodes, workflows
from tests.simulation.checker import check

WORLDS = {
    "one_machine": one_machine.World,
    "three_nodes": three_nodes.World,
    "workflows": workflows.OneMachine,
    "clustered_workflows": workflows.ThreeNodes,
    "late_claims": rare.LateClaims,
    "erased_claim": rare.ErasedClaim,
}


def run(world, seed):
    history = WORLDS[world](seed).live()
    if faults := check(history):
        print(world, seed, faults[:3], flush=True)
    slots = sum(owed.total() for owed in history.owed.values())
    return Counter(
        seeds=1,
        failed=len(faults[:1]),
        slots=slots,
        runs=len(history.executions),
    )


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        for world in sys.argv[2:] or WORLDS:
            results = pool.map(partial(run, world), range(int(sys.argv[1])), chunksize=20)
            print(world, dict(sum(results, Counter())), flush=True)
