"""This user's schedulers."""

import os
from contextlib import suppress
from typing import Literal, NamedTuple

from pycron_cli.model.control import JobView, SchedulerView, Status
from pycron_cli.runtime.control.client import NoAnswerError, NotRunningError, RequestError, ask
from pycron_cli.store.elsewhere import schedulers_elsewhere
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.identity import Identity, known_schedulers


class Listed(NamedTuple):
    """One scheduler."""

    identity: Identity
    folder: str
    state: Literal["running", "not answering", "stopped", "jobfile gone"]
    view: SchedulerView | None = None
    needing_attention: int | None = None


def schedulers() -> list[Listed]:
    """Those that run come first."""
    everywhere = [*schedulers_elsewhere(), *known_schedulers()]
    distinct = {os.path.realpath(folder.path): (folder, it) for folder, it in everywhere}
    found = [_listed(folder, identity) for folder, identity in distinct.values()]
    return sorted(found, key=lambda each: (each.view is None, each.identity.path))


def _listed(folder: StateFolder, identity: Identity) -> Listed:
    try:
        with suppress(NotRunningError):
            view, *jobs = ask(folder, Status())
            assert isinstance(view, SchedulerView)
            troubled = sum(isinstance(job, JobView) and bool(job.concerns) for job in jobs)
            return Listed(identity, folder.path, "running", view, troubled)
    except (NoAnswerError, RequestError):
        return Listed(identity, folder.path, "not answering")
    is_there = os.path.exists(identity.path)
    return Listed(identity, folder.path, "stopped" if is_there else "jobfile gone")
