"""`pycron rerun`."""

import time
from itertools import islice

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json, Raw
from pycron_cli.commands.selection import JobsAndTime, Tags, jobs_and_time
from pycron_cli.commands.times import read_end_time, read_time
from pycron_cli.commands.trigger import Env, Wait, WaitAll, read_variables, start_runs
from pycron_cli.model import control
from pycron_cli.model.job import Job, Variables
from pycron_cli.model.records import Start
from pycron_cli.model.state import JobState
from pycron_cli.render.output import OutputPrinter
from pycron_cli.reports.history import last_unmended
from pycron_cli.reports.slotsearch import nearest
from pycron_cli.schedule.limits import TICK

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
        raise CommandError(_why_none(location, names), FAILED)
    start_runs(location, requests, wait, wait_all, OutputPrinter(raw, json))


def _why_none(location: Location, names: list[str]) -> str:
    """An older failure is named and not run, lest a command typed twice reach far back."""
    for name in names:
        if older := last_unmended(location.history, name):
            fix = f"`pycron rerun {name} {older.scheduled}` runs it again"
            return f"the last failure of {name} has been mended, but an earlier one has not; {fix}"
    return f"no slot of {', '.join(names)} is left failed; give the time of the slot to run again"


def rerun_request(
    location: Location, job: Job, state: JobState, when: str | None, variables: Variables
) -> control.Rerun:
    now = time.time()
    if when:
        first = read_time("TIME", when, job.zone, now, "ago")
        last = read_end_time("TIME", when, job.zone, now, "ago")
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
