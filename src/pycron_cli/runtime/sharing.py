"""Jobs whose state is in etcd.

Every node runs the same engine on its copy of a job's state. What it decides is a claim: a
compare-and-put of the new state. The one node whose claim is accepted acts on it. The others take
the winner's state and decide again, and find nothing left to do.
"""

import asyncio
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from pycron_cli.cluster.gateway import EtcdError, filled_in
from pycron_cli.cluster.keyspace import Receipt
from pycron_cli.cluster.mirror import Mirror
from pycron_cli.cluster.wire import Pair
from pycron_cli.engine.effects import Change, Effect, End, Exit, Launch, Refused
from pycron_cli.model.config import Cluster
from pycron_cli.model.control import ClusterView, Node
from pycron_cli.model.records import Finish, Notice, Skip, Start
from pycron_cli.model.state import JobState
from pycron_cli.runtime.claims import Claims, Proposal
from pycron_cli.runtime.identity import new_run_id
from pycron_cli.runtime.link import Link
from pycron_cli.runtime.scheduler import Scheduler
from pycron_cli.store.database import Saved
from pycron_cli.store.folder import StoreError
from pycron_cli.store.reading import decode
from pycron_cli.store.runlog import encode_lines

T = TypeVar("T")
Intent = tuple[Callable[[float], Any], asyncio.Future[Any]]

_PATIENCE = 10.0
_UNNOTICED_FOR = 3.0  # how long etcd may have been away before we knew


class Sharing:
    def __init__(self, scheduler: Scheduler, cluster: Cluster, saved: Saved) -> None:
        try:
            cluster = filled_in(cluster, scheduler.config.source.folder)
        except EtcdError as error:
            raise StoreError(str(error)) from None
        self.trouble: str | None = None
        self._scheduler, self._engine = scheduler, scheduler.engine
        self._name, self._node = cluster.name, scheduler.engine.context.node
        self._identity = saved.meta.get("identity") or os.urandom(8).hex().encode()
        # What the run log has, until the first snapshot is checked against it.
        self._logged = saved.receipts if "identity" in saved.meta else None
        self._mirror = Mirror(cluster.name, self._node)
        self.link = Link(
            cluster, self._node, self._identity.decode(), lambda: scheduler.config.digest, self
        )
        self._claims = Claims(self.link, self._mirror, self._resolve, scheduler.turn)
        self._in_flight: dict[str, Proposal] = {}
        self._intents: dict[str, list[Intent]] = {}  # not yet accepted, oldest first
        self._results: dict[str, list[Any]] = {}  # of those that the job's present state includes
        self._unconcluded: set[str] = set()
        self._away_since: float | None = None
        self._tidied = ""  # the digest of the jobfile that etcd was last tidied for
        self._changed_since_removal: set[str] = set()
        self.save_identity()

    def save_identity(self) -> None:
        self._scheduler.journal.save("meta", "identity", self._identity)
        self._scheduler.journal.commit()

    def view(self) -> ClusterView:
        members = sorted(self._mirror.members.items())
        nodes = tuple(Node(name, member.digest, member.skew) for name, member in members)
        return ClusterView(self._name, nodes if self.link.session else (), self.trouble)

    @property
    def is_quiet(self) -> bool:
        settled = self.link.session and not (self._in_flight or self._intents)
        return bool(settled or self.trouble)

    async def leave(self, coming_back: bool) -> None:
        deadline = time.monotonic() + _UNNOTICED_FOR
        while not self.is_quiet and time.monotonic() < deadline:
            await asyncio.sleep(0.005)
        await self.link.leave(coming_back)

    # From the scheduler.

    def add(self, name: str) -> None:
        if self.link.session:
            try:
                self._refresh(name)
            except EtcdError as error:
                self.link.drop(self.link.session, error)

    def propose(self, change: Change) -> None:
        owed = [each for each in change.effects if isinstance(each, Finish | Skip | Notice)]
        receipt = Receipt(new_run_id(), round(time.time()), encode_lines(owed).decode())
        write = self._mirror.write_job(change.name, change.state, receipt)
        self._in_flight[change.name] = proposal = Proposal(change, receipt.token, write)
        self._claims.submit(proposal)

    def insist(self, name: str, act: Callable[[float], T]) -> asyncio.Future[T]:
        """Apply `act` to the job, and again after each lost claim, until one is accepted."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._intents.setdefault(name, []).append((act, future))
        self._apply_intents(name)
        return future

    async def change(self, name: str, act: Callable[[float], T]) -> T:
        if self.trouble:
            raise Refused(self.trouble)
        future = self.insist(name, act)
        self._scheduler.turn()
        try:
            return await asyncio.wait_for(future, _PATIENCE)
        except TimeoutError:
            raise Refused(
                "etcd did not answer; `pycron status` will show whether it was done"
            ) from None

    def conclude(self, finish: Finish) -> None:
        def forget(_: object) -> None:
            self._unconcluded.discard(finish.run)
            if finish.run not in self._scheduler.supervisor.running():  # else its retry has begun
                self._scheduler.journal.save("attempt", finish.run, None)
            self._scheduler.stir()

        self._unconcluded.add(finish.run)
        self.insist(finish.job, partial(self._engine.conclude, finish)).add_done_callback(forget)

    # From the link.

    def joined(self, snapshot: list[Pair]) -> None:
        self._claims.clear()
        self._mirror.reset(snapshot)
        self._engine.set_live_nodes(self._mirror.members)
        if self._away_since is not None:
            self._engine.context.was_absent(
                self._away_since - _UNNOTICED_FOR, time.time(), "cluster"
            )
        running = self._scheduler.supervisor.running().keys() | self._unconcluded
        logged = self._logged
        for name in [name for name, entry in self._engine.entries.items() if entry.shared]:
            shared = self._mirror.job(name)
            receipt = shared.receipts.get(self._node) if shared else None
            if proposal := self._in_flight.get(name):
                self._resolve(proposal, accepted=bool(receipt and receipt.token == proposal.token))
                continue
            if receipt and logged is not None and logged.get(name) != receipt.token.encode():
                self._log_late(name, receipt)
            for run in shared.state.runs_in("running") if shared else ():
                if run.node == self._node and run.id not in running:
                    why = "this node died as it was starting the run"
                    self.insist(name, partial(self._engine.give_up, name, run.id, why))
            self._refresh(name)
        self._logged = self._away_since = None
        self._scheduler.turn()
        self._tidy()

    def watched(self, pairs: list[Pair]) -> None:
        jobs = self._mirror.follow(pairs)
        if self._mirror.members.keys() != self._engine.context.live_nodes:
            if self._node not in self._mirror.members:
                raise EtcdError("this node's lease ran out")
            self._engine.set_live_nodes(self._mirror.members)
            self._scheduler.note("nodes_changed", nodes=sorted(self._mirror.members))
        for name in dict.fromkeys(jobs):
            if (entry := self._engine.entries.get(name)) and entry.shared:
                self._refresh(name)
        self._claims.catch_up()
        self._scheduler.turn()
        self._tidy()

    def parted(self) -> None:
        self._away_since = self._away_since or time.time()
        for name, entry in self._engine.entries.items():
            if entry.shared:
                self._engine.hold(name)
        self._scheduler.stir()

    def troubled(self, trouble: str | None) -> None:
        if trouble and not self.trouble:
            self._away_since = self._away_since or time.time()
            self._scheduler.note("cluster_lost", error=trouble)
        elif self.trouble and not trouble:
            self._scheduler.note("cluster_joined")
        self.trouble = trouble and f"no cluster job can start here: {trouble}"

    # Claims.

    def _resolve(self, proposal: Proposal, accepted: bool) -> None:
        name = proposal.change.name
        del self._in_flight[name]
        results = self._results.pop(name, [])
        if accepted:
            self._act_on(proposal)
            intents = self._intents.pop(name, [])
            for (_, future), result in zip(intents, results, strict=False):
                if not future.done():
                    future.set_result(result)
            if later := intents[len(results) :]:
                self._intents[name] = later
        self._refresh(name)

    def _act_on(self, proposal: Proposal) -> None:
        scheduler, change = self._scheduler, proposal.change
        scheduler.journal.save("receipt", change.name, proposal.token.encode())
        scheduler.journal.save("job", change.name, replace(change.state, runs=(), backlog=()))
        effects = list(change.effects)
        for launch in [each for each in effects if isinstance(each, Launch)]:
            effects = self._unless_too_late(launch, effects)
        scheduler.stage(effects)

    def _unless_too_late(self, launch: Launch, effects: list[Effect]) -> list[Effect]:
        """The news that a claim was accepted may come after a long freeze or partition."""
        job, run = launch.job, launch.run
        if time.time() - (run.started or 0) < min(job.max_late, _UNNOTICED_FOR):
            return effects
        shared = self._mirror.job(job.name)
        if not (shared and shared.state.find(run.id)):  # a survivor has recorded it as unknown
            its_start = [each for each in effects if isinstance(each, Start) and each.run == run.id]
            return [each for each in effects if each is not launch and each not in its_start]
        on_its_slot = run.trigger == "schedule" and job.timetable and job.catch_up == "none"
        if on_its_slot and time.time() - (run.started or 0) > job.max_late:
            end = Exit(error="etcd confirmed the claim later than max_late allows")
            self._scheduler.supervisor.exits.append((job.name, run, end, None))
            return [effect for effect in effects if effect is not launch]
        return effects

    def _refresh(self, name: str) -> None:
        """Give the engine the job's state as etcd has it."""
        shared, entry = self._mirror.job(name), self._engine.entries.get(name)
        if entry is None:
            return
        # A job that etcd does not know has missed nothing, whatever this node remembers.
        state = shared.state if shared else JobState(cursor=max(time.time(), entry.state.cursor))
        self._engine.release(name, state)
        if entry.removed:
            self._changed_since_removal.add(name)
        for run in state.runs:
            if run.ending and run.node == self._node:
                self._scheduler.stage([End(run.id, run.ending)])
        if name in self._in_flight or not self.link.session:
            self._engine.hold(name)
        else:
            self._results.pop(name, None)
            self._apply_intents(name)

    def _apply_intents(self, name: str) -> None:
        if name not in self._intents:
            return
        now = self._scheduler.now()
        if self._engine.entries[name].held:
            return
        intents, results = self._intents[name], self._results.setdefault(name, [])
        for intent in intents[len(results) :]:
            act, future = intent
            try:
                if future.cancelled():
                    intents.remove(intent)
                else:
                    results.append(act(now))
            except Refused as refusal:
                intents.remove(intent)
                future.set_exception(refusal)
        if intents:
            self._engine.entries[name].changed()
        else:
            del self._intents[name]
        self._scheduler.stir()

    def _log_late(self, name: str, receipt: Receipt) -> None:
        """The last scheduler here died between a claim and logging what it had settled."""
        self._scheduler.journal.save("receipt", name, receipt.token.encode())
        for record in filter(None, map(decode, receipt.lines.encode().splitlines())):
            self._scheduler.journal.record(record)

    def _tidy(self) -> None:
        """Delete what no live node's jobfile has. A removed job may first have a run to settle."""
        config = self._scheduler.config
        digests = {member.digest for member in self._mirror.members.values()}
        if digests != {config.digest} or not self.link.session:
            return
        cutoff = time.time() - config.settings.keep_history
        changed, self._changed_since_removal = self._changed_since_removal, set()
        if self._tidied != config.digest:
            self._tidied = config.digest
            jobs = {name for name, entry in self._engine.entries.items() if not entry.removed}
            self._claims.discard(self._mirror.leftovers(jobs, config.pools, cutoff))
        else:
            for name in changed & self._engine.entries.keys():
                if self._engine.entries[name].removed:  # it may have come back
                    self._claims.discard(self._mirror.leftover_job(name, cutoff))
