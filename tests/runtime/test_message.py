from pycron_cli.model import notices
from pycron_cli.model.alerts import Alert, Letter, Origin, line_of
from pycron_cli.model.records import instant_of, notice
from pycron_cli.runtime.alerts.message import Message


def test_a_notice_has_its_time_written_like_the_others():
    record = notice(instant_of("2027-01-02T02:30:00.25+00:00"), notices.Overdue("a", 60, False))
    alert = Alert("id", "overdue", line_of(record), ("ops",), since="2027-01-02T03:29:00+01:00")
    message = Message(Letter("id", "ops", (alert,), 1, 0), Origin("web1", ()))
    assert message.details[:2] == [
        "At: 2027-01-02T03:30:00+01:00",
        "Trouble since: 2027-01-02T03:29:00+01:00",
    ]
