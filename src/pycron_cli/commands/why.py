"""`pycron why`."""

import time
from functools import cache, partial

from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json, Node
from pycron_cli.commands.selection import JobsAndTime, Tags, jobs_and_time
from pycron_cli.commands.times import read_end_time, read_time
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.state import JobState
from pycron_cli.render.terminal import print_json, say_lines
from pycron_cli.render.why import explanation_json, show_explanations
from pycron_cli.reports.history import attempts_of
from pycron_cli.reports.why import Subject, explain
from pycron_cli.schedule.limits import TICK


def why_command(
    location: Location,
    words: JobsAndTime = None,
    tags: Tags = None,
    node: Node = None,
    json: Json = False,
) -> None:
    """Say what became of the slot nearest a time, or why there was none.

    Without a time it is the last slot, and with a day it is the first slot of that day. For a
    follower, it goes on up the chain to the cause.

    Example: pycron why backup yesterday 02:30
    """
    (names, when), now = jobs_and_time(location, words, tags), time.time()
    location.node = node
    subject_named = cache(partial(subject_of, location))
    for index, name in enumerate(names):
        asked = _time_meant(when, subject_named(name), now) if when else None
        chain = explain(location.history, subject_named, name, asked, now)
        if json:
            print_json([explanation_json(chain) | {"unreached": location.history.unreached}])
        else:
            say_lines([""] * bool(index))
            show_explanations(chain, now)


def _time_meant(text: str, subject: Subject, now: float) -> float:
    """A day stands for its first slot, or else its middle, to which all its runs are nearest."""
    first = read_time("TIME", text, subject.zone, now, "ago")
    last = read_end_time("TIME", text, subject.zone, now, "ago")
    rhythm = subject.job.rhythm if subject.job else None
    slot = rhythm.next_after(first - TICK) if rhythm and first < last else None
    return slot if slot and slot <= last else first + round((last - first) / 2)


def subject_of(location: Location, name: str) -> Subject:
    folder = location.used_folder()
    try:
        job = location.jobs.get(name)
    except JobfileError:
        job = None
    if not job and not attempts_of(location.history, name, None):
        location.check_known(name)
    state = location.overview([name]).states.get(name) or JobState()
    zone = job.zone if job else machine_zone()
    return Subject(name, job, state, zone, folder.is_locked())
