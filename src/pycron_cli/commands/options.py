"""Arguments and options that several commands share. Completion goes by their metavars."""

from typing import Annotated, get_args

from typer import Argument, Option

from pycron_cli.model.config import Dialect

File = Annotated[str | None, Argument(metavar="[FILE]", help="The jobfile, or a crontab.")]
FileOrJob = Annotated[
    str | None, Argument(metavar="[FILE|JOB]", help="The jobfile, a crontab, or one job's name.")
]
JobName = Annotated[str, Argument(metavar="JOB", help="The job's name.")]
ConfigFile = Annotated[
    str | None,
    Option(
        "-c",
        "--config",
        metavar="FILE",
        help="The jobfile. Else PYCRON_FILE, ./jobs.toml, ~/.config/pycron/jobs.toml.",
    ),
]
StateDir = Annotated[
    str | None,
    Option(
        "--state-dir",
        metavar="DIR",
        help="The state folder. Else PYCRON_STATE_DIR, or one under ~/.local/state/pycron.",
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
    Option("--dialect", metavar="|".join(get_args(Dialect)), help="Whose crontab it is."),
]
Node = Annotated[
    str | None, Option("--node", metavar="NAME", help="In a cluster, only this node's history.")
]
