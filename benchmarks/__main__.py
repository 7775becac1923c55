"""`python -m benchmarks` runs them all, in about 45 minutes. Name some to run only those."""

import os
import platform
import sys

from benchmarks import cluster, commands, endurance, race, web, workflows

BENCHMARKS = {
    function.__name__: function
    for function in (
        *(race.lone, race.minutely, race.burst, race.load, race.drain, race.idle),
        *(commands.startup, commands.scale, commands.history, commands.simulate, commands.limits),
        *(workflows.chain, workflows.graph, web.web),
        *(endurance.interference, endurance.soak),
        *(cluster.claim, cluster.claim_burst, cluster.failover),
    )
}

if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
print(
    f"Python {platform.python_version()} on {platform.system()}, {os.cpu_count()} cores", flush=True
)
for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
