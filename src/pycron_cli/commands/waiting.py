"""Waiting for runs that a command has asked for, and for all that follows from them."""

import gc
import signal
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.model.control import Affected, JobView, Status
from pycron_cli.model.records import Finish, Notice, Record, Skip, instant_of
from pycron_cli.model.state import REQUESTED, JobState
from pycron_cli.model.workflow import unread
from pycron_cli.render.output import OutputPrinter
from pycron_cli.reports.following import Event, Follower, is_last_word
from pycron_cli.reports.workflow import Graph
from pycron_cli.runtime.control.client import NoAnswerError, RequestError, ask

_TIMED_OUT = 124  # as timeout(1) has it
_ASK_EVERY = 0.25

# Given a slot and whether it is being repeated, says whether that is what the command waits for.
IsOurs = Callable[[float, bool], bool]


class Waiter:
    """Make it before the request, so that no record can slip between the two."""

    def __init__(self, location: Location, names: Collection[str], with_followers: bool) -> None:
        self.states: dict[str, JobState] = {}
        self.failures: set[tuple[str, float]] = set()  # each job and slot
        self.unrun: dict[tuple[str, float], str] = {}  # and the upstream that had not succeeded
        self._folder, self._began, self._asked = location.folder, time.time(), 0.0
        self._graph = Graph(location.jobs.values() if with_followers else ())
        known = [location.job(name).name for name in names] if with_followers else []
        self._names = tuple(self._graph.downstream(known) or names)
        self._follower = Follower(location.history, self._names)
        self._idle_looks = 0
        gc.enable()

    def for_run(self, run: Affected, printer: OutputPrinter) -> int:
        """Returns the exit status. In a cluster, a run that waits may start on another node."""

        def is_going() -> bool:
            state = self.states.get(run.job) or JobState()
            return bool(state.find(run_id) or any(each.id == run_id for each in state.pending))

        run_id = run.run or ""
        last = printer.show(self._follower.events_of_run(run_id, lambda: self._goes_on(is_going)))
        if not (last and is_last_word(last)):
            where = f"`pycron status {run.job}` has its result"
            raise CommandError(f"run {run_id} ended on a node that did not answer; {where}", FAILED)
        return exit_status(last)

    def for_chain(
        self, is_ours: IsOurs, on_look: Callable[[], None] = lambda: None
    ) -> Iterator[Event]:
        """Its records and output. `failures` also gets those of a node that does not answer."""

        def is_wanted(record: Record) -> bool:
            if isinstance(record, Notice):
                return False
            return is_ours(instant_of(record.scheduled), record.trigger in REQUESTED)

        def is_going() -> bool:
            on_look()
            for name, state in self.states.items():
                failed = state.failed
                if failed and failed.at >= self._began and is_ours(failed.slot, False):
                    self.failures.add((name, failed.slot))
            return any(self._has_work(name, is_ours) for name in self.states)

        for event in self._follower.events(is_wanted, lambda: self._goes_on(is_going)):
            if isinstance(event, Finish | Skip) and _has_gone_wrong(event):
                self.failures.add((event.job, instant_of(event.scheduled)))
            elif isinstance(event, Skip) and event.upstream:
                self.unrun[event.job, instant_of(event.scheduled)] = event.upstream
            yield event

    def held_from_outside(self) -> dict[str, str]:
        """Each follower that did not run for want of a job that is no part of this chain."""
        return {job: up for (job, _), up in self.unrun.items() if up not in self._names}

    def _has_work(self, name: str, is_ours: IsOurs) -> bool:
        state, jobs = self.states[name], self._graph.jobs
        upstreams = jobs[name].upstreams if name in jobs and jobs[name].enabled else ()
        above, marks = [each for each in upstreams if each in self.states], dict(state.marks_seen)
        endings = [e for each in above for e in unread(marks, jobs[each], self.states[each])]
        return (
            any(
                is_ours(run.scheduled, run.is_requested)
                for run in state.runs
                if run.phase != "booked"
            )
            or any(is_ours(each.slot, each.trigger in REQUESTED) for each in state.pending)
            or any(is_ours(each.slot, each.request is not None) for each in endings)
            or any(
                is_ours(first, True)
                for first, _ in (state.backfill.slots if state.backfill else ())
            )
        )

    def _goes_on(self, is_going: Callable[[], bool]) -> bool:
        """Jobs are not all described at one moment, so it takes two looks to be sure of the end."""
        pause = min((time.time() - self._began) / 4, _ASK_EVERY)  # a short wait should end promptly
        if time.monotonic() - self._asked > pause:
            with suppress(NoAnswerError, RequestError):
                views = ask(self._folder, Status(among=self._names))
                self.states = {each.name: each.state for each in views if isinstance(each, JobView)}
                self._idle_looks = 0 if is_going() else self._idle_looks + 1
            self._asked = 0.0 if self._idle_looks else time.monotonic()
        return self._idle_looks < 2


def _has_gone_wrong(event: Finish | Skip) -> bool:
    if isinstance(event, Finish):
        return event.outcome != "success" and not event.will_retry
    return event.reason == "missed"


def exit_status(last: Record) -> int:
    if not isinstance(last, Finish):
        return 0 if isinstance(last, Skip) and last.reason == "condition" else FAILED
    if last.outcome == "failed" and last.signal:
        return 128 + getattr(signal, last.signal, 0)
    statuses = {"success": 0, "timeout": _TIMED_OUT, "failed": last.exit_code or FAILED}
    return statuses.get(last.outcome, FAILED)
