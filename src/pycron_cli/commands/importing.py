"""`pycron import`."""

import os
import sys
from typing import Annotated

from typer import Argument, Exit, Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.import_summary import show_summary
from pycron_cli.commands.location import Location
from pycron_cli.importers.crontabs import INSTALLED, STDIN
from pycron_cli.importers.export import as_addition, as_jobfile
from pycron_cli.importers.machine import survey_machine
from pycron_cli.importers.merging import Merger
from pycron_cli.importers.root import Root
from pycron_cli.importers.survey import Survey, installed_crontab
from pycron_cli.jobfile import edits
from pycron_cli.jobfile.files import MAX_BYTES, read_stream, read_text, source_for, too_large
from pycron_cli.jobfile.load import read
from pycron_cli.model.config import Source
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.render.terminal import show_diagnostics


def import_command(
    location: Location,
    paths: Annotated[
        list[str] | None,
        Argument(
            metavar="[PATH|-]...",
            help="Crontabs, timers and folders, or - for stdin. By default, crontab -l.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="FILE", help="Write this new file, not stdout."),
    ] = None,
    append: Annotated[
        bool, Option("--append", help="Add the jobs that it lacks to the jobfile, or to -o.")
    ] = False,
    machine: Annotated[
        bool, Option("--machine", help="Find all of this machine's jobs that you may read.")
    ] = False,
    root: Annotated[
        str | None, Option("--root", metavar="DIR", help="The same for a machine mounted here.")
    ] = None,
) -> None:
    """Convert crontabs, anacrontabs and systemd timers to a jobfile.

    It changes nothing but the jobfile. It ends with what it imported, what it skipped and why, and
    the commands that switch the originals off.

    Example: pycron import --machine -o jobs.toml
    """
    named = paths or ([location.named_file] if location.named_file and not append else [])
    target = output or (location.source.path if append else None)
    if target and not target.lower().endswith(".toml"):
        raise CommandError(f"{target} would be read as a crontab; use a name that ends in .toml")
    if root and not os.path.isdir(root):
        raise CommandError(f"--root: there is no folder {root}")
    if machine or root:
        is_unsafe = location.source.allow_unsafe_permissions
        survey = survey_machine(Root(root or "/"), location.dialect, is_unsafe)
        _add_named(survey, paths or [])
    else:
        survey = Survey(Root(), location.system, location.dialect)
        _add_named(survey, named or [INSTALLED])
    if survey.errors and not any(each.drafts for each in survey.conversions):
        raise JobfileError(survey.errors)
    warnings = [each for found in survey.conversions for each in found.document.diagnostics]
    show_diagnostics(dict.fromkeys(survey.errors + warnings), sys.stderr)
    if append and target and os.path.exists(target):
        with edits.editing(target):
            merger = _append(survey, source_for(target))
    else:
        merger = _create(survey, target)
    show_summary(survey, merger, target)
    if survey.errors:
        raise Exit(FAILED)


def _add_named(survey: Survey, paths: list[str]) -> None:
    for path in dict.fromkeys(paths):
        if path == "-":
            survey.add_crontab(STDIN, text=read_stream(sys.stdin.buffer, STDIN))
        elif path == INSTALLED:
            survey.add_crontab(INSTALLED, text=installed_crontab())
        else:
            survey.add_path(source_for(path).path)
    survey.finish()


def _create(survey: Survey, path: str | None) -> Merger:
    merger = Merger(survey.conversions)
    text = as_jobfile(merger.drafts, merger.sections)
    if len(text.encode()) > MAX_BYTES:
        raise too_large(path or "the result")
    if not path:
        sys.stdout.buffer.write(text.encode())
        return merger
    try:
        edits.create_file(path, text)
    except FileExistsError:
        fix = "--append adds to it"
        raise CommandError(
            f"{path} already exists, and is never overwritten; {fix}", FAILED
        ) from None
    return merger


def _append(survey: Survey, source: Source) -> Merger:
    old = read_text(source.path)
    existing = read(source, drafts={source.path: old if old.strip() else "[jobs]"})
    existing.sound()
    merger, main = Merger(survey.conversions, existing), existing.documents[0]
    if not merger.drafts:
        return merger
    pools = merger.sections["pools"]
    if pools and "pools" in main.tables:  # TOML lets a table be opened only once
        old, merger.sections["pools"] = edits.with_pools(old, pools), {}
    addition = as_addition(merger.drafts, merger.sections, main.tables.get("defaults", {}))
    text = old + ("" if not old else "\n" if old.endswith("\n") else "\n\n") + addition
    if len(text.encode()) > MAX_BYTES:
        raise too_large(source.path)
    result = read(source, drafts={source.path: text})
    if result.documents[0].damaged:
        fix = "import into a file of its own, and name that under [settings] include"
        raise CommandError(f"{source.path} has inline tables, which cannot be added to; {fix}")
    result.sound()
    edits.replace_file(source.path, text)
    return merger
