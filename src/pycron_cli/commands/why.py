"""`pycron why`."""

import time
from typing import Annotated

from typer import Argument

from pycron_cli.commands.location import Location
from pycron_cli.commands.options import JobName, Json
from pycron_cli.commands.times import read_time
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.phrases import phrase
from pycron_cli.model.records import flattened
from pycron_cli.model.state import JobState
from pycron_cli.render.terminal import print_json
from pycron_cli.render.why import show_explanation
from pycron_cli.reports.history import attempts_of
from pycron_cli.reports.why import Subject, explain
from pycron_cli.runtime.control.client import RequestError


def why_command(
    location: Location,
    job: JobName,
    when: Annotated[
        list[str] | None,
        Argument(metavar="[TIME]", help="In the job's zone. Without it, the last slot."),
    ] = None,
    json: Json = False,
) -> None:
    """Say what became of the slot nearest a time, or why there was none.

    Example: pycron why backup yesterday 02:30
    """
    now = time.time()
    subject = _subject(location, job)
    asked = read_time("TIME", " ".join(when), subject.zone, now, "ago") if when else None
    found = explain(location.history, subject, asked, now)
    if json:
        words = [*found.preface, *map(phrase, found.records), *found.remarks]
        slot = None if found.slot is None else subject.zone.iso(found.slot)
        answer = {
            "job": job,
            "slot": slot,
            "fate": found.fate,
            "why": words,
            "output": found.output,
        }
        print_json([answer | {"records": list(map(flattened, found.records))}])
    else:
        show_explanation(found, subject, now)


def _subject(location: Location, name: str) -> Subject:
    folder = location.used_folder()
    try:
        config = location.config()
    except JobfileError:
        config = None
    job = next((each for each in config.jobs if each.name == name), None) if config else None
    if not job and not attempts_of(location.history, name, None):
        location.check_known(name)
    try:
        found = location.overview(name)
        state = found.jobs[0].state if found.jobs else JobState()
    except RequestError:  # the scheduler does not have this job
        state = JobState()
    shared = bool(config and config.cluster and job and not job.runs_on_every_node)
    return Subject(
        name, job, state, job.zone if job else machine_zone(), folder.is_locked(), shared
    )
