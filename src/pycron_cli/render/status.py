"""The scheduler and its jobs, as `status` and `top` show them."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import asdict

from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.control import ClusterView, JobView, SchedulerView
from pycron_cli.model.phrases import (
    OUTCOME_MARKS,
    OUTCOME_TONES,
    backlog_phrase,
    concern_phrase,
    hold_phrase,
    waited_phrase,
)
from pycron_cli.model.state import Hold, Result, Run
from pycron_cli.model.text import plural, some_of
from pycron_cli.render.terminal import Cell, short_path, styled, table
from pycron_cli.render.times import brief_time, relative
from pycron_cli.reports.overview import Overview, activity
from pycron_cli.schedule.spans import rough_span

_MOST_NOTES = 20
_ACTIVITY_STYLES = {"running": "blue", "idle": "dim", "disabled": "dim"}


def heading(found: Overview, now: float) -> Iterator[str]:
    if view := found.scheduler:
        state = ("● stopping", "bold yellow") if view.stopping else ("● running", "bold green")
        facts = f"{plural(view.jobs, 'job')} from {short_path(view.source.path)}"
        yield styled(
            state,
            f"  {facts}  ",
            (f"pid {view.pid}, up {rough_span(round(now - view.since) or 1)}", "dim"),
        )
    else:
        state = ("● not answering", "bold red") if found.frozen else ("○ not running", "bold red")
        yield styled(state, f"  {short_path(found.file)}")
    yield styled((f"  state in {short_path(found.state_dir)}", "dim"))
    if view and view.cluster:
        yield from _nodes(view, view.cluster)
    if view and view.file_changed:
        yield styled(
            ("! the file on disk is not the one loaded; `pycron reload` loads it", "yellow")
        )
    for trouble in found.troubles:
        yield styled((f"! {trouble}", "red"))
    for backlog in found.undelivered:
        yield styled((f"! {backlog_phrase(backlog, now)}", "red"))


def job_notes(jobs: Iterable[JobView], now: float) -> Iterator[str]:
    """What the table has no room for: trouble beyond the last result, and who holds a job."""
    names_by_note: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for view in jobs:
        for note in _notes(view, now):
            names_by_note[note].append(view.name)
    for (words, tone), names in islice(names_by_note.items(), _MOST_NOTES):
        yield styled((some_of(names), "cyan"), ": ", (words, tone))
    if len(names_by_note) > _MOST_NOTES:
        yield styled(("There are more; `pycron status JOB` shows a job's own.", "dim"))


def _notes(view: JobView, now: float) -> Iterator[tuple[str, str]]:
    state = view.state

    def at(instant: float) -> str:
        return brief_time(machine_zone(), instant, now)

    for concern in view.concerns:
        if concern != "failing" or state.health.failures > 1:
            yield concern_phrase(concern, state, at), "red"
    for verb, hold in (("paused", state.pause), ("muted", state.mute)):
        if hold and hold.is_on(now):
            yield hold_phrase(verb, hold, at), "yellow"


def _nodes(view: SchedulerView, cluster: ClusterView) -> Iterator[str]:
    names = (
        f"{node.name} (this one)" if node.name == view.node else node.name for node in cluster.nodes
    )
    yield styled(f"  cluster {cluster.name}: {', '.join(names) or 'not joined'}")
    ours = next((node.digest for node in cluster.nodes if node.name == view.node), None)
    for node in cluster.nodes:
        if node.digest != ours:
            yield styled((f"! node {node.name} has a different jobfile", "yellow"))
        if abs(node.skew) >= 1:
            way = "ahead of" if node.skew > 0 else "behind"
            warning = f"! the clock of node {node.name} is {rough_span(node.skew)} {way} etcd's"
            yield styled((warning, "yellow"))


def run_phrase(run: Run, now: float) -> str:
    attempt = f", attempt {run.attempt}" if run.attempt > 1 else ""
    match run.phase:
        case "running":
            return f"running for {rough_span(max(now - (run.started or now), 0))}{attempt}"
        case "waiting":
            return f"waiting {waited_phrase(run.waited_for)}{attempt}"
        case _:
            return f"{run.phase}{attempt}, due {relative(run.due, now)}"


def job_table(found: Overview, with_descriptions: bool, now: float) -> Iterator[str]:
    clustered = bool(found.scheduler and found.scheduler.cluster)

    def row(view: JobView) -> list[Cell]:
        last, doing = view.state.last, activity(view)
        return [
            (view.name, "cyan"),
            view.when,
            (_activity_phrase(view, doing, now), _ACTIVITY_STYLES.get(doing, "yellow")),
            _result(last, now) if last else ("none yet", "dim"),
            last.node if last and clustered else "",
            relative(view.next, now) if view.next else ("-", "dim"),
            (view.description if with_descriptions else "", "dim"),
        ]

    headers = ["JOB", "SCHEDULE", "STATE", "LAST RESULT", "NODE", "NEXT", "DESCRIPTION"]
    return table(headers, map(row, found.jobs), ["DESCRIPTION?", "SCHEDULE", "JOB", "STATE+"])


def _activity_phrase(view: JobView, doing: str, now: float) -> str:
    state = view.state
    queued = len(state.backlog) + len(state.pending)
    behind = f" +{queued}" * bool(queued) + ", backfill" * bool(state.backfill)
    if doing == "running":
        runs = state.runs_in("running")
        lasted = rough_span(max(round(now - (runs[0].started or now)), 1))
        return (f"running {lasted}" if len(runs) == 1 else f"{len(runs)} running") + behind
    if doing == "paused" and state.pause and state.pause.until:
        return f"paused to {brief_time(machine_zone(), state.pause.until, now)}"
    if doing == "retrying":
        return f"retry {relative(state.runs_in('retrying')[0].due, now)}"
    if doing == "waiting" and not state.runs and state.pending and state.pending[0].awaits:
        return f"awaits {state.pending[0].awaits}" + behind * (queued > 1)
    waiting = state.runs_in("waiting") if doing == "waiting" else []
    cause = waiting[0].waited_for if waiting else None
    pool = (
        f" ({cause.replace(':', ' ')})"
        if cause and cause.startswith(("pool:", "only_if", "wait_for"))
        else ""
    )
    return doing + pool + behind


def _result(last: Result, now: float) -> Cell:
    failure = f"exit {last.exit_code}" if last.exit_code else "failed"
    words = {"success": "ok", "failed": failure}.get(last.outcome, last.outcome)
    mark, tone = OUTCOME_MARKS.get(last.outcome, "✗"), OUTCOME_TONES.get(last.outcome, "red")
    return f"{mark} {words}, {relative(min(last.ended, now - 0.001), now)}", tone


def as_json(found: Overview) -> Iterator[dict[str, object]]:
    view, iso = found.scheduler, machine_zone().iso
    scheduler: dict[str, object] = {
        "kind": "scheduler",
        "running": view is not None or found.frozen,
        "file": found.file,
        "state_dir": found.state_dir,
        "troubles": found.troubles,
        "undelivered": [
            asdict(each) | {"oldest": each.oldest and iso(each.oldest)}
            for each in found.undelivered
        ],
    }
    if view:
        keys = ("pid", "version", "node", "daemon", "stopping", "file_changed", "cluster")
        scheduler |= {key: getattr(view, key) for key in keys} | {"since": iso(view.since)}
    yield scheduler
    for job in found.jobs:
        state, last = job.state, job.state.last
        yield {
            "kind": "job",
            "job": job.name,
            "schedule": job.when,
            "description": job.description,
            "state": activity(job),
            "paused": state.pause is not None,
            "pause": _hold_json(state.pause),
            "mute": _hold_json(state.mute),
            "concerns": job.concerns,
            "missed": state.missed.count if state.missed and "missed" in job.concerns else 0,
            "next": job.next and iso(job.next),
            "last": last and asdict(last) | {"ended": iso(last.ended)},
            "tags": job.tags,
            "backlog": len(state.backlog),
            "backfilling": state.backfill is not None,
            "pending": [
                {
                    "run": each.id,
                    "slot": iso(each.slot),
                    "trigger": each.trigger,
                    "awaits": each.awaits,
                }
                for each in state.pending
            ],
            "runs": [
                {
                    "run": run.id,
                    "state": run.phase,
                    "attempt": run.attempt,
                    "slot": iso(run.scheduled),
                    "due": iso(run.due),
                    "node": run.node,
                    "waiting_for": run.waited_for,
                }
                for run in state.runs
            ],
        }


def _hold_json(hold: Hold | None) -> dict[str, object] | None:
    if not (hold and hold.is_on(time.time())):
        return None
    iso = machine_zone().iso
    return asdict(hold) | {"at": hold.at and iso(hold.at), "until": hold.until and iso(hold.until)}
