"""`pause`, `resume`, `mute`, `unmute` and `cancel`."""

import os
from typing import Annotated

from typer import Argument, Option

from pycron_cli.commands.errors import CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json, option
from pycron_cli.commands.selection import Jobs, Tags, chosen, required
from pycron_cli.jobfile.values import duration_from
from pycron_cli.model.control import Affected, Cancel, Mute, Pause, Request, Resume, Unmute
from pycron_cli.model.events import NOTHING_TO_CANCEL
from pycron_cli.model.text import plural
from pycron_cli.render.terminal import print_json, say
from pycron_cli.runtime.control.client import RequestError, ask
from pycron_cli.schedule.spans import format_span
from pycron_cli.system.accounts import login_variables

All = Annotated[bool, Option("--all", help="Every job.")]

Length = Annotated[str | None, Option("--for", metavar="SPAN", help="End it after this long.")]
Reason = Annotated[
    str | None, Option("--reason", metavar="TEXT", help="Why, for status and the run log.")
]

_MOST_NAMED = 10


def pause_command(
    location: Location,
    jobs: Jobs = None,
    tags: Tags = None,
    every_job: All = False,
    length: Length = None,
    reason: Reason = None,
    json: Json = False,
) -> None:
    """Stop jobs from starting, until they are resumed.

    Running runs go on, and waiting runs and retries are held. Slots are recorded as paused, and are
    never caught up.

    Example: pycron pause backup --for 2h
    """
    _hold(location, Pause, _chosen(location, jobs, tags, every_job), length, reason, json)


def mute_command(
    location: Location,
    jobs: Jobs = None,
    tags: Tags = None,
    every_job: All = False,
    length: Length = None,
    reason: Reason = None,
    json: Json = False,
) -> None:
    """Silence jobs' alerts, while the jobs go on.

    What it holds back does not count as told. Pings and the scheduler's own alerts go on.

    Example: pycron mute backup --for 2h --reason "the NAS is being replaced"
    """
    _hold(location, Mute, _chosen(location, jobs, tags, every_job), length, reason, json)


def unmute_command(
    location: Location,
    jobs: Jobs = None,
    tags: Tags = None,
    every_job: All = False,
    json: Json = False,
) -> None:
    """Let muted jobs alert again.

    Example: pycron unmute --all
    """
    affected = _ask(location, Unmute(_chosen(location, jobs, tags, every_job)))
    _report("unmuted", affected, "", json)


def resume_command(
    location: Location,
    jobs: Jobs = None,
    tags: Tags = None,
    every_job: All = False,
    reset: Annotated[
        bool, Option("--reset", help="Also forget slots that a wrong clock settled in the future.")
    ] = False,
    json: Json = False,
) -> None:
    """Let paused jobs start again.

    Example: pycron resume --all
    """
    _report(
        "resumed",
        _ask(location, Resume(_chosen(location, jobs, tags, every_job), reset)),
        "",
        json,
    )


def cancel_command(
    location: Location,
    targets: Annotated[
        list[str] | None,
        Argument(metavar="[RUN|JOB]...", help="A run's id, or a job for all its runs."),
    ] = None,
    tags: Tags = None,
    json: Json = False,
) -> None:
    """End a running run, drop a booked or waiting one, or end a backfill.

    Example: pycron cancel backup
    """
    affected, refusals = [], []
    for target in required(location, targets, tags):
        try:
            affected += _ask(location, Cancel(target))
        except RequestError as error:
            refusals.append(error)
    if json:
        print_json({"job": each.job, "run": each.run, "was": each.phase} for each in affected)
    for each in () if json else affected:
        what = f"{each.phase} run {each.run}" if each.run else "backlog"
        say(f"{'Ending' if each.phase == 'running' else 'Dropped'} the {what} of {each.job}.")
    # Among many jobs, those with nothing to cancel are no failure.
    for refusal in refusals:
        if not (affected and NOTHING_TO_CANCEL in refusal.failure.message):
            raise refusal


def _hold(
    location: Location,
    kind: type[Pause],
    jobs: tuple[str, ...] | None,
    length: str | None,
    reason: str | None,
    json: bool,
) -> None:
    seconds = option("--for", length, duration_from(0.001)) if length else None
    by = os.environ.get("SUDO_USER") or login_variables().get("USER") or f"uid {os.geteuid()}"
    affected = _ask(location, kind(jobs, seconds, by, reason))
    detail = f" for {format_span(seconds)}" if seconds else ""
    _report("muted" if kind is Mute else "paused", affected, detail, json)


def _chosen(
    location: Location, jobs: list[str] | None, tags: list[str] | None, every_job: bool
) -> tuple[str, ...] | None:
    if bool(jobs or tags) == every_job:
        raise CommandError("name some jobs or give --tag, or else give --all")
    return tuple(chosen(location, jobs, tags)) or None


def _ask(location: Location, request: Request) -> list[Affected]:
    return [reply for reply in ask(location.folder, request) if isinstance(reply, Affected)]


def _report(verb: str, affected: list[Affected], detail: str, json: bool) -> None:
    names = [each.job for each in affected]
    if json:
        key = "muted" if verb.endswith("muted") else "paused"
        print_json({"job": name, key: verb == key} for name in names)
    else:
        which = ", ".join(names) if 0 < len(names) <= _MOST_NAMED else plural(len(names), "job")
        say(f"{verb.capitalize()} {which}{detail}.")
