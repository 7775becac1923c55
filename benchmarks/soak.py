"""A node of a cluster that is kept busy with every feature at once."""

import subprocess
import time
from pathlib import Path

from benchmarks.cluster import node_environment, nodes
from benchmarks.frame import report, sized
from benchmarks.inputs import write_crontab
from benchmarks.receiver import receiver
from benchmarks.tools import (
    children,
    own_processes,
    pycron_ms,
    resident_megabytes,
    summed,
    until,
    workspace,
)

_SETTINGS = """
[settings]
max_disk = "20MB"
include = "imported.toml"
notify = "hook"
[defaults]
secrets.TOKEN = "token"
max_memory = "1GB"
[jobs.hourly]
every = "1h"
command = "true"
[jobs.talker]
every = "1s"
command = "echo news"
notify_on = "output"
"""
_COUNT = "echo $TOKEN; printf x >> count"
_COMMANDS = (
    "backfill hourly --from 2020-01-01 --until 2020-01-01 --all --wait",
    "history --stats", "why b0", "logs a0", "status", "graph",
)  # fmt: skip


def soak():
    pairs, stretches, rounds = sized((10, 3, 4), (1, 1, 1))
    jobs = "".join(
        f'[jobs.a{n}]\nevery = "100ms"\ncommand = "{_COUNT}; echo N=1 >> $PYCRON_OUTPUT"\n'
        f'[jobs.b{n}]\nafter_success = "a{n}"\ncommand = "{_COUNT}"\n'
        for n in range(pairs)
    )
    with workspace() as folder, receiver() as hook:
        (folder / "token").write_text("a secret of the soak")
        (count := folder / "count").touch()
        write_crontab(folder / "root", 10)
        pycron_ms(folder, "import --root root -o imported.toml")
        with nodes(folder, 1, _SETTINGS + hook.notifier + jobs) as (scheduler,):
            until(lambda: count.stat().st_size and hook.alerts)
            peaks = {}
            for _ in range(stretches):
                samples = [s for _ in range(rounds) for s in _use(folder, scheduler.pid)]
                assert scheduler.poll() is None
                stretch = f"to run {count.stat().st_size:,}, alert {hook.alerts:,}"
                peaks[stretch] = {name: max(s[name] for s in samples) for name in samples[0]}
    for name in samples[0]:
        figures = {stretch: [peak[name]] for stretch, peak in peaks.items()}
        report("Peak in a soak with every feature on", figures, name, list(peaks)[:1])


def _use(folder, pid):
    """Runs each command, and takes a sample after it."""
    samples = []
    for words in _COMMANDS:
        pycron_ms(folder, words, env=node_environment(folder, "a"))
        time.sleep(sized(0.9, 0))
        usage = subprocess.run(["du", "-sk", folder / "a/state"], capture_output=True).stdout
        samples.append(
            {
                "MB of memory": resident_megabytes(pid),
                "descriptors": summed(lambda p: len(list(Path(f"/proc/{p}/fd").iterdir())), pid),
                "children": sum(len(children(each)) for each in own_processes(pid)),
                "MB in the state folder": int(usage.split()[0]) * 1.024 / 1000,
            }
        )
    return samples
