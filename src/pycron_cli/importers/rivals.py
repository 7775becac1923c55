"""Warnings for jobs whose command cron or a timer still runs."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress

from pycron_cli.importers.machine import survey_machine
from pycron_cli.importers.root import Root, current_user
from pycron_cli.jobfile.load import Reading
from pycron_cli.model.diagnostics import JobfileError

_PID_FILES = ("/run/crond.pid", "/run/cron.pid", "/var/run/cron.pid")


def warn_of_rivals(reading: Reading) -> None:
    me = current_user()
    try:
        survey = survey_machine(Root(), users={job.user or me for job in reading.config.jobs})
        survey.finish()
    except (JobfileError, OSError, ValueError):  # the jobfile is not to blame for what else is here
        return
    # A container runs its crontab with pycron in place of cron, and leaves it where it was.
    own = set() if _cron_is_running() else {os.path.realpath(d.path) for d in reading.documents}
    rivals = {
        (spelt(draft.table["command"]), draft.table.get("user", me)): (conversion, draft)
        for conversion in survey.conversions
        if os.path.realpath(conversion.path) not in own
        for draft in conversion.drafts
        if draft.is_live
    }
    for job in reading.config.jobs if rivals else ():
        if job.enabled and (rival := rivals.get((spelt(job.command), job.user or me))):
            conversion, draft = rival
            who = {"timer": "a systemd timer", "anacrontab": "anacron"}.get(conversion.kind, "cron")
            cause = f"{who} still runs this command, from {draft.origin}, so it would run twice"
            fix = f"run {conversion.switch_off}" if conversion.switch_off else "switch it off there"
            reading.homes[job.name].warning(("jobs", job.name, "command"), cause, fix)


def spelt(command: str | Sequence[str]) -> str:
    """The same for a list and for the text that means it."""
    return " ".join(command.split()) if isinstance(command, str) else shlex.join(command)


def _cron_is_running() -> bool:
    for path in _PID_FILES:
        with suppress(OSError, ValueError), open(path) as file:
            os.getpgid(int(file.read()))
            return True
    return False
