"""Each job's figures over the rotated segments, saved so that only newer records are counted."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec import msgpack

from pycron_cli.store.figures import JobStats, tally
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.index import Fingerprint, fingerprint
from pycron_cli.store.query import Query
from pycron_cli.store.reading import log_files, rotated_files
from pycron_cli.store.segment import Segment
from pycron_cli.store.table import UnusableIndexError, open_table, write_table

_label_decoder = msgpack.Decoder(list[Fingerprint])
_stats_decoder = msgpack.Decoder(JobStats)


class _Totals(NamedTuple):
    """The figures of the oldest segments."""

    segments: list[Fingerprint]
    stats: dict[str, JobStats]


def read_totals(folder: StateFolder, jobs: frozenset[str] | None) -> dict[str, JobStats]:
    """The figures of these jobs, or of all, over the whole log."""
    totals = _saved(folder, jobs)
    counted = set(totals.segments)
    for file in log_files(folder, newest_first=False):
        if fingerprint(file) not in counted:
            tally(totals.stats, Segment(file, newest_first=False).results(Query(jobs)))
    return totals.stats


def update_totals(folder: StateFolder) -> None:
    totals = _saved(folder, None)
    counted = set(totals.segments)
    for file in rotated_files(folder):
        if (segment := fingerprint(file)) not in counted:
            tally(totals.stats, Segment(file, newest_first=False).results(Query()))
            totals.segments.append(segment)
    if len(totals.segments) > len(counted):
        for stats in totals.stats.values():
            stats.compact()
        write_table(folder.totals, folder.index_draft, totals.segments, totals.stats)


def _saved(folder: StateFolder, jobs: Iterable[str] | None) -> _Totals:
    """A segment cannot be taken out of the figures, so they are void once one has gone."""
    with suppress(UnusableIndexError), open_table(folder.totals) as table:
        segments = _label_decoder.decode(table.label)
        if segments == list(map(fingerprint, rotated_files(folder)))[: len(segments)]:
            stats = {job: _stats_decoder.decode(raw) for job, raw in table.items(jobs)}
            return _Totals(segments, stats)
    return _Totals([], {})
