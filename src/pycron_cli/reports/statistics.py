"""Per-job figures from the run log."""

from pycron_cli.store.figures import RECENT, JobStats, tally
from pycron_cli.store.history import History, Query

__all__ = ["RECENT", "JobStats", "statistics"]


def statistics(history: History, query: Query) -> dict[str, JobStats]:
    """In the order of the jobs' names."""
    stats: dict[str, JobStats] = {}
    if query.failed or query.is_timed:
        tally(stats, history.results(query, newest_first=False))
    else:
        stats = history.totals(query.jobs)
    return dict(sorted(stats.items()))
