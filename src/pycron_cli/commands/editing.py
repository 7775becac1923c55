"""`init`, `add`, `remove` and `edit`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Annotated, Any

import tomli
from typer import Argument, Option, confirm

from pycron_cli.commands.errors import FAILED, USAGE, CommandError
from pycron_cli.commands.location import LOCAL_FILE, Location, no_such_job
from pycron_cli.commands.options import File, option
from pycron_cli.commands.running import request_reload
from pycron_cli.commands.selection import Jobs, Tags, required
from pycron_cli.jobfile import edits
from pycron_cli.jobfile.advice import advise
from pycron_cli.jobfile.document import Table
from pycron_cli.jobfile.files import read_text
from pycron_cli.jobfile.jobs import check_name
from pycron_cli.jobfile.load import Reading, read
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.render.terminal import say, short_path, show_diagnostics
from pycron_cli.render.times import relative, zoned_time
from pycron_cli.runtime.control.client import NotRunningError

_SCHEMA_FILE = "jobs.schema.json"
_SCHEMA_LINES = f"""\
#:schema ./{_SCHEMA_FILE}
# That file is for your editor. `pycron schema` prints it anew after an upgrade.
"""


def init_command(
    location: Location,
    file: File = None,
) -> None:
    """Write a starter jobfile, and beside it the schema that editors check it by.

    Example: pycron init
    """
    from pycron_cli.docgen.schema import jobfile_schema

    location = location.at(file or location.named_file or LOCAL_FILE)
    path = _toml_path(location)
    try:
        edits.create_file(path, _SCHEMA_LINES + edits.STARTER)
    except FileExistsError:
        raise CommandError(
            f"{short_path(path)} already exists; `pycron edit` opens it", FAILED
        ) from None
    with suppress(FileExistsError):
        edits.create_file(os.path.join(os.path.dirname(path), _SCHEMA_FILE), jobfile_schema())
    argument = "" if short_path(path) == LOCAL_FILE else f" {short_path(path)}"
    say(f"Wrote {short_path(path)}. Try `pycron next{argument}`, then `pycron run{argument}`.")


def add_command(
    location: Location,
    name: Annotated[str, Argument(metavar="NAME", help="The new job's name.")],
    command: Annotated[
        list[str],
        Argument(
            metavar="COMMAND...", help="One shell command, or after -- a program and its arguments."
        ),
    ],
    schedule: Annotated[
        str | None, Option("--schedule", metavar="EXPR", help="A cron expression.")
    ] = None,
    calendar: Annotated[
        str | None, Option("--calendar", metavar="EXPR", help="A systemd calendar expression.")
    ] = None,
    every: Annotated[str | None, Option("--every", metavar="SPAN", help="A fixed rate.")] = None,
    at: Annotated[
        str | None,
        Option("--at", metavar="DATETIME", help="One date-time, such as 2027-03-01T09:00."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any other key, such as timeout=2h."),
    ] = None,
) -> None:
    """Add a job to the jobfile, keeping its comments.

    Example: pycron add backup "restic backup ~/work" --schedule "30 2 * * *" --set timeout=2h
    """
    path = _toml_path(location)
    option(name, name, check_name)
    triggers = {"schedule": schedule, "calendar": calendar, "every": every, "at": at}
    table: Table = {key: value for key, value in triggers.items() if value is not None}
    table["command"] = command[0] if len(command) == 1 else list(command)
    _add_settings(table, settings or [])
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with edits.editing(path):
        text = read_text(path) if os.path.exists(path) else ""
        if text.strip() and name in _whole(location).homes:
            raise CommandError(f"there is already a job named {name}; `pycron edit` changes it")
        reading = _save(location, {path: edits.with_job(text, name, table)}, about=f"jobs.{name}")
    job, now = next(each for each in reading.config.jobs if each.name == name), time.time()
    slot = job.timetable.next_after(now) if job.timetable else None
    first = (
        f" It is first due {zoned_time(job.zone, slot)} ({relative(slot, now)})." if slot else ""
    )
    say(f"Added {name} to {short_path(path)}.{first}")
    _reload_scheduler(location)


def remove_command(location: Location, words: Jobs = None, tags: Tags = None) -> None:
    """Remove jobs from the jobfile, keeping its comments.

    Example: pycron remove backup
    """
    with edits.editing(_toml_path(location)):
        homes = _whole(location).homes
        drafts: dict[str, str] = {}
        for job in (jobs := required(location, words, tags)):
            if (home := homes.get(job)) is None:
                raise no_such_job(job, homes)
            drafts[home.path] = edits.without_job(drafts.get(home.path, home.text), job)
        _save(location, drafts, about=None)
    for job in jobs:
        say(f"Removed {job} from {short_path(homes[job].path)}.")
    _reload_scheduler(location)


def edit_command(
    location: Location,
    file: File = None,
) -> None:
    """Edit the jobfile, as crontab -e does.

    It opens a copy in VISUAL or EDITOR, and replaces the file only if the copy has no errors.
    Otherwise what you typed is kept, and it says where.

    Example: EDITOR=nano pycron edit
    """
    location = location.at(file)
    path = location.source.path
    original = _text_now(path)
    draft = os.path.join(tempfile.mkdtemp(prefix="pycron-"), os.path.basename(path))
    start = original if original is not None else edits.STARTER if location.source.is_toml else ""
    edits.create_file(draft, start)
    try:
        saved = _edit_until_sound(location, draft, original, start)
    except BaseException:
        say(f"{short_path(path)} is unchanged. What you typed is in {draft}", stream=sys.stderr)
        raise
    shutil.rmtree(os.path.dirname(draft))
    say(f"Saved {short_path(path)}." if saved else "No changes.")
    if saved:
        _reload_scheduler(location)


def _edit_until_sound(location: Location, draft: str, original: str | None, start: str) -> bool:
    path, editor = (
        location.source.path,
        os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi",
    )
    while True:
        if status := subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", draft]):
            raise CommandError(f"the editor, {editor}, ended with status {status}", FAILED)
        try:
            if (text := read_text(draft)) == start:
                return False
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with edits.editing(path):
                if _text_now(path) != original:
                    raise CommandError("someone else changed the file meanwhile", FAILED)
                _save(location, {path: text}, about="")
            return True
        except JobfileError as error:
            show_diagnostics(error.diagnostics, sys.stderr)
            if not (sys.stdin.isatty() and confirm("Edit it again?", default=True)):
                raise CommandError("the edit has errors", USAGE) from None


def _text_now(path: str) -> str | None:
    return read_text(path) if os.path.exists(path) else None


def _toml_path(location: Location) -> str:
    if not location.source.is_toml:
        fix = "use a name that ends in .toml; `pycron import` converts a crontab"
        raise CommandError(f"{short_path(location.source.path)} would be read as a crontab; {fix}")
    return location.source.path


def _whole(location: Location) -> Reading:
    """The jobfile as it is. It may have errors, which the edit could mend, but it must be TOML."""
    if any(document.damaged for document in location.reading.documents):
        location.reading.sound()
    return location.reading


def _add_settings(table: Table, pairs: list[str]) -> None:
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise CommandError(f'--set: "{pair}" has no value; write it as timeout=2h')
        value: Any = text
        if key.startswith("env."):
            table["env"] = table.get("env", {}) | {key.removeprefix("env."): text}
            continue
        if key not in ("description", "stdin"):
            with suppress(tomli.TOMLDecodeError):
                value = tomli.loads(f"value = {text}")["value"]
        if key == "env" and not isinstance(value, dict):
            raise CommandError("--set: write a variable as env.NAME=value")
        table[key] = value


def _save(location: Location, drafts: dict[str, str], about: str | None) -> Reading:
    """Write the files if the jobfile stays sound, and show the warnings under the key `about`."""
    reading = read(location.source, drafts=drafts)
    reading.sound()
    for path, text in drafts.items():
        (edits.replace_file if os.path.exists(path) else edits.create_file)(path, text)
    if about is not None:
        advise(reading, time.time())
        relevant = (
            each for each in reading.diagnostics if f"{each.key}.".startswith(about and f"{about}.")
        )
        show_diagnostics(relevant, sys.stderr)
    return reading


def _reload_scheduler(location: Location) -> None:
    with suppress(NotRunningError):
        request_reload(location.folder)
