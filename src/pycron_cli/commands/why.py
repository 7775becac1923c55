"""`pycron why`."""

import time
from typing import Annotated

from typer import Argument

from pycron_cli.commands.options import ConfigFile, JobName, Json, StateDir, System
from pycron_cli.commands.place import Place
from pycron_cli.commands.show import print_json, say
from pycron_cli.commands.times import local_time, read_time, relative
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.phrases import mark, phrase, tone
from pycron_cli.model.records import flattened, instant_of
from pycron_cli.model.state import JobState
from pycron_cli.reports.history import attempts_of
from pycron_cli.reports.overview import overview
from pycron_cli.reports.why import Explanation, Subject, explain
from pycron_cli.runtime.client import RequestError


def why_command(
    job: JobName,
    when: Annotated[
        list[str] | None,
        Argument(metavar="[TIME]", help="In the job's zone. Without it, the last slot."),
    ] = None,
    json: Json = False,
    system: System = False,
    config: ConfigFile = None,
    state_dir: StateDir = None,
) -> None:
    """Say what became of the slot nearest a time, or why there was none.

    Example: pycron why backup yesterday 02:30
    """
    place, now = Place(config, state_dir, system), time.time()
    subject = _subject(place, job)
    asked = read_time("TIME", " ".join(when), subject.zone, now, "ago") if when else None
    found = explain(place.folder, subject, asked, now)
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
        _tell(found, subject, now)


def _subject(place: Place, name: str) -> Subject:
    folder = place.used_folder()
    try:
        config = place.config()
    except JobfileError:
        config = None
    job = next((each for each in config.jobs if each.name == name), None) if config else None
    if not job and not attempts_of(folder, name, None):
        place.check_known(name)
    try:
        found = overview(folder, place.config, name)
        state = found.jobs[0].state if found.jobs else JobState()
    except RequestError:  # the scheduler does not have this job
        state = JobState()
    shared = bool(config and config.cluster and job and not job.runs_on_every_node)
    return Subject(
        name, job, state, job.zone if job else machine_zone(), folder.is_locked(), shared
    )


def _tell(found: Explanation, subject: Subject, now: float) -> None:
    zone = subject.zone
    for sentence in found.preface:
        say(sentence)
    if found.slot is None:
        return
    slot = f"{local_time(zone, found.slot)} {zone.local(found.slot):%Z}"
    lead = "\nThe nearest slot of " if found.preface else "The slot of "
    say(
        lead,
        (subject.name, "cyan"),
        " is at " if found.preface else " at ",
        (slot, "bold"),
        f" ({relative(found.slot, now)}):",
    )
    for record in found.records:
        at = instant_of(record.ts)
        same_day = zone.day_at(at) == zone.day_at(found.slot)
        clock = f"{zone.local(at):%H:%M:%S}" if same_day else local_time(zone, at)
        say((f"  {clock} ", "dim"), (f"{mark(record)} {phrase(record)}", tone(record)))
    for sentence in found.remarks:
        say(sentence)
    if found.output:
        say("Its output ended with:")
        for text in found.output.split("\n"):
            say(("  │ ", "dim"), text)
