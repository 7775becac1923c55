"""`pycron list`."""

import time

from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json
from pycron_cli.render.schedulers import schedulers_json, schedulers_table
from pycron_cli.render.terminal import aside, print_json, say_lines
from pycron_cli.reports.schedulers import schedulers


def list_command(location: Location, json: Json = False) -> None:
    """List this user's schedulers, running or not.

    With no jobfile at hand, other commands use the one that is running, or the only one there is.
    One that is shown with a STATE DIR is reached only through --state-dir.

    Example: pycron list
    """
    found = schedulers()
    if json:
        print_json(schedulers_json(found))
    elif found:
        say_lines(schedulers_table(found, time.time()))
    else:
        aside("There is no scheduler yet. `pycron start jobs.toml` starts one.")
