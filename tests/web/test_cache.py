from collections import Counter

import pytest

from pycron_cli.web.cache import Cache


@pytest.mark.parametrize(("pages", "cost", "made"), [(1, 0.1, 30), (20, 0.005, 30), (15, 0.1, 8)])
def test_only_many_slow_pages_are_renewed_less_often(pages, cost, made):
    """Over a minute, in which each page asks every two seconds."""
    now, counts = 100.0, Counter()
    cache = Cache(lambda: now)

    def make():
        nonlocal now
        now += cost
        counts[page] += 1

    for turn in range(30):
        now = 100.0 + 2 * turn
        for page in range(pages):
            cache.get(str(page), make)
    assert counts[pages - 1] == made
