"""The scheduler's mind. Tell it what happened and when; `decide` says what to do about it."""

import math
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from pycron_cli.engine.context import Context
from pycron_cli.engine.effects import Change, Effect, Exit, Launch, Prepare, Refused
from pycron_cli.engine.entry import LARGE_STEP, Entry
from pycron_cli.engine.line import Line
from pycron_cli.engine.timers import Timers
from pycron_cli.model.job import Job, Variables
from pycron_cli.model.records import Finish
from pycron_cli.model.slots import whole_milliseconds
from pycron_cli.model.state import JobState, Pause, Phase, Run
from pycron_cli.schedule.zone import UTC_ZONE


class Engine:
    def __init__(self, context: Context, notice: float = 0.0, clustered: bool = False) -> None:
        """`notice` is how long before a slot to offer it for preparation."""
        self.context = context
        self.entries: dict[str, Entry] = {}
        self.stopping = False
        self._notice = notice
        self._clustered = clustered
        self._timers = Timers(self.entries)
        self._line = Line(context.node, self.entries)
        self._dependents: dict[str, set[str]] = {}
        self._stirred: dict[str, Entry] = {}  # to be advanced at the next decision
        self._preparations: list[Prepare] = []

    # The jobfile.

    def configure(self, max_parallel: int, pools: Mapping[str, int]) -> None:
        self._line.max_parallel, self._line.pools = max_parallel, pools

    def put(self, job: Job, order: int, now: float, state: JobState | None = None) -> None:
        """Add or redefine a job. `state` is what an earlier scheduler left."""
        shared = self._clustered and not job.runs_on_every_node
        entry = self.entries.get(job.name)
        if entry is None:
            entry = self.entries[job.name] = Entry(
                self.context, job, state or JobState(), shared, now
            )
            if not shared:
                entry.rewind(entry.state.cursor - now, now)
        elif job != entry.job or entry.removed:
            self._advance(entry, now)
            entry.redefine(job, now)
        entry.order, entry.removed = order, False
        for upstream in job.after_success:
            self._dependents.setdefault(upstream, set()).add(job.name)
        self._stirred[job.name] = entry

    def remove(
        self, name: str, now: float, state: JobState | None = None, shared: bool = False
    ) -> None:
        """The entry stays, switched off: it may have a run going, or come back."""
        known = self.entries.get(name)
        if known:
            job = replace(known.job, enabled=False, retries=0)
        else:  # only its state is left
            job = Job(name, "", "/", UTC_ZONE, enabled=False, scope="cluster" if shared else "node")
        self.put(job, 0, now, state)
        self.entries[name].removed = True

    def forget_removed(self, now: float) -> list[str]:
        """Drop removed jobs whose slots no clock step could bring round again."""
        names = [
            name
            for name, entry in self.entries.items()
            if entry.removed
            and not (entry.state.runs or entry.state.backlog or name in self.context.changed)
            and entry.state.cursor < now - LARGE_STEP
        ]
        for name in names:
            del self.entries[name]
            self._stirred.pop(name, None)
        return names

    # Events.

    def start_with_scheduler(self, name: str, now: float) -> None:
        self._current(name, now).start_with_scheduler(now)

    def report(self, name: str, run: Run, end: Exit, now: float) -> Finish:
        """The record of an attempt's end. The caller logs it, and passes it to `conclude`."""
        return self.entries[name].report(run, end, now)

    def conclude(self, finish: Finish, now: float) -> None:
        self._stir(finish.job).conclude(finish, now)
        self._stir_dependents(finish.job)

    def give_up(self, name: str, run_id: str, why: str, now: float) -> None:
        entry = self._stir(name)
        if (run := entry.state.find(run_id)) and run.phase == "running":
            entry.give_up(run, why, now)

    def clock_stepped(self, step: float, now: float) -> None:
        if step > 0:
            self.context.was_absent(now - step - 1, now, "asleep")
        for name, entry in self.entries.items():
            if not entry.shared:
                entry.shift_spans(step)
                entry.rewind(-step, now)
                if name in self.context.changed:
                    self._stirred[name] = entry

    # Requests.

    def trigger(self, name: str, run_id: str, at: float | None, env: Variables, now: float) -> None:
        entry = self._current(name, now)
        due = whole_milliseconds(now if at is None else at)
        run = Run(run_id, "manual", due, due, "booked", env=env)
        if at is not None:
            entry.add(run)
        elif blocker := entry.blocker(run):
            overlap = entry.job.overlap
            raise Refused(
                f'run {blocker.id} of {name} is {blocker.phase}, and overlap is "{overlap}"'
            )
        else:
            entry.admit(run, now)

    def pause(self, name: str, until: float | None, now: float) -> None:
        self._current(name, now).set_pause(Pause(until))

    def resume(self, name: str, now: float, reset: bool = False) -> None:
        entry = self._current(name, now)
        if entry.state.pause:
            entry.set_pause(None)
        if reset:
            entry.reset(now)

    def cancel(self, name: str, run_id: str | None, now: float) -> list[tuple[str, Phase]]:
        entry = self._current(name, now)
        runs = [run for run in entry.state.runs if run_id in (None, run.id)]
        for run in runs:
            entry.cancel(run, "cancelled by request", now)
        if run_id is None:
            entry.drop_backlog(len(entry.state.backlog), now, "backlog")
        return [(run.id, run.phase) for run in runs]

    # The cluster.

    def hold(self, name: str) -> None:
        self._stir(name).held = True

    def release(self, name: str, state: JobState | None = None) -> None:
        """The cluster has accepted the job's change, or else has this state for it."""
        entry = self._stir(name)
        entry.held = False
        if state is not None:
            entry.state = state
            self._line.update(entry)
            self._stir_dependents(name)
        entry.published |= entry.state.schedule_key == entry.key

    def set_live_nodes(self, nodes: Iterable[str]) -> None:
        self.context.live_nodes = frozenset(nodes)
        self._stirred |= {n: e for n, e in self.entries.items() if e.shared and e.state.runs}

    # Decisions.

    def decide(self, now: float) -> list[Change]:
        """Settle all that is due. Commit each change's state before acting on its effects."""
        for entry in self._timers.expire(min(now, self.context.horizon)):
            self._stirred[entry.job.name] = entry
        stirred, self._stirred = self._stirred, {}
        for entry in stirred.values():
            self._advance(entry, now)
        for entry, run in () if self.stopping else self._line.admissions():
            entry.start(run, now)
            if run.attempt == 1 and entry.job.after_success:
                entry.note_marks(self.entries)
            self._line.update(entry)
            self._set_timer(entry, now)
        changed, self.context.changed = self.context.changed, {}
        return [self._change(self.entries[name], effects) for name, effects in changed.items()]

    def take_preparations(self) -> list[Prepare]:
        taken, self._preparations = self._preparations, []
        return taken

    def next_wake(self) -> float:
        """When `decide` next has something to do, unless an event comes first."""
        wake = self._timers.soonest()
        return wake if wake <= self.context.horizon else math.inf

    @property
    def running_here(self) -> int:
        return self._line.running_here

    def _change(self, entry: Entry, effects: tuple[Effect, ...]) -> Change:
        entry.held = entry.shared
        launches = entry.job.pool and any(isinstance(effect, Launch) for effect in effects)
        pool = entry.job.pool if launches else None
        return Change(entry.job.name, entry.state, effects, entry.shared, pool)

    def _stir(self, name: str) -> Entry:
        entry = self._stirred[name] = self.entries[name]
        return entry

    def _stir_dependents(self, name: str) -> None:
        for dependent in sorted(self._dependents.get(name, ())):
            if dependent in self.entries:
                self._stir(dependent)

    def _current(self, name: str, now: float) -> Entry:
        """The entry, with everything that fell due before this event already settled."""
        entry = self._stir(name)
        if entry.wake <= now or entry.aimed_from is None or entry.shared:
            self._advance(entry, now)
        return entry

    def _advance(self, entry: Entry, now: float) -> None:
        if not (entry.held or self.stopping):
            entry.advance(now, self.entries)
        self._line.update(entry)
        self._set_timer(entry, now)

    def _set_timer(self, entry: Entry, now: float) -> None:
        wake = math.inf if entry.held or self.stopping else entry.next_event()
        if entry.shared and wake < math.inf:
            deference = self.context.deference(entry.job.name, wake, entry.period())
            if deference:
                self._timers.set(entry, wake + deference)
                return
        unprepared = wake == entry.due < math.inf and not (entry.next_id or entry.state.pause)
        if self._notice and unprepared:
            if wake - self._notice > now:
                wake -= self._notice
            else:
                self._preparations.append(Prepare(entry.job, entry.foresee()))
        self._timers.set(entry, wake)
