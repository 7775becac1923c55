"""`completion`, `man` and `schema`."""

import shutil
import subprocess
import sys
import tempfile
from typing import Annotated

from typer import Argument, Exit, Option

from pycron_cli.commands.app import SUMMARY, command_tree
from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import option
from pycron_cli.docgen import completions, manual
from pycron_cli.docgen.outline import outlines
from pycron_cli.docgen.schema import jobfile_schema
from pycron_cli.jobfile.values import keyword


def completion_command(
    location: Location,
    shell: Annotated[str, Argument(metavar="bash|zsh|fish", help="The shell.")],
) -> None:
    """Print a shell's completion script.

    Example: source <(pycron completion bash)
    """
    scripts = {"bash": completions.bash, "zsh": completions.zsh, "fish": completions.fish}
    sys.stdout.write(
        scripts[option("completion", shell, keyword(*scripts))](outlines(command_tree()))
    )


def man_command(
    location: Location,
    section: Annotated[
        str, Argument(metavar="[1|5]", help="1 for the commands, 5 for the jobfile.")
    ] = "1",
    roff: Annotated[bool, Option("--roff", help="Print the page's source.")] = False,
) -> None:
    """Open the manual.

    Example: pycron man 5
    """
    if option("man", section, keyword("1", "5")) == "1":
        page = manual.command_page(SUMMARY, outlines(command_tree()))
    else:
        page = manual.jobfile_page()
    if roff:
        sys.stdout.write(page)
        return
    if not (viewer := shutil.which("man") or shutil.which("mandoc")):
        raise CommandError("there is no man program here; each command has --help", FAILED)
    with tempfile.NamedTemporaryFile("w", prefix="pycron-", suffix=f".{section}") as file:
        file.write(page)
        file.flush()
        status = subprocess.call([viewer, file.name])
    raise Exit(status)


def schema_command(location: Location) -> None:
    """Print the jobfile's JSON Schema, for editors.

    Most TOML editors use it when the jobfile starts with #:schema ./jobs.schema.json

    Example: pycron schema > jobs.schema.json
    """
    sys.stdout.write(jobfile_schema())
