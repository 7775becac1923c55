import random
from datetime import date, datetime
from importlib.resources import files
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from pycron_cli.schedule.dst import note_on
from pycron_cli.schedule.limits import NO_LIMITS, Limits
from pycron_cli.schedule.zone import day_number
from tests.support.times import at, cron, every


@pytest.mark.parametrize(
    ("text", "zone", "after", "expected"),
    [
        ("30 2 * * *", "Europe/Berlin", "2027-03-27T12:00+01:00",
         ["2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"]),
        ("0,30 2,3 * * *", "Europe/Berlin", "2027-03-28T00:00+01:00",
         ["2027-03-28T03:00:00+02:00", "2027-03-28T03:30:00+02:00"]),
        ("30 * * * *", "Europe/Berlin", "2027-03-28T01:00+01:00",
         ["2027-03-28T01:30:00+01:00", "2027-03-28T03:30:00+02:00"]),
        ("30 2 * * *", "Europe/Berlin", "2027-10-31T00:00+02:00",
         ["2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"]),
        ("30 2 * * *", "Europe/Berlin", "2027-10-31T02:10+01:00",
         ["2027-11-01T02:30:00+01:00"]),
        ("30 * * * *", "Europe/Berlin", "2027-10-31T02:00+02:00",
         ["2027-10-31T02:30:00+02:00", "2027-10-31T02:30:00+01:00"]),
        ("15 2 * * *", "Australia/Lord_Howe", "2027-10-03T00:00+10:30",
         ["2027-10-03T02:30:00+11:00"]),
        ("0 0 * * *", "America/Havana", "2027-03-13T12:00-05:00",
         ["2027-03-14T01:00:00-04:00", "2027-03-15T00:00:00-04:00"]),
        ("0 12 * * *", "Pacific/Apia", "2011-12-29T13:00-10:00",
         ["2011-12-31T00:00:00+14:00", "2011-12-31T12:00:00+14:00"]),
        ("0 */30 2 31 10 * 2027", "Europe/Berlin", "2027-10-31T02:45+02:00",
         ["2027-10-31T02:00:00+01:00", "2027-10-31T02:30:00+01:00"]),
    ],
)  # fmt: skip
def test_dst(text, zone, after, expected):
    timetable = cron(text, zone=zone)
    slots = islice(timetable.slots(at(after)), len(expected))
    assert [timetable.zone.iso(slot) for slot in slots] == expected


def wall_clock(name, start, end):
    """Each minute's instant, with what the clock shows then, in minutes since 1970."""
    rules = ZoneInfo(name)
    return [
        (t, (t + int(datetime.fromtimestamp(t, rules).utcoffset().total_seconds())) // 60)
        for t in range(start, end, 60)
    ]


def slow_slots(clock, minutes, hours, fixed):
    """Watch the wall clock minute by minute, as a person with the DST table would."""

    def matches(wall):
        return wall % 60 in minutes and wall // 60 % 24 in hours

    latest_seen = clock[0][1]
    for instant, wall in clock[1:]:
        newly_passed = range(latest_seen + 1, wall + 1)
        if any(map(matches, newly_passed)) if fixed else matches(wall):
            yield instant
        latest_seen = max(latest_seen, wall)


def transitions(name):
    """Found without the code under test: a week with a change, then its hour."""
    rules = ZoneInfo(name)

    def changes(instants):
        offsets = [datetime.fromtimestamp(t, rules).utcoffset() for t in instants]
        return [t for t, a, b in zip(instants, offsets, offsets[1:], strict=False) if a != b]

    week = 7 * 86400
    weeks = changes(range(int(at("1980-01-01T00:00Z")), int(at("2030-01-01T00:00Z")), week))
    chosen = {*weeks[-2:], *random.Random(name).sample(weeks, min(2, len(weeks)))}
    return [
        hour for start in sorted(chosen) for hour in changes(range(start, start + week + 1, 3600))
    ]


def distinct_zones():
    """One name for each set of rules, as many names are links to the same file."""
    package = files("tzdata")
    names = package.joinpath("zones").read_text().split()
    by_rules = {package.joinpath("zoneinfo", name).read_bytes(): name for name in names}
    return sorted(by_rules.values())


def test_every_zone_agrees_with_a_minute_by_minute_search():
    rng = random.Random(4)
    kinds = set()
    for name in distinct_zones():
        for hour in transitions(name):
            clock = wall_clock(name, hour - 4 * 3600, hour + 5 * 3600)
            before, after = clock[4 * 60][1], clock[5 * 60][1]
            kinds.add((after - before - 60, before // 1440 != after // 1440))
            hours = {wall // 60 % 24 for wall in (before, before + 60, after)}
            minutes = set(rng.sample([0, 15, 30, 45, 59], 2))
            listed = [",".join(map(str, values)) for values in (minutes, hours)]
            for text, *rule in [
                (f"{listed[0]} {listed[1]} * * *", minutes, hours, True),
                (f"{listed[0]} * * * *", minutes, range(24), False),
                (f"*/20 {listed[1]} * * *", (0, 20, 40), hours, False),
            ]:
                timetable, expected = cron(text, zone=name), list(slow_slots(clock, *rule))
                for start in (clock[0][0], *(hour + rng.randrange(-1800, 7200) for _ in range(3))):
                    later = [slot for slot in expected if slot > start]
                    assert list(timetable.slots(start, clock[-1][0])) == later, (name, text, start)
                    assert timetable.count(start, clock[-1][0]) == len(later), (name, text, start)
    assert {(60, False), (-60, False), (30, False), (-30, False), (60, True)} <= kinds


def test_counting_and_looking_back_agree_with_walking():
    rng = random.Random(5)
    for _ in range(150):
        start = at(rng.choice(["2027-03-26T00:00Z", "2027-10-29T00:00Z"])) + rng.uniform(
            0, 3 * 86400
        )
        end = start + rng.uniform(0, 3 * 86400)
        day = int(start // 86400) + rng.randint(0, 2)
        limits = rng.choice([NO_LIMITS, Limits(start + 5000, end - 5000, frozenset({day}))])
        timetable = rng.choice([
            every(rng.choice([77.7, 600, 3600.001]), limits),
            cron("*/5 * * * *", "0-30 2 * * *", zone="Europe/Berlin", limits=limits),
            cron("*/20 0-9 1-3 * * *", zone="Europe/Berlin", limits=limits),
        ])  # fmt: skip
        walked = list(timetable.slots(start, end))
        assert timetable.count(start, end) == len(walked)
        assert timetable.latest(start, end) == (walked[-1] if walked else None)
        assert timetable.newest(start, end, 25) == walked[-25:]


def test_a_year_of_seconds_is_counted():
    start, end = at("2027-01-01T00:00Z"), at("2028-01-01T00:00Z")
    assert cron("* * * * * *", zone="Europe/Berlin").count(start, end) == 365 * 86400


def test_every_is_a_multiple_since_the_epoch_and_never_repeats():
    slots = list(islice(every(0.1).slots(1_800_000_000.05), 5000))
    assert slots == [(18_000_000_001 + n) * 100 / 1000 for n in range(5000)]


def test_limits_use_the_jobs_zone():
    limits = Limits(except_days=frozenset({day_number(date(2027, 1, 2))}))
    timetable = cron("0 0,23 * * *", zone="Asia/Tokyo", limits=limits)
    slots = islice(timetable.slots(at("2027-01-01T12:00+09:00")), 2)
    assert list(slots) == [at("2027-01-01T23:00+09:00"), at("2027-01-03T00:00+09:00")]


@pytest.mark.parametrize(
    ("text", "slot", "words"),
    [
        ("30 2 * * *", "2027-03-28T03:00+02:00", "clocks skip 02:30, so it runs at 03:00"),
        ("30 2 * * *", "2027-03-29T02:30+02:00", ""),
        ("30 * * * *", "2027-03-28T03:30+02:00", "clocks skip 1h from 02:00, and its slots too"),
        (
            "30 2 * * *",
            "2027-10-31T02:30+02:00",
            "02:30 comes twice, and it runs only the first time",
        ),
        ("30 * * * *", "2027-10-31T02:30+01:00", "02:30 comes twice: this is the second"),
    ],
)
def test_dst_in_words(text, slot, words):
    assert note_on(cron(text, zone="Europe/Berlin"), at(slot)) == words
