"""How quickly a follower starts, and how a workflow's cost grows with its size."""

import json
import random
from functools import partial
from statistics import median

from benchmarks import contenders
from benchmarks.frame import above, report, sized, take_turns
from benchmarks.tools import PYCRON, compiled, running, sleep_until, stamps, until, workspace


def pycron(folder, upstreams, command, trigger='every = "1s"'):
    """Job n follows the jobs in upstreams[n]."""
    entries = (
        f"[jobs.j{n}]\ncommand = {json.dumps(command)}\n"
        + (f"after_success = {[f'j{each}' for each in its]}\n" if its else f"{trigger}\n")
        for n, its in enumerate(upstreams)
    )
    (folder / "jobs.toml").write_text("".join(entries))
    return [PYCRON, "run"]


def cronstable(folder, upstreams, command):
    tasks = (
        f"      - id: j{n}\n        command: {json.dumps(command)}\n"
        + "        dependsOn:\n" * bool(its)
        + "".join(f"          - j{each}\n" for each in its)
        for n, its in enumerate(upstreams)
    )
    head = 'state:\n  path: ./state\ndags:\n  - name: d\n    schedule: "* * * * * * *"\n'
    (folder / "jobs.yaml").write_text(f"{head}    tasks:\n{''.join(tasks)}")
    return [contenders.peer_program("cronstable"), "-c", "jobs.yaml"]


def floor(folder, upstreams, command):
    return [*contenders.floor(folder, [("*", command)] * len(upstreams)), "--chain"]


def in_a_row(size):
    return [[n - 1] if n else [] for n in range(size)]


def at_random(size):
    rng = random.Random(size)
    return [rng.sample(range(n), min(n, 3)) for n in range(size)]


def all_into_one(size):
    return [[], *([0] for _ in range(size - 2)), list(range(1, size - 1))]


def chain():
    """From the last act of a step to the first act of the next. A chain ends within its second."""
    steps, slots = sized((50, 2), (3, 1))

    def measure(command, contender):
        with workspace() as folder, running(contender(folder, in_a_row(steps), command), folder):
            until(
                lambda: len(stamps(folder)) >= 2 * steps * slots, pause=lambda: sleep_until(0.9, 1)
            )
            times = stamps(folder)
        followers = (n for n in range(steps * slots) if n % steps)
        return median(times[2 * n] - times[2 * n - 1] for n in followers) * 1000

    with workspace() as folder:
        step = compiled("step", folder, "-static")
        for life in sized((0, 10), (0,)):
            rivals = {"pycron": pycron, "cronstable": cronstable, "floor": floor}
            gaps = take_turns(rivals, partial(measure, f"{step} {life} >> stamps"), 4)
            title = f"From a step's exit to its follower's start, with steps of {life} ms, p50"
            report(title, gaps, "ms", ["cronstable"])
            report("The same above the floor", above("floor", gaps), "ms", ["cronstable"])
