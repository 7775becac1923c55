"""Messages are English, whatever is put into them."""

import pytest

from pycron_cli.jobfile.crontab.reading import Style, parse_crontab
from pycron_cli.model import notices
from pycron_cli.model.phrases import phrase
from pycron_cli.model.records import notice
from pycron_cli.model.text import some_of


def test_a_list_in_a_notice_is_not_shown_as_python():
    record = notice(0, notices.NodesChanged(["a", "b"]))
    assert phrase(record) == "the live nodes are now a, b"


def test_a_long_list_is_cut_with_a_count():
    assert some_of(list("abcde")) == "a, b, c, d, e"
    assert some_of(list("abcdefg")) == "a, b, c, d, e and 2 more"


@pytest.mark.parametrize(("dialect", "hour"), [("debian", "5/2"), ("busybox", "1~5")])
def test_no_article_is_guessed_for_a_fields_name(dialect, hour):
    (error,) = parse_crontab("crontab", f"0 {hour} * * * true\n", Style(dialect, False)).diagnostics
    assert f'does not read "{hour}" in the hour field' in f"{error.cause} {error.fix}"
