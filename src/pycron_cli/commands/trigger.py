"""`pycron trigger`."""

import gc
import signal
import time
from contextlib import suppress
from typing import Annotated

from typer import Exit, Option

from pycron_cli.commands.errors import FAILED, NOT_RUNNING, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.logs import Raw
from pycron_cli.commands.options import JobName, Json
from pycron_cli.commands.times import option, read_time
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.jobfile.values import duration
from pycron_cli.model.control import Affected, JobView, Status, Trigger
from pycron_cli.model.job import Variables
from pycron_cli.model.records import Finish, Record
from pycron_cli.render.output import OutputPrinter
from pycron_cli.render.terminal import aside, print_json, say
from pycron_cli.render.times import local_time
from pycron_cli.reports.following import Follower, is_last_word
from pycron_cli.runtime.control.client import NoAnswerError, NotRunningError, RequestError, ask
from pycron_cli.store.history import History

_TIMED_OUT = 124  # as timeout(1) has it
_ASK_EVERY = 2.0


def trigger_command(
    location: Location,
    job: JobName,
    wait: Annotated[
        bool, Option("--wait", help="Stream its output, and exit with its status.")
    ] = False,
    env: Annotated[
        list[str] | None, Option("--env", metavar="K=V", help="A variable for this run.")
    ] = None,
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

    It runs even if it is paused or disabled. If overlap blocks it, the exit status is 1.

    Example: pycron trigger backup --wait --env TARGET=offsite
    """
    if sum((delay is not None, at is not None, local)) > 1:
        raise CommandError("choose one of --in, --at and --local")
    variables = _variables(env or [])
    printer, due = OutputPrinter(job, raw, json), _due(delay, at)
    if local:
        raise Exit(_exit_status(_run_here(location, job, variables, printer)))
    follower = Follower(History(location.folder), job)
    try:
        (run,) = ask(location.folder, Trigger(job, due, variables))
    except NotRunningError:
        fix = f"`pycron start` starts one, and `pycron trigger {job} --local` needs none"
        raise CommandError(
            f"no scheduler is running in {location.folder.path}; {fix}", NOT_RUNNING
        ) from None
    assert isinstance(run, Affected) and run.run
    if wait:
        raise Exit(_exit_status(_wait(location, follower, job, run.run, printer)))
    if json:
        booked_for = due and machine_zone().iso(due)
        print_json([{"job": job, "run": run.run, "state": run.phase, "time": booked_for}])
    else:
        state = f"is booked for {local_time(machine_zone(), due)}" if due else f"is {run.phase}"
        aside(f"{job} {state}, as run:")
        say(run.run)


def _variables(pairs: list[str]) -> Variables:
    if bad := next((pair for pair in pairs if "=" not in pair[1:]), None):
        raise CommandError(f'--env: "{bad}" has no value; write NAME=value')
    return tuple((name, value) for name, _, value in (pair.partition("=") for pair in pairs))


def _due(delay: str | None, at: str | None) -> float | None:
    now = time.time()
    if delay is not None:
        return now + option("--in", delay, duration)
    due = None if at is None else read_time("--at", at, machine_zone(), now, "ahead")
    if due is not None and due < now - 1:
        raise CommandError(f"--at: {local_time(machine_zone(), due)} has passed")
    return due


def _wait(
    location: Location, follower: Follower, job: str, run: str, printer: OutputPrinter
) -> Record:
    asked = time.monotonic()

    def still_here() -> bool:
        """In a cluster, a run that waits may be started by another node."""
        nonlocal asked
        if time.monotonic() - asked > _ASK_EVERY:
            asked = time.monotonic()
            with suppress(NoAnswerError, RequestError):
                return any(view.state.find(run) for view in _views(location, job))
        return True

    gc.enable()
    last = printer.show(follower.events(run, still_here))
    if not (last and is_last_word(last)):
        raise CommandError(
            f"run {run} ended on another node; `pycron status {job}` has its result", FAILED
        )
    return last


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
        printer.write,
        location.source.allow_unsafe_permissions,
    )
    printer.record(finish)
    return finish


def _exit_status(last: Record) -> int:
    if not isinstance(last, Finish):
        return FAILED
    if last.outcome == "failed" and last.signal:
        return 128 + getattr(signal, last.signal, 0)
    statuses = {"success": 0, "timeout": _TIMED_OUT, "failed": last.exit_code or FAILED}
    return statuses.get(last.outcome, FAILED)
