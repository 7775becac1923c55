"""How quickly a follower starts, and how a workflow's cost grows with its size."""

import json
import random
from itertools import pairwise

from benchmarks.contenders import peer_program
from benchmarks.tools import (
    PYCRON,
    STAMP,
    cpu_seconds,
    medians,
    percentile,
    report,
    running,
    stamps,
    timed,
    until,
    workspace,
)


def pycron(folder, upstreams, trigger='schedule = "*/2 * * * * *"'):
    """Job n follows the jobs in upstreams[n]."""
    entries = (
        f"[jobs.j{n}]\ncommand = {json.dumps(STAMP)}\n"
        + (f"after_success = {[f'j{each}' for each in its]}\n" if its else f"{trigger}\n")
        for n, its in enumerate(upstreams)
    )
    (folder / "jobs.toml").write_text("".join(entries))
    return [PYCRON, "run"]


def cronstable(folder, upstreams):
    tasks = (
        f"      - id: j{n}\n        command: {json.dumps(STAMP)}\n"
        + "        dependsOn:\n" * bool(its)
        + "".join(f"          - j{each}\n" for each in its)
        for n, its in enumerate(upstreams)
    )
    head = 'state:\n  path: ./state\ndags:\n  - name: d\n    schedule: "*/2 * * * * * *"\n'
    (folder / "jobs.yaml").write_text(f"{head}    tasks:\n{''.join(tasks)}")
    return [peer_program("cronstable"), "-c", "jobs.yaml"]


def floor(_folder, upstreams):
    """A shell that starts the steps one after another, and records nothing."""
    return ["sh", "-c", f"sh -c '{STAMP}';" * len(upstreams)]


def in_a_row(size):
    return [[n - 1] if n else [] for n in range(size)]


def at_random(size):
    rng = random.Random(size)
    return [rng.sample(range(n), min(n, 3)) for n in range(size)]


def all_into_one(size):
    return [[], *([0] for _ in range(size - 2)), list(range(1, size - 1))]


def chain(steps=50):
    """The contenders take turns, as the machine has slow spells."""
    contenders = (pycron, cronstable, floor)
    gaps = {contender.__name__: [] for contender in contenders}
    for contender in contenders * 8:
        with workspace() as folder, running(contender(folder, in_a_row(steps)), folder):
            until(lambda folder=folder: len(stamps(folder)) >= steps)
            between = [(b - a) * 1000 for a, b in pairwise(stamps(folder)[:steps])]
        gaps[contender.__name__] += between
    report(f"From one step's stamp to the next, in {steps} steps, p50", medians(gaps), "ms", 2)
    own_life = percentile(gaps.pop("floor"), 0.5)
    delays = {name: gap - own_life for name, gap in medians(gaps).items()}
    report("The same without the step's own life, so from exit to start", delays, "ms", 2)


def graph():
    for shape in (in_a_row, at_random, all_into_one):
        costs = {f"{size} jobs": _cost_per_job(shape(size)) for size in (100, 1000)}
        report(f"Scheduler's CPU per job of one slot, {shape.__name__}", costs, "ms", 2)


def _cost_per_job(upstreams):
    with workspace() as folder, running(pycron(folder, upstreams, ""), folder) as process:
        until(lambda: any((folder / "state").glob("*.sock")))
        timed([PYCRON, "status"], folder)
        before = cpu_seconds(process.pid)
        timed([PYCRON, "trigger", "j0"], folder)
        until(lambda: len(stamps(folder)) >= len(upstreams))
        return (cpu_seconds(process.pid) - before) * 1000 / len(upstreams)
