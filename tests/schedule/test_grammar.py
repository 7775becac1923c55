import json
import random
from datetime import UTC, datetime
from itertools import islice

import pytest
from croniter import croniter
from cronsim import CronSim

from pycron_cli.schedule.cron import members
from pycron_cli.schedule.english import describe
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.grammar import DAY_OF_WEEK, FIELDS, field_bits, parse_cron
from pycron_cli.schedule.spans import format_span, rough_span
from pycron_cli.schedule.zone import zone_named
from tests.support.needs import CASES, outside_cases
from tests.support.times import at, cron


@outside_cases
def test_outside_cases():
    cases = [json.loads(line) for line in (CASES / "schedules.jsonl").read_text().splitlines()]
    assert cases
    for case in cases:
        if case.get("error"):
            with pytest.raises(InvalidValueError):
                cron(case["cron"], zone=case.get("tz", "UTC"))
        else:
            timetable = cron(case["cron"], zone=case["tz"])
            slots = islice(timetable.slots(at(case["after"])), len(case["expect"]))
            assert [timetable.zone.iso(slot) for slot in slots] == case["expect"], case


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("0 0 L * *", ["05-31", "06-30", "07-31"]),
        ("0 0 LW * *", ["05-31", "06-30", "07-30"]),
        ("0 0 1W * *", ["05-03", "06-01", "07-01"]),
        ("0 0 31W * *", ["05-31", "07-30", "08-31"]),
        ("0 0 * * 5L", ["05-28", "06-25", "07-30"]),
        ("0 0 * * friL", ["05-28", "06-25", "07-30"]),
        ("0 0 * * FRIDAY#3", ["05-21", "06-18", "07-16"]),
        ("0 0 * * 0-0", ["05-02", "05-09", "05-16"]),
        ("0 0 * * fri-mon", ["05-01", "05-02", "05-03", "05-07"]),
        ("0 0 4 * mon", ["05-03", "05-04", "05-10"]),
        ("0 0 */2 * mon", ["05-03", "05-17", "05-31"]),
        ("0 0 ? JUNE 7", ["06-06", "06-13"]),
        (" @Monthly ", ["05-01", "06-01"]),
    ],
)
def test_days(text, days):
    timetable = cron(text)
    slots = islice(timetable.slots(at("2027-04-30T12:00Z")), len(days))
    assert [timetable.zone.iso(slot)[5:10] for slot in slots] == days


def test_years_reach_2199_and_then_run_out():
    slots = list(cron("0 0 0 1 1 * 2150/49").slots(0))
    assert slots == [at("2150-01-01T00:00Z"), at("2199-01-01T00:00Z")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("*/90 * * * *", 'every = "90m"'),
        ("0 0 30 2 *", "never comes"),
        ("0 0 0 29 2 * 2027", "never comes"),
        ("0 22-2/2 * * *", "runs backward"),
        ("0 24 * * *", "hour 24 is out of range; use 0-23"),
        ("0 0 * * thurs", 'did you mean "Thursday"'),
        ("0 0 * *", "this has 4"),
        ("1,,2 * * * *", "empty list item"),
        ("@dayly", 'did you mean "@daily"'),
        ("@every 5m", 'every = "5m"'),
        ("1," * 600 + "1 * * * *", "limit of 1,000"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InvalidValueError) as raised:
        parse_cron(text)
    assert message in str(raised.value)


@pytest.mark.parametrize("field", FIELDS[1:6], ids=lambda field: field.name)
def test_every_range_and_step_expands_as_in_cron(field):
    top = 7 if field is DAY_OF_WEEK else field.high
    rng = random.Random(1)
    for _ in range(600):
        first, last = sorted(rng.randint(field.low, top) for _ in range(2))
        step = rng.randint(1, field.size)
        values = range(first, last + 1, step)
        expected = {value % 7 for value in values} if field is DAY_OF_WEEK else set(values)
        assert set(members(field_bits(field, f"{first}-{last}/{step}"))) == expected


def test_agrees_with_two_other_libraries():
    rng = random.Random(2)
    start = datetime(2027, 1, 1, tzinfo=UTC)

    def field(low, high):
        a, b = sorted(rng.sample(range(low, high + 1), 2))
        return rng.choice(["*", f"{a}", f"{a},{b}", f"{a}-{b}", f"{a}-{b}/2"])

    for _ in range(300):
        text = " ".join(field(*span) for span in [(0, 59), (0, 23), (1, 28), (1, 12), (1, 6)])
        ours = list(islice(cron(text).slots(start.timestamp()), 5))
        assert ours == [moment.timestamp() for moment in islice(CronSim(text, start), 5)], text
        assert ours == list(islice(croniter(text, start).all_next(float), 5)), text


def test_any_text_gives_a_schedule_or_a_mistake():
    rng = random.Random(3)
    pieces = [*"**0123456789,-/#?LW@~ ¹٣\0\n", "mon", "jan", "15", "2030", "9" * 40]
    accepted = 0
    for _ in range(20_000):
        fields = ["*"] * rng.randint(5, 7)
        for _ in range(rng.randint(1, 2)):
            fields[rng.randrange(len(fields))] = "".join(rng.choices(pieces, k=rng.randint(1, 4)))
        try:
            timetable = cron(" ".join(fields))
        except InvalidValueError as invalid:
            assert invalid.cause and invalid.fix
        else:
            accepted += 1
            assert describe(timetable) and timetable.next_after(-1) is not None
    assert accepted > 500


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("30 2 * * *", "at 02:30, every day"),
        ("* * * * *", "every minute"),
        ("*/10 * * * * *", "every 10 seconds"),
        ("@hourly", "every hour"),
        ("0 */2 * * *", "every 2 hours"),
        ("17 * * * *", "at minute 17 of every hour"),
        ("*/7 * * * *", "at minutes 0, 7, 14 and so on to 56 of every hour"),
        ("*/15 9-17 * * 1-5", "every 15 minutes from 09:00 to 17:59, on Monday to Friday"),
        ("0 9 1,15 * 5", "at 09:00, on the 1st and 15th of the month, and also on Friday"),
        (
            "0 9 */10 * 5",
            "at 09:00, on the 1st, 11th, 21st and 31st of the month, but only on Friday",
        ),
        ("0 9 1-31 * 5", "at 09:00, every day"),
        ("0 0 LW 3,9 *", "at 00:00, on the last weekday of the month, in March and September"),
        ("5 0 0 * * 5#3 2030", "at 00:00:05, on the third Friday of the month, in 2030"),
    ],
)
def test_english(text, words):
    assert describe(cron(text)) == words


def test_zone_names_match_in_any_case_and_get_suggestions():
    assert zone_named(" america/new york ") is zone_named("America/New_York")
    for typed in ("Berlin", "Europe/Berlim"):
        with pytest.raises(InvalidValueError, match="Europe/Berlin"):
            zone_named(typed)
    for typed in ("Europe", "../etc/passwd", "", "\0"):
        with pytest.raises(InvalidValueError, match="not a known"):
            zone_named(typed)


def test_spans():
    assert [format_span(s) for s in (0, 0.5, 5400, 90061)] == ["0s", "500ms", "1h30m", "1d1h1m1s"]
    rough = [rough_span(s) for s in (0.012, 3.44, 9.97, 59.6, 320, 187200)]
    assert rough == ["12ms", "3.4s", "10s", "1m", "5m 20s", "2d 4h"]
