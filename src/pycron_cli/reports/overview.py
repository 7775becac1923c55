"""How things stand: from the scheduler when it answers, or else from the jobfile and the state."""

import time
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from pycron_cli.model.alerts import Backlog, backlogs
from pycron_cli.model.config import Config
from pycron_cli.model.control import JobView, SchedulerView, Status, view_of
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.state import JobState
from pycron_cli.runtime.control.client import NoAnswerError, NotRunningError, ask
from pycron_cli.store.folder import StateFolder, StoreError

Activity = Literal["running", "waiting", "retrying", "paused", "disabled", "idle"]


class Overview(NamedTuple):
    """The scheduler, if it answered, and each of its jobs."""

    file: str
    state_dir: str
    scheduler: SchedulerView | None
    jobs: list[JobView]
    frozen: bool = False
    troubles: tuple[str, ...] = ()
    undelivered: Sequence[Backlog] = ()

    @property
    def states(self) -> dict[str, JobState]:
        return {view.name: view.state for view in self.jobs}


def overview(
    folder: StateFolder, file: str, load: Callable[[], Config], among: Sequence[str] | None = None
) -> Overview:
    try:
        scheduler, *views = ask(folder, Status(among=None if among is None else tuple(among)))
    except NotRunningError:
        return _from_disk(folder, file, load, among)
    except NoAnswerError as error:
        found = _from_disk(folder, file, load, among)
        return found._replace(frozen=True, troubles=(str(error), *found.troubles))
    assert isinstance(scheduler, SchedulerView)
    jobs = [view for view in views if isinstance(view, JobView)]
    return Overview(
        scheduler.source.path,
        folder.path,
        scheduler,
        jobs,
        False,
        scheduler.troubles,
        scheduler.undelivered,
    )


def _from_disk(
    folder: StateFolder, file: str, load: Callable[[], Config], among: Sequence[str] | None
) -> Overview:
    from pycron_cli.store.database import Saved, read_saved

    revival = "the scheduler has died, and is about to be started again"
    troubles = [revival] if folder.awaits_revival() and not folder.is_locked() else []
    try:
        saved = read_saved(folder, among[0] if among and len(among) == 1 else None)
    except StoreError as error:
        saved, troubles = Saved(), [*troubles, str(error)]
    states, undelivered = saved.jobs, backlogs(saved.letters.values(), saved.backlogs)
    try:
        jobs, now = load().jobs, time.time()
        by_name = {job.name: job for job in jobs}
        wanted = jobs if among is None else filter(None, map(by_name.get, among))
        views = [view_of(job, states.get(job.name) or JobState(cursor=now), now) for job in wanted]
    except JobfileError as error:
        troubles.append(jobfile_phrase(error))
        views = [JobView(name, "?", "", True, None, state) for name, state in states.items()]
    return Overview(file, folder.path, None, views, False, tuple(troubles), undelivered)


def jobfile_phrase(error: JobfileError) -> str:
    return f"the jobfile cannot be loaded: {error.diagnostics[0].summary}"


def activity(view: JobView) -> Activity:
    state = view.state
    if state.runs_in("running"):
        return "running"
    if state.pause and state.pause.is_on(time.time()):
        return "paused"
    if state.runs_in("waiting") or state.backlog or state.pending or state.backfill:
        return "waiting"
    if state.runs_in("retrying"):
        return "retrying"
    return "idle" if view.enabled else "disabled"
