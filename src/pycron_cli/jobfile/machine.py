"""The machine's own time zone, for jobs that name none."""

import os
import warnings
from functools import cache
from typing import Any
from zoneinfo import ZoneInfoNotFoundError

from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.zone import Zone, zone_named


class _UnnamedZone(Zone):
    """From a copied /etc/localtime: another process can only find it the same way."""

    def __reduce__(self) -> tuple[Any, ...]:
        return machine_zone, ()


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
        return _UnnamedZone("local time", rules)
