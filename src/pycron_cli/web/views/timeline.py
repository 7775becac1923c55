"""The past and the simulated future of a page of jobs, on one axis."""

from collections.abc import Iterable

from pycron_cli.jobfile.values import duration_from
from pycron_cli.model.phrases import phrase
from pycron_cli.model.text import one_line
from pycron_cli.reports.downtime import downtime
from pycron_cli.reports.forecast import forecast
from pycron_cli.reports.lanes import Lanes, Mark
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.spans import format_span
from pycron_cli.schedule.zone import DAY, Zone
from pycron_cli.web.selection import chosen, tags_in_use
from pycron_cli.web.views.rows import Row, job_row
from pycron_cli.web.visit import Visit

_LANES = 30
_SHORTEST, _LONGEST = 10, 92 * DAY


def view(visit: Visit) -> object:
    span, now, found = visit.value("span", _span, float(DAY)), visit.now, visit.overview
    start = (visit.instant("at") or now) - span / 2
    end = start + span
    shown, paging = visit.page_of(chosen(visit), _LANES)
    jobs = [visit.jobs[each.name] for each in shown if each.name in visit.jobs]
    config = visit.location.config() if visit.jobs else None
    # In a cluster, the other nodes carry on without this one.
    is_up = bool(found.scheduler or found.frozen or (config and config.cluster))
    outages = downtime(visit.history, start, end, now, is_up)
    lanes = Lanes(shown, start, end, now)
    lanes.add_past(visit.history, outages)
    lanes.add_present(jobs, found.scheduler is not None)
    if config and end > now:
        lanes.add_future(forecast(config, jobs, found.states, visit.history, start, end, now))
    zones = {zone.name: zone for zone in (visit.zone, *(job.zone for job in jobs))}.values()
    changes = (zone.next_shift(max(end, now), max(end, now) + 400 * DAY) for zone in zones)
    return {
        "start": start,
        "end": end,
        "now": now,
        "known_from": lanes.known_from,
        "downtime": [each._asdict() for each in outages],
        "shifts": _shifts(zones, start, end),
        "next_shift": min((shift.at for shift in changes if shift), default=None),
        "parallel": lanes.parallel(),
        "lanes": [
            job_row(visit, each)
            | {
                "marks": list(map(_mark_row, lanes.marks(each.name))),
                "known_until": lanes.known_until.get(each.name),
            }
            for each in shown
        ],
        "tags": tags_in_use(visit),
        "paging": paging,
    }


def _span(text: str) -> float:
    if (span := duration_from(_SHORTEST)(text)) > _LONGEST:
        raise InvalidValueError("is too long", f"the most is {format_span(_LONGEST)}")
    return span


def _mark_row(mark: Mark) -> Row:
    words = mark.about if isinstance(mark.about, str) else phrase(mark.about)
    return {
        "kind": mark.kind,
        "start": round(mark.start, 3),
        "end": round(mark.end, 3),
        "slot": mark.slot,
        "count": mark.runs,
        "forecast": mark.is_forecast,
        "words": one_line(words),
    }


def _shifts(zones: Iterable[Zone], start: float, end: float) -> list[Row]:
    return [
        {
            "at": shift.at,
            "words": f"{zone.name}: clocks go {'forward' if shift.size > 0 else 'back'} "
            + format_span(abs(shift.size)),
        }
        for zone in zones
        for shift in zone.shifts(start, end)
    ]
