"""`python -m benchmarks` runs them all, in about 22 minutes, or those that are named.

With --tiny each runs once at a tiny size, which shows only that it still works.
"""

import compileall
import os
import platform
import signal
import sys
import time
import traceback

import pycron_cli
from benchmarks import cluster, commands, endurance, features, history, race, soak, web, workflows

BENCHMARKS = {
    function.__name__: function
    for function in (
        *(race.lone, race.burst, workflows.chain, race.load, race.output),
        *(history.history, cluster.claim_burst, endurance.slow_disk),
        *(race.idle, history.indexing, cluster.claim, cluster.failover, endurance.interference),
        *(commands.startup, commands.slots, commands.scale, commands.simulate, commands.limits),
        *(features.importing, features.workflow, features.backfill, features.outbox),
        *(features.masking, features.max_memory, cluster.cluster_history, web.web, soak.soak),
    )
}

names = [word for word in sys.argv[1:] if word != "--tiny"] or BENCHMARKS
if unknown := set(names) - BENCHMARKS.keys():
    sys.exit(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
print(f"Python {platform.python_version()} on {platform.system()}, {os.cpu_count()} cores")
print("Figures are medians over rounds, with the quartiles in brackets.")
signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workspaces are cleared
# As pip does for the peers. An editable install may be forbidden to keep its bytecode.
compileall.compile_dir(pycron_cli.__path__[0], quiet=1)
failed = []
for name in names:
    print(f"\n== {name}", flush=True)
    began = time.monotonic()
    try:
        BENCHMARKS[name]()
    except Exception:
        traceback.print_exc()
        failed.append(name)
    print(f"({name} took {time.monotonic() - began:.0f} s)", flush=True)
if failed:
    sys.exit(f"failed: {', '.join(failed)}")
