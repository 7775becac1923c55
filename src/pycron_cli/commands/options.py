"""Arguments and options that several commands share. Completion goes by their metavars."""

from typing import Annotated, get_args

from typer import Argument, Option

from pycron_cli.commands.errors import CommandError
from pycron_cli.jobfile.values import Reader, T
from pycron_cli.model.config import Dialect
from pycron_cli.schedule.errors import InvalidValueError

File = Annotated[str | None, Argument(metavar="[FILE]", help="The jobfile, or a crontab.")]
ConfigFile = Annotated[
    str | None,
    Option(
        "-c",
        "--config",
        metavar="FILE",
        help="The jobfile. By default PYCRON_FILE, or jobs.toml here or in ~/.config/pycron.",
    ),
]
StateDir = Annotated[
    str | None,
    Option(
        "--state-dir",
        metavar="DIR",
        help="The state folder. By default PYCRON_STATE_DIR, or one in ~/.local/state/pycron.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines and nothing else.")]
System = Annotated[
    bool, Option("--system", help="The crontab has a user column, or is a folder like /etc/cron.d.")
]
Unsafe = Annotated[
    bool,
    Option("--allow-unsafe-permissions", help="Accept a jobfile that others may write to."),
]
DialectName = Annotated[
    str | None,
    Option(
        "--dialect",
        metavar="DIALECT",
        help=f"Which cron the crontab is for: {', '.join(get_args(Dialect))}.",
    ),
]
Node = Annotated[
    str | None, Option("--node", metavar="NAME", help="In a cluster, only this node's history.")
]
Raw = Annotated[bool, Option("--raw", help="Print the output's exact bytes, control codes too.")]


def option(name: str, text: str, read: Reader[T]) -> T:
    """Reads a value as a jobfile would, and names the option in any error."""
    try:
        return read(text)
    except InvalidValueError as invalid:
        raise CommandError(f"{name}: {invalid}") from None
