"""`rerun`, `backfill` and `graph`."""

import sys
import time
from collections import Counter
from itertools import islice
from typing import Annotated

from typer import Exit, Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.logs import Raw
from pycron_cli.commands.options import Json
from pycron_cli.commands.selection import (
    FileOrJobs,
    Jobs,
    JobsAndTime,
    Tags,
    file_and_jobs,
    jobs_and_time,
    required,
)
from pycron_cli.commands.times import option, read_end_time, read_time
from pycron_cli.commands.trigger import Env, Wait, WaitAll, read_variables, start_runs
from pycron_cli.commands.waiting import Waiter
from pycron_cli.jobfile.values import integer, keyword
from pycron_cli.model import control
from pycron_cli.model.job import Job, Variables
from pycron_cli.model.records import Skip, Start, instant_of
from pycron_cli.model.state import Backfill, JobState
from pycron_cli.model.text import plural
from pycron_cli.model.workflow import covers, has_yet_to_end
from pycron_cli.render import graph
from pycron_cli.render.output import OutputPrinter
from pycron_cli.render.terminal import aside, print_json, say, say_lines
from pycron_cli.render.times import local_time
from pycron_cli.reports.backfill import as_stretches, slots_between, without_success
from pycron_cli.reports.slotsearch import nearest
from pycron_cli.reports.workflow import Graph, steps
from pycron_cli.runtime.control.client import ask
from pycron_cli.schedule.limits import TICK

_MOST_PARALLEL = 100
_NEAR = 60.0  # to the time that was typed


def rerun_command(
    location: Location,
    words: JobsAndTime = None,
    tags: Tags = None,
    wait: Wait = False,
    wait_all: WaitAll = False,
    env: Env = None,
    raw: Raw = False,
    json: Json = False,
) -> None:
    """Run a slot again, and have its followers go on from there.

    Without a time it is the last slot that failed. It gets the same values from its upstreams,
    which are not repeated.

    Example: pycron rerun extract 2027-03-02
    """
    names, when = jobs_and_time(location, words, tags)
    states, variables = location.overview(names).states, read_variables(env)
    requests = []
    for job in map(location.job, names):
        state = states.get(job.name) or JobState()
        if when or state.failed:
            requests.append(rerun_request(location, job, state, when, variables))
    if not requests:
        fix = "give the time of the slot to run again"
        raise CommandError(f"no slot of {', '.join(names)} is left failed; {fix}", FAILED)
    start_runs(location, requests, wait, wait_all, OutputPrinter(raw, json))


def rerun_request(
    location: Location, job: Job, state: JobState, when: str | None, variables: Variables
) -> control.Rerun:
    now = time.time()
    if when:
        first = read_time("TIME", when, job.zone, now, "ago")
        last = read_end_time("TIME", when, job.zone, now)
    else:
        assert state.failed
        first = last = state.failed.slot
    slots = list(islice(job.rhythm.slots(first - TICK, last), 2)) if job.rhythm else []
    slot, records = nearest(location.history, job.name, job, state, (slots or [first])[0], 0, False)
    slot = slot if when else first
    if len(slots) > 1:
        raise CommandError(f"{job.name} has several slots that day; add a time, or use backfill")
    if slot is None or not first - _NEAR <= slot <= last + _NEAR:
        closest = f"; the nearest is at {job.slot_text(slot)}" if slot else ""
        raise CommandError(f"{job.name} had no slot then{closest}")
    starts = [record for record in records if isinstance(record, Start)]
    if missing := sorted(set(starts[-1].variables if starts else ()) - dict(variables).keys()):
        cause = f"that run was given {', '.join(missing)}, and such values are not kept"
        raise CommandError(f"{cause}; give them again with --env")
    return control.Rerun(job.name, round(slot * 1000) / 1000, variables)


def backfill_command(
    location: Location,
    start: Annotated[str, Option("--from", metavar="TIME", help="The first slot, or its day.")],
    until: Annotated[str, Option("--until", metavar="TIME", help="The last slot, or its day.")],
    jobs: Jobs = None,
    tags: Tags = None,
    everything: Annotated[bool, Option("--all", help="Also those that have succeeded.")] = False,
    parallel: Annotated[
        str, Option("--parallel", metavar="N", help="How many slots may run at once.")
    ] = "1",
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the slots.")] = False,
    wait: Annotated[
        bool, Option("--wait", help="Show progress, and fail if any run does.")
    ] = False,
    json: Json = False,
) -> None:
    """Run the slots in a span that have no success, oldest first, with their followers.

    It survives a restart and gives way to the schedule. `pycron cancel JOB` ends it.

    Example: pycron backfill extract --from 2027-03-01 --until 2027-03-07 --wait
    """
    at_once, now = option("--parallel", parallel, integer(1, _MOST_PARALLEL)), time.time()
    names = required(location, jobs, tags)
    states, plans = location.overview(names).states, {}
    for job in map(location.job, names):
        first = read_time("--from", start, job.zone, now, "ago")
        last = read_end_time("--until", until, job.zone, now)
        if first > last:
            raise CommandError("--from is after --until")
        slots = slots_between(job, first, min(last, now))
        if not everything:
            slots = without_success(
                job, states.get(job.name) or JobState(), slots, location.history
            )
        plans[job] = slots
    waiter = Waiter(location, names, with_followers=True) if wait and not dry_run else None
    requests = {
        job.name: Backfill(as_stretches(job, slots), at_once, everything)
        for job, slots in plans.items()
        if slots
    }
    if requests and not dry_run:
        list(ask(location.folder, control.Backfill(requests)))
    for job, slots in plans.items():
        _show_plan(job, slots, dry_run, json)
    if waiter and any(plans.values()):
        _await_backfill(waiter, plans, json)


def _show_plan(job: Job, slots: list[float], dry_run: bool, json: bool) -> None:
    if json:
        return print_json({"job": job.name, "slot": job.slot_text(slot)} for slot in slots)
    if not slots:
        return say(f"{job.name} has no slot to run in that span; --all repeats successes too.")
    for slot in slots if dry_run else ():
        say(f"{local_time(job.zone, slot)}  ", (job.name, "cyan"))
    first, last = (local_time(job.zone, slots[index]) for index in (0, -1))
    verb = "A backfill would run" if dry_run else "Backfilling"
    span = f"from {first} to {last}" if len(slots) > 1 else f"at {first}"
    return say(f"{verb} {plural(len(slots), 'slot')} of {job.name}, {span}.")


def _await_backfill(waiter: Waiter, plans: dict[Job, list[float]], json: bool) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    shown = sys.stderr.isatty() and not json
    progress = Progress(*columns, console=Console(stderr=True), disable=not shown)
    tasks = {job: progress.add_task(job.name, total=len(slots)) for job, slots in plans.items()}
    spans = [(slots[0], slots[-1]) for slots in plans.values() if slots]

    def update() -> None:
        for job, slots in plans.items():
            state = waiter.states.get(job.name) or JobState()
            left = [each for each in slots if has_yet_to_end(job, state, each)]
            progress.update(tasks[job], completed=len(slots) - len(left))

    unrun = set()
    with progress:
        for event in waiter.for_chain(lambda slot, asked: asked or covers(spans, slot), update):
            if isinstance(event, Skip) and event.reason == "upstream":
                unrun.add((event.job, instant_of(event.scheduled), event.upstream))
    names = {job.name for job in plans}
    for (name, upstream), count in Counter((name, up) for name, _, up in unrun).items():
        aside(f"{name} skipped {plural(count, 'slot')}, for which {upstream} had not succeeded.")
    if failures := Counter(job for job, _ in waiter.failures):
        counts = ", ".join(f"{job} in {plural(count, 'slot')}" for job, count in failures.items())
        raise CommandError(f"{counts} did not succeed; `pycron history --failed` has more", FAILED)
    if any(job in names for job, _, _ in unrun):
        raise Exit(FAILED)
    aside("The backfill is done.")


def graph_command(
    location: Location,
    words: FileOrJobs = None,
    tags: Tags = None,
    form: Annotated[
        str, Option("--format", metavar="text|mermaid|dot", help="How to draw it.")
    ] = "text",
    json: Json = False,
) -> None:
    """Draw the workflows, or a job's, with the state of each step's latest slot.

    Example: pycron graph --format mermaid
    """
    draw = {"text": graph.terminal, "mermaid": graph.mermaid, "dot": graph.dot}
    form = option("--format", form, keyword(*draw))
    location, names = file_and_jobs(location, words, tags)
    jobs = Graph(location.jobs.values()).in_order(names and [location.job(n).name for n in names])
    found = steps(jobs, location.overview([job.name for job in jobs]).states)
    if json:
        print_json(graph.as_json(found))
    elif found or form != "text":
        say_lines(draw[form](found))
    else:
        aside('No job follows another. after_success = "JOB" makes one do so.')
