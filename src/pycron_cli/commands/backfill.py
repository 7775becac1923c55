"""`pycron backfill`."""

import sys
import time
from collections import Counter
from typing import Annotated

from typer import Exit, Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json, option
from pycron_cli.commands.selection import Jobs, Tags, required
from pycron_cli.commands.times import read_end_time, read_time
from pycron_cli.commands.waiting import Waiter
from pycron_cli.jobfile.values import integer
from pycron_cli.model import control
from pycron_cli.model.job import Job
from pycron_cli.model.state import Backfill, JobState
from pycron_cli.model.text import plural
from pycron_cli.model.workflow import covers, has_yet_to_end
from pycron_cli.render.terminal import aside, print_json, say
from pycron_cli.render.times import zoned_time
from pycron_cli.reports.backfill import as_stretches, slots_between, without_success
from pycron_cli.runtime.control.client import ask

_MOST_PARALLEL = 100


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
    have_slots = set()
    for job in map(location.job, names):
        first = read_time("--from", start, job.zone, now, "ago")
        last = read_end_time("--until", until, job.zone, now, "ago")
        if first > last:
            raise CommandError("--from is after --until")
        if slots := slots_between(job, first, min(last, now)):
            have_slots.add(job.name)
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
        if slots or json:
            _show_plan(job, slots, dry_run, json)
        elif job.name in have_slots:
            say(f"{job.name} has succeeded for every slot in that span; --all runs them again.")
        else:
            say(f"{job.name} has no slot in that span that has come yet.")
    if waiter and any(plans.values()):
        _await_backfill(waiter, plans, json)


def _show_plan(job: Job, slots: list[float], dry_run: bool, json: bool) -> None:
    if json:
        return print_json({"job": job.name, "slot": job.slot_text(slot)} for slot in slots)
    for slot in slots if dry_run else ():
        say(f"{zoned_time(job.zone, slot)}  ", (job.name, "cyan"))
    first, last = (zoned_time(job.zone, slots[index]) for index in (0, -1))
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

    with progress:
        for _ in waiter.for_chain(lambda slot, asked: asked or covers(spans, slot), update):
            pass
    unrun = Counter((name, upstream) for (name, _), upstream in waiter.unrun.items())
    for (name, upstream), count in unrun.items():
        aside(f"{name} skipped {plural(count, 'slot')}, for which {upstream} had not succeeded.")
    if failures := Counter(job for job, _ in sorted(waiter.failures)):
        counts = (f"{job} did not succeed in {plural(n, 'slot')}" for job, n in failures.items())
        raise CommandError(f"{', '.join(counts)}; `pycron history --failed` has more", FAILED)
    if {job.name for job in plans} & {name for name, _ in unrun}:
        raise Exit(FAILED)
    aside("The backfill is done.")
