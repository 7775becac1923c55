"""Holds the delivered alerts against the run log: no trouble may have gone untold."""

from collections import Counter, defaultdict
from itertools import takewhile

from pycron_cli.model.notices import RetryDropped
from pycron_cli.model.records import Finish, Notice, Skip, Start, instant_of

NOTIFY = '[notifiers.ops]\ncommand = "x"\n[settings]\nnotify = "ops"\n'


def untold_troubles(history):
    alerts = {alert.id: alert for alert in history.delivered if alert.record.job}.values()
    told = Counter((alert.kind, *identity(alert.record)) for alert in alerts)
    yield from (f"{key} was told under two ids" for key, times in told.items() if times > 1)
    unlogged = {r.body.run for r in history.refused if isinstance(r, Notice) and r.what == "stuck"}
    by_job = defaultdict(list)
    for record in history.records:
        by_job[record.job].append(record)
    for job, records in by_job.items():
        is_in_time_order = not (history.relived or any(r.ts < "2000" for r in records))
        if is_in_time_order:  # lines that a full disk held back come late
            records.sort(key=lambda record: record.ts)
        else:
            records.sort(key=lambda record: history.made[identity(record)])
        beliefs = list(_beliefs(records, told))
        # Results that the disk refused are met again, so the job may still count as flapping.
        if any(("flapping", *identity(r)) in told for r in history.refused if r.job == job):
            beliefs = [belief | {"failure"} for belief in beliefs]
        for index, record in enumerate(records):
            kind = _trouble_in(record)
            if kind and identity(record) not in history.unwatched:
                nearby = _nearby(records, index, history.disorder)
                if not any(kind in belief for belief in beliefs[nearby]):
                    yield f"nobody was told of {record}"
            is_hung = isinstance(record, Start) and f"{record.run}.{record.attempt}" in history.hung
            is_hung = is_hung and record.run not in unlogged
            if is_hung and not any("stuck" in belief for belief in beliefs[index:]):
                yield f"nobody was told that run {record.run} hung"


_KINDS = ("failure", "flapping", "recovery", "missed", "stuck")


def identity(record):
    """Whatever the job has been renamed to, and however often the record has been made."""
    job = (record.job or "").partition("-")[0]
    if isinstance(record, Finish):
        return job, record.run, record.attempt, record.outcome
    if isinstance(record, Notice):  # a clock that goes back can give two of them one time
        return job, record.ts, record.what, getattr(record.body, "run", None)
    return job, record.ts, record.scheduled


def _trouble_in(record):
    match record:
        case Finish(will_retry=False) if record.outcome not in ("success", "cancelled"):
            return "failure"
        case Notice(body=RetryDropped(detail=detail)) if detail.endswith("fell due"):
            return "failure"
        case Skip(reason="missed"):
            return "missed"
    return None


def _beliefs(records, told):
    """What someone who reads the alerts believes about a job: at first, and after each record."""
    belief = frozenset()
    yield belief
    for record in records:
        kinds = {kind for kind in _KINDS if (kind, *identity(record)) in told}
        if isinstance(record, Finish) and record.outcome == "success":
            belief &= set() if "recovery" in kinds else {"failure"}
        belief |= {"failure" if kind == "flapping" else kind for kind in kinds}
        yield belief


def _nearby(records, index, disorder):
    """Records of one turn, or of a cluster, may be taken up in another order than the log's."""

    def is_near(other):
        return abs(instant_of(other.ts) - instant_of(records[index].ts)) <= disorder

    before, after = (
        len(list(takewhile(is_near, each))) for each in (records[index::-1], records[index:])
    )
    return slice(index + 1 - before, index + 1 + after)
