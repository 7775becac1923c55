"""Starting and stopping the scheduler: `run`, `start`, `stop`, `restart` and `reload`."""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace
from typer import Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location, file_or_job
from pycron_cli.commands.options import File, Json
from pycron_cli.jobfile.files import in_real_folder
from pycron_cli.model.config import Source
from pycron_cli.model.control import (
    NOT_UNDERSTOOD,
    Affected,
    Reload,
    Reloaded,
    Restart,
    SchedulerView,
    Status,
    Stop,
)
from pycron_cli.model.phrases import rename_phrases
from pycron_cli.model.text import plural
from pycron_cli.render.terminal import aside, print_json, say, short_path, show_diagnostics
from pycron_cli.runtime.control.client import NoAnswerError, NotRunningError, RequestError, ask
from pycron_cli.runtime.daemon.launch import Plan, run_here, start_daemon
from pycron_cli.store.folder import StateFolder

if TYPE_CHECKING:
    from pycron_cli.jobfile.load import Reading

_MOST_WARNINGS = 5
_SLOWEST_RESTART = 120.0


def run_command(
    location: Location,
    file: File = None,
    once: Annotated[
        bool, Option("--once", help="Settle what is due, wait for it, and exit.")
    ] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Do not show the jobs' output.")] = False,
    daemon: Annotated[bool, Option("--daemon", help="The same as pycron start.")] = False,
    json: Json = False,
) -> None:
    """Run the scheduler in the foreground.

    It shows starts, results and job output. Ctrl-C waits for running jobs, and a second one ends
    them.

    Example: pycron run jobs.toml
    """
    location = _whole_file("trigger", *file_or_job(file, location))
    if daemon and once:
        raise CommandError("--once runs in the foreground, so it cannot go with --daemon")
    if daemon:
        _start(location, json)
    else:
        reading = _checked(location.source)
        folder = location.claim_folder(reading.config.settings.name)
        plan = Plan(location.source, folder.path, "json" if json else "text", quiet, once)
        run_here(reading.config, reading.texts, plan)


def start_command(
    location: Location,
    file: File = None,
    json: Json = False,
) -> None:
    """Start the scheduler as a daemon.

    It returns once the daemon is scheduling, or with the daemon's error.

    Example: pycron start jobs.toml
    """
    _start(_whole_file("trigger", *file_or_job(file, location)), json)


def stop_command(
    location: Location,
    file: File = None,
    now: Annotated[bool, Option("--now", help="End running jobs, as a timeout would.")] = False,
    json: Json = False,
) -> None:
    """Stop the scheduler, once its running jobs have ended.

    Example: pycron stop --now
    """
    folder = _whole_file("cancel", *file_or_job(file, location)).folder
    awaited_revival = folder.awaits_revival()
    if not folder.is_locked():
        folder.cancel_revival()
    try:
        running = sorted(
            {each.job for each in ask(folder, Stop(now)) if isinstance(each, Affected)}
        )
    except NotRunningError:
        folder.cancel_revival()
        if not awaited_revival:
            raise
        running = []
    if running and not json:
        how = "Ending {}." if now else "Waiting for {} to end; `pycron stop --now` ends them."
        say(how.format(", ".join(running)))
        sys.stdout.flush()
    folder.wait_until_unlocked()
    if json:
        print_json([{"stopped": True, "waited_for": running}])
    else:
        say("Stopped.")


def restart_command(
    location: Location,
    file: File = None,
    json: Json = False,
) -> None:
    """Restart the scheduler, handing running jobs over.

    The jobfile is checked first. If no scheduler is running, one is started. Use it after an
    upgrade, or to give a daemon the variables of this shell.

    Example: pycron restart
    """
    location = _whole_file("trigger", *file_or_job(file, location))
    try:
        old = _view(location.folder)
    except NotRunningError:
        return _start(location, json)
    source = _source_after_restart(old.source, location)
    loaded = _checked(source)
    try:
        list(ask(location.folder, Restart(dict(os.environ), sys.executable, source)))
    except RequestError as error:
        if error.failure.message != NOT_UNDERSTOOD:
            raise
        _kill(old, location.folder)
        return _start_daemon(loaded, location.folder, json, "Restarted")
    deadline = time.monotonic() + _SLOWEST_RESTART
    while time.monotonic() < deadline:
        with suppress(NoAnswerError):
            if (new := _view(location.folder)).since != old.since:
                return _announce("Restarted", new, location.folder, json)
        time.sleep(0.02)
    raise CommandError(f"the scheduler has not come back; see {location.folder.daemon_log}", FAILED)


def reload_command(
    location: Location,
    file: File = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would change.")] = False,
    json: Json = False,
) -> None:
    """Make the scheduler read its jobfile again.

    Running jobs and unchanged schedules are left alone. If the file has errors, the jobs stay as
    they were.

    Example: pycron reload --dry-run
    """
    folder = file_or_job(file, location)[0].folder
    request_reload(folder, dry_run, json)
    if not (dry_run or json):
        _show_troubles(_view(folder))


def request_reload(folder: StateFolder, dry_run: bool = False, json: bool = False) -> None:
    (found,) = ask(folder, Reload(dry_run))
    assert isinstance(found, Reloaded)
    if json:
        names = {"added": found.added, "changed": found.changed, "removed": found.removed}
        return print_json(
            [
                names
                | {
                    "settings_changed": found.settings_changed,
                    "dry_run": dry_run,
                    "renamed": found.renamed,
                    "pauses_lost": found.pauses_lost,
                }
            ]
        )
    groups = (
        ("+", "green", found.added),
        ("~", "yellow", found.changed),
        ("-", "red", found.removed),
    )
    for sign, colour, jobs in groups:
        for name in jobs:
            say((f"{sign} {name}", colour))
    for sentence in rename_phrases(found.renamed, found.pauses_lost):
        say((f"! {sentence}", "yellow"))
    counts = f"{len(found.added)} added, {len(found.changed)} changed, {len(found.removed)} removed"
    settings = "; settings changed" if found.settings_changed else ""
    return say(f"{'With a reload:' if dry_run else 'Reloaded:'} {counts}{settings}.")


def _source_after_restart(old: Source, location: Location) -> Source:
    """The path that is typed now, if the jobfile has moved there or that is a link to it."""
    typed = location.source.path
    has_moved = location.is_by_jobfile and os.path.exists(typed) and not os.path.exists(old.path)
    return replace(old, path=typed) if has_moved or in_real_folder(typed) == old.path else old


def _whole_file(instead: str, location: Location, job: str | None) -> Location:
    if job:
        raise CommandError(
            f"{job} is a job, and this is for a whole jobfile; try `pycron {instead} {job}`"
        )
    return location


def _checked(source: Source) -> "Reading":
    from pycron_cli.importers.rivals import warn_of_rivals
    from pycron_cli.jobfile.advice import advise
    from pycron_cli.jobfile.load import read

    reading = read(source, to_run=True)
    reading.sound()
    warn_of_rivals(reading)
    advise(reading, time.time(), most=_MOST_WARNINGS + 1)
    show_diagnostics(reading.config.left_out, sys.stderr)
    for error in reading.config.left_out:
        aside(f"{short_path(error.file)} is left out until it is mended. The other files run.")
    warnings = [each for each in reading.diagnostics if each.severity == "warning"]
    show_diagnostics(warnings[:_MOST_WARNINGS], sys.stderr)
    if len(warnings) > _MOST_WARNINGS:
        aside("`pycron check` shows the other warnings.")
    return reading


def _start(location: Location, json: bool) -> None:
    reading = _checked(location.source)
    _start_daemon(reading, location.claim_folder(reading.config.settings.name), json, "Started")


def _start_daemon(reading: "Reading", folder: StateFolder, json: bool, verb: str) -> None:
    if error := start_daemon(reading.config, reading.texts, folder):
        raise CommandError(error, FAILED)
    _announce(verb, _view(folder), folder, json)


def _kill(old: SchedulerView, folder: StateFolder) -> None:
    """For a scheduler too old to hand over. Its jobs outlive it, and the next one adopts them."""
    if not (old.daemon and _is_ours(old.pid, folder)):
        fix = "stop it and start it again, in the way that it was started"
        raise CommandError(f"pycron {old.version} cannot hand over to this one; {fix}", FAILED)
    os.kill(old.pid, signal.SIGKILL)
    folder.wait_until_unlocked()


def _is_ours(pid: int, folder: StateFolder) -> bool:
    """A scheduler in a container gives a pid that means something else out here."""
    if os.stat(folder.socket).st_uid != os.geteuid():
        return False
    with suppress(FileNotFoundError), open(f"/proc/{pid}/cmdline", "rb") as file:
        return b"pycron_cli.runtime" in file.read()
    return not os.path.exists("/proc/self")


def _view(folder: StateFolder) -> SchedulerView:
    (view,) = ask(folder, Status(jobs=False))
    assert isinstance(view, SchedulerView)
    return view


def _announce(verb: str, view: SchedulerView, folder: StateFolder, json: bool) -> None:
    if json:
        print_json(
            [{"pid": view.pid, "jobs": view.jobs, "file": view.source.path, "state": folder.path}]
        )
    else:
        jobs, file = plural(view.jobs, "job"), short_path(view.source.path)
        say((verb, "green"), f" with {jobs} from {file} (pid {view.pid}).")
        say(("State is in " + short_path(folder.path), "dim"))
    _show_troubles(view)


def _show_troubles(view: SchedulerView) -> None:
    for trouble in view.troubles:
        say(("warning: ", "bold yellow"), trouble, stream=sys.stderr)
