"""Which jobs a page or an answer is about: by search, by tag and by state."""

from collections.abc import Sequence
from typing import get_args

from pycron_cli.jobfile.values import keyword
from pycron_cli.model.control import JobView
from pycron_cli.model.health import Concern
from pycron_cli.reports.overview import Activity, activity
from pycron_cli.web.visit import Visit

_STATES = ("attention", *get_args(Concern), *get_args(Activity), "muted")
_MOST_TAGS = 500


def chosen(visit: Visit) -> Sequence[JobView]:
    views = visit.overview.jobs
    if tag := visit.text("tag").lower():
        views = [view for view in views if tag in view.tags]
    if state := visit.value("state", keyword(*_STATES), ""):
        views = [view for view in views if state in states_of(view, visit.now)]
    for word in visit.text("q").casefold().split():
        views = [view for view in views if word in _searched(view)]
    return views


def states_of(view: JobView, now: float) -> set[str]:
    """A job can be in several, as when it is paused with a run still going."""
    found: set[str] = {activity(view), *view.concerns}
    if view.concerns:
        found.add("attention")
    for name, hold in (("paused", view.state.pause), ("muted", view.state.mute)):
        if hold and hold.is_on(now):
            found.add(name)
    return found


def tags_in_use(visit: Visit) -> list[str]:
    return sorted({tag for view in visit.overview.jobs for tag in view.tags})[:_MOST_TAGS]


def _searched(view: JobView) -> str:
    return " ".join((view.name, view.description, *view.tags)).casefold()
