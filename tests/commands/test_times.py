import pytest

from pycron_cli.commands.times import read_time
from pycron_cli.schedule.zone import zone_named
from tests.support.times import at


@pytest.mark.parametrize(
    ("text", "way", "expected"),
    [
        ("2027-03-01T09:00:00z", "ago", "2027-03-01T10:00+01:00"),
        ("2027-03-01  09:00", "ago", "2027-03-01T09:00+01:00"),
        ("9:00", "ago", "2027-03-29T09:00+02:00"),
        ("09:00", "ahead", "2027-03-30T09:00+02:00"),
        ("13:00:30", "ago", "2027-03-28T13:00:30+02:00"),
        ("Yesterday 02:30", "ahead", "2027-03-28T03:00+02:00"),
        ("tomorrow", "ago", "2027-03-30T00:00+02:00"),
        ("2h", "ago", "2027-03-29T10:00+02:00"),
        ("1h 30m", "ahead", "2027-03-29T13:30+02:00"),
        ("2 hours ago", "ahead", "2027-03-29T10:00+02:00"),
        ("in 2h", "ago", "2027-03-29T14:00+02:00"),
    ],
)
def test_typed_times(text, way, expected):
    now = at("2027-03-29T12:00+02:00")
    assert read_time("--at", text, zone_named("Europe/Berlin"), now, way) == at(expected)
