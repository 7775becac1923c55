"""Times as people type them on the command line."""

import re
from datetime import date, datetime, timedelta
from datetime import time as time_of_day
from typing import Literal

from pycron_cli.commands.errors import CommandError
from pycron_cli.jobfile import dates, values
from pycron_cli.schedule.limits import TICK
from pycron_cli.schedule.zone import DAY, Zone

Way = Literal["ago", "ahead"]

_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DAY_AND_TIME = re.compile(
    r"(yesterday|today|tomorrow)? ?(?:([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2})?))?"
)
_SPAN = re.compile(r"(in |\+|-)?([0-9.]+ ?[a-su-z].*?)( ago)?")


def read_time(name: str, text: str, zone: Zone, now: float, way: Way) -> float:
    """`way` decides what `2h` and `09:00` mean."""
    try:
        return _instant(" ".join(text.lower().split()), zone, now, 1 if way == "ahead" else -1)
    except ValueError:
        forms = "2027-03-01T09:00:00+01:00, 2027-03-01 09:00, 09:00, yesterday 02:30 or 2h"
        raise CommandError(f'{name}: "{text}" is not a time; write {forms}') from None


def read_end_time(name: str, text: str, zone: Zone, now: float, way: Way) -> float:
    """A day with no time of day is taken to its end."""
    instant = read_time(name, text, zone, now, way)
    if text.strip().lower() in _DAYS or re.fullmatch(r"\s*[0-9]{4}-?[0-9]{2}-?[0-9]{2}\s*", text):
        return zone.first_instant((zone.day_at(instant) + 1) * DAY) - TICK
    return instant


def _instant(text: str, zone: Zone, now: float, sign: int) -> float:
    if text == "now":
        return now
    if text and (match := _DAY_AND_TIME.fullmatch(text)):
        clock = time_of_day.fromisoformat(f"{int(match[2] or 0):02}{match[3] or ''}")

        def on(days: int) -> float:
            return zone.instant(datetime.combine(zone.local(now).date() + timedelta(days), clock))

        if match[1]:
            return on(_DAYS[match[1]])
        return on(0) if (on(0) - now) * sign >= 0 else on(sign)
    if match := _SPAN.fullmatch(text):
        sign = -1 if match[3] or match[1] == "-" else 1 if match[1] else sign
        return now + sign * values.duration(match[2])
    moment: date = dates.moment(text)
    return zone.instant(
        moment if isinstance(moment, datetime) else datetime.combine(moment, time_of_day())
    )
