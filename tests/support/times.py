from datetime import datetime

from pycron_cli.schedule.grammar import parse_cron
from pycron_cli.schedule.limits import NO_LIMITS
from pycron_cli.schedule.timetable import Calendar, Every
from pycron_cli.schedule.zone import UTC_ZONE, zone_named


def at(text):
    return datetime.fromisoformat(text).timestamp()


def cron(*texts, zone="UTC", limits=NO_LIMITS):
    return Calendar(zone_named(zone), limits, tuple(map(parse_cron, texts)))


def every(seconds, limits=NO_LIMITS):
    return Every(UTC_ZONE, limits, round(seconds * 1000))
