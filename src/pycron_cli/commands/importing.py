"""`pycron import`."""

import io
import os
import subprocess
import sys
from typing import Annotated

from typer import Argument, Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.jobfile.edits import create_file
from pycron_cli.jobfile.export import as_toml
from pycron_cli.jobfile.files import read_stream, source_for
from pycron_cli.jobfile.load import Reading, read
from pycron_cli.model.config import Source
from pycron_cli.model.text import one_line, plural
from pycron_cli.render.terminal import aside, show_diagnostics


def import_command(
    location: Location,
    crontab: Annotated[
        str | None,
        Argument(metavar="[CRONTAB|-]", help="A file, or - for stdin. Without it, crontab -l."),
    ] = None,
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="FILE", help="Write this new file, not stdout."),
    ] = None,
) -> None:
    """Convert a crontab to a jobfile that means the same.

    Example: pycron import -o jobs.toml
    """
    if output and not output.lower().endswith(".toml"):
        raise CommandError(f"{output} would be read as a crontab; use a name that ends in .toml")
    reading = _read(crontab or location.named_file, location.system)
    jobs = reading.sound().jobs
    show_diagnostics(reading.diagnostics, sys.stderr)
    text = as_toml(reading.documents)
    if output:
        try:
            create_file(output, text)
        except FileExistsError:
            raise CommandError(
                f"{output} already exists, and is never overwritten", FAILED
            ) from None
    else:
        sys.stdout.buffer.write(text.encode())
    aside(f"Imported {plural(len(jobs), 'job')}{f' into {output}' if output else ''}.")
    aside("Cron still runs the original: remove it there before you start pycron, or both will.")


def _read(path: str | None, system: bool) -> Reading:
    if path and path != "-":
        source = source_for(path, system)
        if source.is_toml:
            raise CommandError(f"{path} is a jobfile already, by its name")
        return read(source)
    name = "<stdin>" if path else "<crontab -l>"
    text = read_stream(sys.stdin.buffer if path else io.BytesIO(_installed_crontab()), name)
    return read(Source(name, system), drafts={name: text})


def _installed_crontab() -> bytes:
    try:
        listing = subprocess.run(["crontab", "-l"], capture_output=True)
    except FileNotFoundError:
        raise CommandError("there is no crontab program here; name a file to import") from None
    if listing.returncode:
        raise CommandError(f"crontab -l failed: {one_line(os.fsdecode(listing.stderr))}", FAILED)
    return listing.stdout
