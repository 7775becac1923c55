"""`pycron trigger`."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, NoReturn

from typer import Exit, Option

from pycron_cli.commands.errors import FAILED, NOT_RUNNING, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json, Raw, option
from pycron_cli.commands.selection import Jobs, Tags, required
from pycron_cli.commands.times import read_time
from pycron_cli.commands.waiting import IsOurs, Waiter, exit_status
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.jobfile.values import duration
from pycron_cli.model.control import Affected, JobView, Rerun, Status, Trigger
from pycron_cli.model.job import Variables
from pycron_cli.model.records import Record
from pycron_cli.model.workflow import slot_fed_by
from pycron_cli.render.output import OutputPrinter
from pycron_cli.render.terminal import aside, complain, print_json, say
from pycron_cli.render.times import local_time
from pycron_cli.reports.workflow import Graph
from pycron_cli.runtime.control.client import NotRunningError, RequestError, ask

Wait = Annotated[bool, Option("--wait", help="Stream its output, and exit with its status.")]
WaitAll = Annotated[
    bool, Option("--wait-all", help="Wait for its followers too, and fail if any part does.")
]
Env = Annotated[list[str] | None, Option("--env", metavar="K=V", help="A variable for this run.")]


def trigger_command(
    location: Location,
    jobs: Jobs = None,
    tags: Tags = None,
    wait: Wait = False,
    wait_all: WaitAll = False,
    env: Env = None,
    delay: Annotated[
        str | None, Option("--in", metavar="SPAN", help="Book it this long from now.")
    ] = None,
    at: Annotated[str | None, Option("--at", metavar="TIME", help="Book it for this time.")] = None,
    local: Annotated[
        bool, Option("--local", help="Run it here, with no scheduler and no record.")
    ] = False,
    raw: Raw = False,
    json: Json = False,
) -> None:
    """Run a job now, or book one run of it.

    It runs even if it is paused or disabled. If overlap blocks it, the exit status is 1. If its
    followers are held up by its failure, this run stands in for that slot.

    Example: pycron trigger backup --wait --env TARGET=offsite
    """
    if sum((delay is not None, at is not None, local)) > 1:
        raise CommandError("choose one of --in, --at and --local")
    if wait_all and (delay or at or local):
        raise CommandError("--wait-all is for a run that the scheduler starts now")
    names, variables = required(location, jobs, tags), read_variables(env)
    printer, due = OutputPrinter(raw, json), _due(delay, at)
    if local:
        raise Exit(max([exit_status(_run_here(location, n, variables, printer)) for n in names]))
    try:
        start_runs(
            location, [Trigger(name, due, variables) for name in names], wait, wait_all, printer
        )
    except NotRunningError:
        fix = f"`pycron start` starts one, and `pycron trigger {names[0]} --local` needs none"
        raise CommandError(
            f"no scheduler is running in {location.folder.path}; {fix}", NOT_RUNNING
        ) from None


def start_runs(
    location: Location,
    requests: Sequence[Trigger | Rerun],
    wait: bool,
    wait_all: bool,
    printer: OutputPrinter,
) -> NoReturn:
    """One that is refused does not stop the others."""
    names = [request.job for request in requests]
    waiter = Waiter(location, names, wait_all) if wait or wait_all else None
    runs, status = [], 0
    for request in requests:
        try:
            runs += [each for each in ask(location.folder, request) if isinstance(each, Affected)]
        except RequestError as error:
            if len(requests) == 1:
                raise
            complain(error.failure.message)
            status = FAILED
    if waiter and not wait_all and len(requests) == 1:
        raise Exit(waiter.for_run(runs[0], printer))
    if waiter:
        printer.show(waiter.for_chain(_slots_of(location, runs, wait_all)))
        if waiter.failures:
            raise CommandError(
                f"{', '.join(sorted({job for job, _ in waiter.failures}))} failed", FAILED
            )
        for job, upstream in waiter.held_from_outside().items():
            complain(f"{job} did not run, as {upstream} had not succeeded")
            status = FAILED
    for run in () if waiter else runs:
        _announce(run, printer.is_json)
    raise Exit(status)


def _slots_of(location: Location, runs: list[Affected], with_followers: bool) -> IsOurs:
    """A follower on another schedule has a slot of its own for the same work."""
    slots = {run.slot for run in runs if run.slot}
    graph = Graph(location.jobs.values())
    for name in graph.downstream(run.job for run in runs) if with_followers else ():
        for job in (graph.jobs[each] for each in graph.followers[name]):
            slots |= set(filter(None, [slot_fed_by(job, graph.jobs[name], slot) for slot in slots]))
    wanted = {round(slot, 3) for slot in slots}
    return lambda slot, _: round(slot, 3) in wanted


def _announce(run: Affected, json: bool) -> None:
    zone, due = machine_zone(), run.slot if run.phase == "booked" else None
    if json:
        times = {"time": due and zone.iso(due), "slot": run.slot and zone.iso(run.slot)}
        return print_json([{"job": run.job, "run": run.run, "state": run.phase} | times])
    state = f"is booked for {local_time(zone, due)}" if due else f"is {run.phase}"
    is_earlier = run.slot and not due and time.time() - run.slot > 1
    slot = f" for its slot at {local_time(zone, run.slot)}" if run.slot and is_earlier else ""
    aside(f"{run.job} {state}{slot}, as run:")
    return say(run.run or "")


def read_variables(pairs: list[str] | None) -> Variables:
    if bad := next((pair for pair in pairs or () if "=" not in pair[1:]), None):
        raise CommandError(f'--env: "{bad}" has no value; write NAME=value')
    return tuple((name, value) for name, _, value in (each.partition("=") for each in pairs or ()))


def _due(delay: str | None, at: str | None) -> float | None:
    now = time.time()
    if delay is not None:
        return now + option("--in", delay, duration)
    due = None if at is None else read_time("--at", at, machine_zone(), now, "ahead")
    if due is not None and due < now - 1:
        raise CommandError(f"--at: {local_time(machine_zone(), due)} has passed")
    return due


def _views(location: Location, job: str) -> list[JobView]:
    return [view for view in ask(location.folder, Status(job=job)) if isinstance(view, JobView)]


def _run_here(
    location: Location, name: str, variables: Variables, printer: OutputPrinter
) -> Record:
    from pycron_cli.jobfile.load import read
    from pycron_cli.runtime.attempts.local import run_locally
    from pycron_cli.runtime.identity import node_name

    location.reading = read(location.source, to_run=True)
    job = location.job(name)
    with suppress(NotRunningError, RequestError):
        running = [run for view in _views(location, name) for run in view.state.runs_in("running")]
        if running and job.overlap != "allow":
            raise CommandError(
                f'run {running[0].id} of {name} is running, and overlap is "{job.overlap}"', FAILED
            )
    finish = run_locally(
        job,
        variables,
        node_name(location.config()),
        partial(printer.write, name),
        location.source.allow_unsafe_permissions,
    )
    printer.record(finish)
    return finish
