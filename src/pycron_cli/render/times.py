"""Times as commands show them."""

from pycron_cli.schedule.spans import rough_span
from pycron_cli.schedule.zone import Zone


def local_time(zone: Zone, instant: float) -> str:
    return f"{zone.local(instant):%a %Y-%m-%d %H:%M:%S}"


def zoned_time(zone: Zone, instant: float) -> str:
    """For a time in a job's zone, which need not be the reader's."""
    return f"{local_time(zone, instant)} {zone.local(instant):%Z}"


def brief_time(zone: Zone, instant: float, now: float) -> str:
    """Only as much of the date as is not obvious."""
    moment, days = zone.local(instant), abs(zone.day_at(instant) - zone.day_at(now))
    return moment.strftime("%H:%M:%S" if days == 0 else "%a %H:%M" if days < 6 else "%Y-%m-%d")


def relative(instant: float, now: float) -> str:
    span = rough_span(max(round(abs(instant - now)), 1))
    return f"in {span}" if instant >= now else f"{span} ago"
