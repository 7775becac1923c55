"""A workflow for a terminal, for Mermaid and Graphviz, and as JSON."""

from collections import Counter
from collections.abc import Iterator

from pycron_cli.model.job import Job
from pycron_cli.model.triggers import After
from pycron_cli.render.terminal import Cell, styled, table
from pycron_cli.render.times import zoned_time
from pycron_cli.reports.workflow import Step, StepState

_MOST_LANES = 12
# A mark, words, a terminal's colour and a drawing's.
_LOOKS: dict[StepState, tuple[str, str, str, str]] = {
    "success": ("✓", "succeeded", "green", "#c8e6c9"),
    "failed": ("✗", "failed", "red", "#ffcdd2"),
    "running": ("▶", "running", "blue", "#bbdefb"),
    "waiting": ("…", "waiting", "yellow", "#fff9c4"),
    "upcoming": ("·", "to come", "dim", "#ffffff"),
    "not_run": ("↷", "did not run", "yellow", "#eeeeee"),
    "none": ("·", "no slot yet", "dim", "#ffffff"),
}


def terminal(steps: list[Step]) -> Iterator[str]:
    def row(step: Step) -> list[Cell]:
        mark, words, tone, _ = _LOOKS[step.state]
        slot = zoned_time(step.job.zone, step.slot) if step.slot else ""
        return [(step.job.name, "cyan"), (f"{mark} {words}", tone), slot, (step.job.when, "dim")]

    lanes = _lanes([step.job for step in steps])
    width = max(map(len, lanes), default=0)
    lines = table(["JOB", "STATE", "SLOT", "RUNS"], map(row, steps), ["RUNS?", "JOB"], width + 1)
    for drawing, line in zip(["", *lanes], lines, strict=False):
        yield styled((drawing.ljust(width + 1), "dim")) + line


def _lanes(jobs: list[Job]) -> list[str]:
    """A line runs down from each job to its last follower. Too wide a graph gets none."""
    remaining = Counter(name for job in jobs for name in job.upstreams)
    lanes: list[str | None] = []
    rows = []
    for job in jobs:
        remaining.subtract(job.upstreams)
        parents = [index for index, name in enumerate(lanes) if name in job.upstreams]
        ending = [index for index in parents if not remaining[lanes[index] or ""]]
        own = ending[0] if ending else [*lanes, None].index(None)
        lanes += [None] * (own == len(lanes))
        if len(lanes) > _MOST_LANES:
            return [""] * len(jobs)
        first, last = min(own, *parents, own), max(own, *parents, own)
        cells = []
        for index, name in enumerate(lanes):
            cell = "│" if name else "─" if first < index < last else " "
            if index in parents:
                left, middle, right = "╰┴╯" if index in ending else "├┼┤"
                cell = left if index == first else right if index == last else middle
            cells.append(("●" if index == own else cell) + ("─" if first <= index < last else " "))
        rows.append("".join(cells).rstrip())
        lanes = [None if index in ending else name for index, name in enumerate(lanes)]
        lanes[own] = job.name if remaining[job.name] else None
    return rows


def mermaid(steps: list[Step]) -> Iterator[str]:
    """A job's name is only letters, digits, `_` and `-`, but `end` and `--` are Mermaid's own."""
    ids = {step.job.name: f"job{index}" for index, step in enumerate(steps)}
    yield "flowchart LR"
    for step in steps:
        yield f'    {ids[step.job.name]}["{_label(step)}"]:::{step.state}'
    for upstream, follower, label in _edges(steps):
        yield f"    {ids[upstream]} {f'-. {label} .->' if label else '-->'} {ids[follower]}"
    for state in sorted({step.state for step in steps}):
        yield f"    classDef {state} fill:{_LOOKS[state][3]},color:#000"


def dot(steps: list[Step]) -> Iterator[str]:
    yield from (
        "digraph pycron {",
        "    rankdir=LR",
        '    node [shape=box, style="rounded,filled"]',
    )
    for step in steps:
        yield f'    "{step.job.name}" [label="{_label(step)}", fillcolor="{_LOOKS[step.state][3]}"]'
    for upstream, follower, label in _edges(steps):
        yield f'    "{upstream}" -> "{follower}"' + f' [label="{label}", style=dashed]' * bool(
            label
        )
    yield "}"


FORMATS = {"text": terminal, "mermaid": mermaid, "dot": dot}


def as_json(steps: list[Step]) -> Iterator[object]:
    for job, slot, state in steps:
        after = job.trigger if isinstance(job.trigger, After) else None
        yield {
            "job": job.name,
            "schedule": job.when,
            "kind": after and after.kind,
            "upstreams": job.upstreams,
            "leader": after and after.leader,
            "slot": slot and job.slot_text(slot),
            "state": state,
        }


def _label(step: Step) -> str:
    return f"{step.job.name}: {_LOOKS[step.state][1]}"


def _edges(steps: list[Step]) -> Iterator[tuple[str, str, str]]:
    for job, _, _ in steps:
        if isinstance(job.trigger, After):
            label = job.trigger.kind.removeprefix("after_").replace("success", "")
            yield from ((upstream, job.name, label) for upstream in job.upstreams)
