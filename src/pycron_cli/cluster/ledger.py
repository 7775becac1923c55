"""The claim protocol, as a state machine with no socket or clock.

Every node runs the same engine on its copy of a job's state. What it decides is a claim: a
compare-and-put of the new state. The one node whose claim is accepted acts on it. The others take
the winner's state and decide again, and find nothing left to do.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from msgspec.structs import replace

from pycron_cli.cluster.aliases import match_keys
from pycron_cli.cluster.claims import Claim, ClaimQueue, Proposal
from pycron_cli.cluster.errors import EtcdError
from pycron_cli.cluster.keyspace import Member
from pycron_cli.cluster.mirror import Mirror
from pycron_cli.cluster.receipts import Receipts
from pycron_cli.cluster.repairs import Repairs
from pycron_cli.cluster.restore import for_own_disk, only_the_past
from pycron_cli.cluster.session import Verdicts
from pycron_cli.cluster.tidying import Tidier
from pycron_cli.cluster.wire import Pair
from pycron_cli.model import events, notices
from pycron_cli.model.alerts import decode_owed
from pycron_cli.model.config import Config
from pycron_cli.model.effects import Change, Decision, Effect, Launch
from pycron_cli.model.exits import Exit
from pycron_cli.model.job import Job
from pycron_cli.model.ledger import Facts, Ledger, Settled
from pycron_cli.model.records import Start, notice
from pycron_cli.model.schedules import command_checksum

_UNNOTICED_FOR = 3.0  # how long etcd may have been away before we knew
_SILENT_TICKS = 2


class LoadedJobs(Protocol):
    """The jobfile's jobs. A removed one is not among them, but may still be found by name."""

    def __contains__(self, name: object) -> bool: ...

    def job(self, name: str) -> Job | None: ...


class ClusterLedger:
    """Commits shared jobs' changes to etcd, and the others to the local ledger.

    Its caller sends the `claims`, and reports what etcd says through `joined`, `watched`,
    `answered` and `parted`. An `EtcdError` from any of those means that the session must end.
    """

    def __init__(
        self,
        config: Config,
        mirror: Mirror,
        local: Ledger,
        facts: Facts,
        loaded: LoadedJobs,
        logged: Mapping[str, bytes] | None,
        seen: Mapping[str, bytes],
        new_token: Callable[[], str],
    ) -> None:
        """`logged` and `seen` are what this node's disk has for each job: the last
        token in its run log, and the last value that it read from etcd.
        """
        self.config = config
        self.claims = ClaimQueue()
        self.is_joined = False
        self._mirror, self._local, self._facts = mirror, local, facts
        self._loaded = loaded
        self._receipts = Receipts(facts, logged or {}, new_token)
        self._repairs, self._tidier = Repairs(mirror, seen), Tidier(mirror, loaded)
        self._may_owe_records = logged is not None  # from an earlier scheduler of this folder
        self._shared: dict[str, None] = {}  # the jobs that the engine has, in order
        self._nodes: frozenset[str] = frozenset()
        self._in_flight: dict[str, Proposal] = {}
        self._beaten: list[tuple[int, Claim]] = []  # until the watch shows what beat them
        self._ticks = 0
        self._settled = Settled()
        self._error: EtcdError | None = None
        self._away_since: float | None = None

    @property
    def members(self) -> Mapping[str, Member]:
        return self._mirror.members

    @property
    def is_idle(self) -> bool:
        return self.is_joined and not (self._in_flight or self._settled.events)

    # From the scheduler.

    def propose(self, decision: Decision, now: float) -> None:
        own = [change for change in decision.changes if not change.shared]
        self._local.propose(replace(decision, changes=own), now)
        for name in decision.forgotten:
            self._shared.pop(name, None)
            self._repairs.forget(name)
            self._receipts.forget(name)
        for old, new in decision.renamed.items():
            if new:
                self._rename(old, new)
        for change in decision.changes:
            if change.shared:
                self._claim(change, now)
        self._shared |= dict.fromkeys(decision.wanted)
        try:
            if self.is_joined and decision.wanted:
                self._report_states([*decision.wanted, *self._match_keys()], now)
        except EtcdError as error:
            self._error = error
        if self.is_joined and not self._error:
            for writes in self._tidier.take_writes(self.config, self._in_flight, now):
                self.claims.add_writes(writes)

    def collect(self, now: float) -> Settled:
        settled, self._settled = self._settled, Settled()
        settled.effects += self._local.collect(now).effects
        return settled

    # From etcd.

    def joined(self, snapshot: list[Pair], now: float) -> None:
        """The snapshot answers for every claim that was under way: see `session`."""
        self.claims.clear()
        self._beaten, self._error, self.is_joined = [], None, True
        self._repairs.remember(self._shared)
        self._mirror.reset(snapshot)
        self._match_keys()
        lost = self._repairs.count_lost(self._shared, now)
        self._report_nodes()
        if self._away_since is not None:
            since = self._away_since - _UNNOTICED_FOR
            self._settled.events.append(events.WasAbsent(since, "cluster"))
        for name in self._shared:
            self._catch_up(name, now)
        self._may_owe_records, self._away_since = False, None
        if lost:
            words = "etcd has gone back, as after a restore; what the nodes know to have run stands"
            self._settled.effects.append(notice(now, notices.ClusterWentBack(lost, error=words)))

    def watched(self, pairs: list[Pair], now: float) -> None:
        keys = self._mirror.follow(pairs)
        if self.members.keys() != self._nodes:
            if self._mirror.node not in self.members:
                raise EtcdError("this node's lease ran out")
            self._report_nodes()
            self._settled.effects.append(notice(now, notices.NodesChanged(sorted(self._nodes))))
        names = self._mirror.names_of(keys)
        if not all(name in self._shared for name in names) or not all(each.value for each in pairs):
            names += self._match_keys()
        self._report_states(names, now)
        self._resolve_beaten(now)

    def answered(self, batch: list[Claim], verdicts: Verdicts, now: float) -> None:
        for claim, accepted in zip(batch, verdicts.accepted, strict=True):
            if accepted:
                self._mirror.accepted(claim.writes, verdicts.revision)
                for proposal in claim.proposals:
                    self._resolve(proposal, True, now)
            else:
                self._beaten.append((self._ticks, claim))
        if self._mirror.aliases:  # a key may have been moved
            self._report_states(self._match_keys(), now)
        self._resolve_beaten(now)

    def parted(self, now: float) -> None:
        self._away_since = self._away_since or now
        if self.is_joined:
            self.is_joined = False
            self._settled.events.append(events.Disconnected())

    def tick(self) -> None:
        """Called at each keepalive."""
        self._ticks += 1
        if self._error:
            raise self._error
        if self._beaten and self._ticks - self._beaten[0][0] > _SILENT_TICKS:
            raise EtcdError("the watch on etcd has gone silent")

    # Claims.

    def _claim(self, change: Change, now: float) -> None:
        receipt, job = self._receipts.write(change, now), self._loaded.job(change.name)
        before, is_repair = self._repairs.job(change.name, now)
        if before and (is_repair or before.state.frozen_until):
            last = before.receipts.get(self._mirror.node)
            receipt = replace(receipt, follows=last.at if last else 0)
        command = command_checksum(job) if job else 0
        write = self._mirror.write_job(change.name, change.state, command, receipt, before)
        self._in_flight[change.name] = proposal = Proposal(change, receipt, write)
        self.claims.add(proposal, self._mirror.write_pool(change.pool) if change.pool else None)

    def _resolve_beaten(self, now: float) -> None:
        beaten, self._beaten = self._beaten, []
        for tick, claim in beaten:
            if any(map(self._mirror.is_outdated, claim.writes)):
                for proposal in claim.proposals:
                    self._resolve(proposal, False, now)
            else:
                self._beaten.append((tick, claim))

    def _resolve(self, proposal: Proposal, accepted: bool, now: float) -> None:
        change = proposal.change
        if self._in_flight.get(change.name) is not proposal:  # renamed since
            name = next(name for name, each in self._in_flight.items() if each is proposal)
            change = replace(change, name=name)
        del self._in_flight[change.name]
        if accepted:
            self._receipts.note_logged(change.name, proposal.receipt.token, proposal.receipt.lines)
            self._facts.save("job", change.name, only_the_past(change.state))
            self._settled.events.append(events.Accepted(change))
            effects = list(change.effects)
            for launch in [each for each in effects if isinstance(each, Launch)]:
                effects = self._unless_too_late(change.name, launch, effects, now)
            self._settled.effects += effects
        self._report_state(change.name, now)

    def _unless_too_late(
        self, name: str, launch: Launch, effects: list[Effect], now: float
    ) -> list[Effect]:
        """The news that a claim was accepted may come after a long freeze or partition."""
        job, run = launch.job, launch.run
        shared = self._mirror.job(name)
        if not (shared and shared.state.find(run.id)):  # a survivor has recorded it as unknown
            its_start = [each for each in effects if isinstance(each, Start) and each.run == run.id]
            return [each for each in effects if each is not launch and each not in its_start]
        on_its_slot = run.trigger == "schedule" and job.timetable and job.catch_up == "none"
        if on_its_slot and now - (run.started or 0) > job.max_late:
            end = Exit(error="etcd confirmed the claim later than max_late allows")
            self._settled.events.append(events.AttemptEnded(job.name, run, end))
            return [effect for effect in effects if effect is not launch]
        return effects

    def _catch_up(self, name: str, now: float) -> None:
        """On joining: settle the job's claim by the snapshot, and log what is still owed."""
        for erased in self._repairs.take_erased(name):
            if not self._receipts.is_logged(name, erased.token):
                self._settled.effects += decode_owed(erased.lines)
        receipt = self._mirror.own_receipt(name)
        if proposal := self._in_flight.get(name):
            self._resolve(proposal, bool(receipt and receipt.token == proposal.receipt.token), now)
            return
        if receipt and self._may_owe_records and not self._repairs.is_ahead_of_etcd(name):
            for lines in self._receipts.take_unlogged(name, receipt):
                self._settled.effects += decode_owed(lines)
        self._report_state(name, now)

    # Renames.

    def _rename(self, old: str, new: str) -> None:
        if old in self._shared:
            self._mirror.aliases[new] = self._mirror.aliases.pop(old, old)
            self._shared[new] = self._shared.pop(old)
        if old in self._in_flight:
            self._in_flight[new] = self._in_flight.pop(old)
        self._repairs.rename(old, new)
        self._receipts.rename(old, new)

    def _match_keys(self) -> list[str]:
        return sorted(match_keys(self._mirror, self._shared, self._loaded.job))

    # To the engine.

    def _report_states(self, names: Iterable[str], now: float) -> None:
        for name in dict.fromkeys(names):
            if name in self._shared:
                self._report_state(name, now)

    def _report_state(self, name: str, now: float) -> None:
        job, repaired = self._repairs.job(name, now)
        self._facts.save("seen", name, for_own_disk(job) if job else None)
        state = job.state if job else None
        self._settled.events.append(
            events.StateRead(name, state, name in self._in_flight, repaired)
        )
        self._tidier.note_change(name)

    def _report_nodes(self) -> None:
        self._nodes = frozenset(self.members)
        self._settled.events.append(events.NodesChanged(self._nodes))
