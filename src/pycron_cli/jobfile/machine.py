"""The machine's own time zone, for jobs that name none, and the files that define zones."""

import os
import time
import warnings
import zoneinfo
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from zoneinfo import ZoneInfoNotFoundError

from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.zone import UNNAMED, Zone, zone_named


@cache
def machine_zone() -> Zone:
    name = os.environ.get("TZ", "").removeprefix(":")
    try:
        if name and not os.path.isabs(name):
            return zone_named(name)
        from tzlocal import reload_localzone

        with warnings.catch_warnings(action="ignore"):
            rules = reload_localzone()
    except (InvalidValueError, ZoneInfoNotFoundError, ValueError, OSError):
        cause = (
            f'TZ="{name}" is not an IANA zone' if name else "this machine's time zone is unclear"
        )
        raise InvalidValueError(cause, 'set TZ to a name such as "Europe/Berlin"') from None
    try:
        return zone_named(str(rules))
    except InvalidValueError:
        return Zone(UNNAMED, rules)


def zone_files(zones: Iterable[Zone]) -> tuple[str, ...]:
    """Every path at which a change could alter the machine's zone, or these zones' rules."""
    names = sorted({zone.name for zone in zones} - {UNNAMED, "UTC"})
    package = find_spec("tzdata") if names else None
    folders = [
        *zoneinfo.TZPATH,
        *(f"{each}/zoneinfo" for each in (package and package.submodule_search_locations) or ()),
    ]
    named = os.environ.get("TZ", "").removeprefix(":")
    own = [named] * os.path.isabs(named) if named else ["/etc/localtime", "/etc/timezone"]
    return *own, *(f"{folder}/{name}" for folder in folders for name in names)


def forget_zones() -> None:
    """Have each zone read anew when it is next asked for."""
    zoneinfo.ZoneInfo.clear_cache()
    zone_named.cache_clear()
    machine_zone.cache_clear()
    time.tzset()
