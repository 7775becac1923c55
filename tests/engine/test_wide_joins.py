"""A follower of many jobs, which end one at a time."""

from unittest.mock import patch

from pycron_cli.engine import joins
from pycron_cli.model.records import Start
from tests.support.bench import HOUR, Bench


def test_each_upstream_is_looked_at_a_few_times_and_not_at_every_ending():
    names = [f"j{n:02}" for n in range(60)]
    bench = Bench(**dict.fromkeys(names, 'every = "1h"'), last=f"after_success = {names}")
    with patch.object(joins, "_busy_with", wraps=joins._busy_with) as looks:
        bench.wait(HOUR, succeed=True)
    assert [each.job for each in bench.of(Start)] == [*names, "last"]
    assert looks.call_count < 6 * len(names)
