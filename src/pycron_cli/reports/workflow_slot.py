"""A workflow at a past slot, of which the state remembers less than the run log."""

from collections.abc import Sequence
from itertools import islice

from pycron_cli.model.job import Job
from pycron_cli.model.records import Finish, Skip, instant_of
from pycron_cli.reports.history import Query, is_failure, past_runs
from pycron_cli.reports.workflow import Step
from pycron_cli.schedule.limits import TICK
from pycron_cli.store.history import History

_MOST_READ, _RECENT = 20_000, 200


def with_results(history: History, steps: list[Step]) -> list[tuple[Step, Finish | Skip | None]]:
    """Each step with its slot's last result, which also tells an old failure from no run."""
    slots = {step.job.name: step.slot for step in steps if step.slot}
    results: dict[str, Finish | Skip] = {}
    if slots:
        query = Query(frozenset(slots), min(slots.values()) - TICK)
        for result in islice(history.results(query, newest_first=False), _MOST_READ):
            if _is_for(result, slots[result.job]):
                results[result.job] = result
    return [
        (_settled(step, results.get(step.job.name)), results.get(step.job.name)) for step in steps
    ]


def _is_for(result: Finish | Skip, slot: float) -> bool:
    last = result.last if isinstance(result, Skip) else None
    return (
        instant_of(result.scheduled) - TICK <= slot <= instant_of(last or result.scheduled) + TICK
    )


def _settled(step: Step, result: Finish | Skip | None) -> Step:
    if step.state != "not_run" or not isinstance(result, Finish) or result.outcome == "cancelled":
        return step
    return step._replace(state="failed" if is_failure(result) else "success")


def neighbours(
    history: History, members: Sequence[Job], slot: float
) -> tuple[float | None, float | None]:
    """The slots before and after. A workflow with no schedule has those of its recent runs."""
    if rhythm := next((job.rhythm for job in reversed(members) if job.rhythm), None):
        own = rhythm.latest(0, slot)
        return own and rhythm.latest(0, own - TICK), rhythm.next_after(slot)
    query = Query(frozenset(job.name for job in members))
    known = {instant_of(each.scheduled) for each in past_runs(history, query, _RECENT)}
    return (
        max((each for each in known if each < slot - TICK), default=None),
        min((each for each in known if each > slot + TICK), default=None),
    )
