import json
import os
import random
import re
import subprocess
from datetime import UTC, datetime
from itertools import islice

import pytest

from pycron_cli.schedule.english import describe_cron
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.limits import NO_LIMITS
from pycron_cli.schedule.oncalendar import parse_calendar
from pycron_cli.schedule.timetable import Calendar
from pycron_cli.schedule.zone import DAY, UTC_ZONE
from tests.support import needs
from tests.support.jobfiles import config_of, reading
from tests.support.times import at


def timetable(text):
    event = parse_calendar(text)
    return Calendar(event.zone or UTC_ZONE, NO_LIMITS, (event.cron,))


def job(keys):
    return config_of(f'[jobs.a]\ncommand = "x"\n{keys}').jobs[0]


@needs.outside_cases
def test_outside_calendars():
    lines = (needs.CASES / "timers/calendars.jsonl").read_text().splitlines()
    assert lines
    for case in map(json.loads, lines):
        slots = islice(timetable(case["calendar"]).slots(at(case["after"])), 5)
        assert list(slots) == list(map(at, case["expect"])), case["calendar"]


def random_calendar(rng):
    def term(low, high):
        first, last = sorted(rng.randint(low, high) for _ in range(2))
        step = rng.randint(1, max(1, (high - low) // 3))
        return rng.choice(
            [f"{first:02}", f"{first}..{last}", f"{first}/{step}", f"{first}..{last}/{step}"]
        )

    def field(low, high):
        return (
            "*"
            if rng.random() < 0.4
            else ",".join(term(low, high) for _ in range(rng.randint(1, 2)))
        )

    first, last = sorted(rng.sample(range(7), 2))
    names = "Mon Tuesday wed THU Fri Sat Sun".split()
    weekdays = rng.choice(
        ["", "", names[last], f"{names[first]}..{names[last]}", f"{names[last]},{names[first]}"]
    )
    year = rng.choice(["", "*-", f"{field(2027, 2040)}-", f"{rng.randint(27, 40)}-"])
    day = rng.choice([f"-{field(1, 31)}", f"~{field(1, 25)}"])
    date = rng.choice(["", f"{year}{field(1, 12)}{day}"])
    time = f"{field(0, 23)}:{field(0, 59)}" + rng.choice(["", f":{field(0, 59)}"])
    zone = rng.choice(["", "", "UTC", "Europe/Berlin", "Asia/Kolkata", "America/New_York"])
    return " ".join(
        filter(None, (weekdays, date, rng.choice([time] * 3 + [""] * bool(date)), zone))
    )


def systemds_slots(text, after):
    """None if it refuses the expression. Each is asked for alone, in UTC."""
    program = needs.program("systemd-analyze", "systemd")
    argv = [program, "calendar", "--iterations=6", f"--base-time=@{after}", "--", text]
    answer = subprocess.run(argv, capture_output=True, text=True, env=os.environ | {"TZ": "UTC"})
    found = re.findall(r"(?:Next elapse|Iter\S* #\d+): \w+ (.{19})", answer.stdout)
    slots = [datetime.fromisoformat(each).replace(tzinfo=UTC).timestamp() for each in found]
    return None if answer.returncode else slots


def test_calendars_agree_with_systemd():
    rng, compared = random.Random(int(os.environ.get("SEED", 14))), 0
    for _ in range(int(os.environ.get("ROUNDS", 300))):
        text, after = random_calendar(rng), rng.randrange(1_800_000_000, 1_900_000_000)
        if not (theirs := systemds_slots(text, after)):
            continue
        ours = timetable(text)
        if not any(ours.zone.next_shift(slot - DAY, slot + DAY) for slot in (after, *theirs)):
            compared += 1
            slots = list(ours.slots(after, theirs[-1]))
            assert set(theirs) <= set(slots), (text, after)
            # When a step runs over the end of its field, systemd's search can jump a slot. Asked
            # from the second before, it must own that slot.
            for slot in sorted(set(slots) - set(theirs))[:3]:
                assert systemds_slots(text, int(slot) - 1)[0] == slot, (text, after)
            assert len(theirs) == 6 or ours.next_after(theirs[-1]) is None, (text, after)
    assert compared > 150


def test_daylight_saving_works_as_for_cron():
    for calendar, cron in (("02:30", "30 2 * * *"), ("*:0/20", "*/20 * * * *")):
        ours, crons = (
            job(f'timezone = "Europe/Berlin"\n{keys}').timetable
            for keys in (f'calendar = "{calendar}"', f'schedule = "{cron}"')
        )
        year = at("2027-01-01T00:00Z"), at("2028-01-01T00:00Z")
        assert list(ours.slots(*year)) == list(crons.slots(*year))


def test_a_zone_in_the_expression_is_the_jobs():
    assert job('calendar = ["daily Asia/Tokyo", "12:00 asia/tokyo"]').zone.name == "Asia/Tokyo"
    for keys in (
        'calendar = ["daily Asia/Tokyo", "daily UTC"]',
        'calendar = "daily Asia/Tokyo"\ntimezone = "UTC"',
    ):
        (error,) = reading(f'[jobs.a]\ncommand = "x"\n{keys}').diagnostics
        assert "one time zone" in error.cause


def test_stored_schedule_keys_are_as_they_were():
    assert job('schedule = "0 0 L * *"\ntimezone = "UTC"').schedule_key == 2171310117
    assert job('calendar = "*-*~2"').schedule_key != job('calendar = "*-*~3"').schedule_key


def test_days_from_the_end_in_words():
    assert describe_cron(parse_calendar("*-*~01").cron) == "at 00:00, on the last day of the month"
    assert "the 3rd day from the end" in describe_cron(parse_calendar("02~03").cron)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 9 * * 1", "goes under schedule"),
        ("dayly", '"daily"'),
        ("Sat..Mon", "backward"),
        ("*:*/5", "0/15"),
        ("*:0/90", 'every = "90m"'),
        ("24:00", "out of range"),
        ("02-30", "never comes"),
        ("*:*:0.5", "fraction"),
        ("daily Mars/Base", "time zone"),
        ("1," * 600 + "1:00", "limit"),
    ],
)
def test_errors_name_their_cause(text, words):
    with pytest.raises(InvalidValueError, match=re.escape(words)):
        parse_calendar(text)


def test_any_text_is_read_or_refused():
    rng, read = random.Random(3), 0
    for _ in range(5000):
        text = list(random_calendar(rng))
        text.insert(rng.randint(0, len(text)), rng.choice([*"*~-:./,@ 0é²\n", "..", "9" * 30]))
        try:
            read += bool(describe_cron(parse_calendar("".join(text)).cron))
        except InvalidValueError as invalid:
            assert invalid.cause
    assert read > 100
