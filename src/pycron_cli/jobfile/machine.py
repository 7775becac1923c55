"""The machine's own time zone, for jobs that name none."""

import os
import warnings
from functools import cache
from zoneinfo import ZoneInfoNotFoundError

from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.zone import Zone, zone_named

UNNAMED = "local time"  # from a copied /etc/localtime, which does not say its name


@cache
def machine_zone() -> Zone:
    name = os.environ.get("TZ", "").removeprefix(":")
    try:
        if name and not os.path.isabs(name):
            return zone_named(name)
        from tzlocal import get_localzone

        with warnings.catch_warnings(action="ignore"):
            rules = get_localzone()
    except (InvalidValueError, ZoneInfoNotFoundError, ValueError, OSError):
        cause = (
            f'TZ="{name}" is not an IANA zone' if name else "this machine's time zone is unclear"
        )
        raise InvalidValueError(cause, 'set TZ to a name such as "Europe/Berlin"') from None
    try:
        return zone_named(str(rules))
    except InvalidValueError:
        return Zone(UNNAMED, rules)
