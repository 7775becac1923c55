"""The claim protocol, as a state machine with no socket or clock.

Every node runs the same engine on its copy of a job's state. What it decides is a claim: a
compare-and-put of the new state. The one node whose claim is accepted acts on it. The others take
the winner's state and decide again, and find nothing left to do.
"""

from collections.abc import Callable, Container, Mapping
from contextlib import suppress

from msgspec.structs import replace

from pycron_cli.cluster.claims import Claim, ClaimQueue, Proposal
from pycron_cli.cluster.errors import EtcdError
from pycron_cli.cluster.keyspace import Member, Receipt, SharedJob, decode_job
from pycron_cli.cluster.mirror import Mirror
from pycron_cli.cluster.restore import for_own_disk, has_lost_changes, merged
from pycron_cli.cluster.session import Verdicts
from pycron_cli.cluster.wire import Pair
from pycron_cli.model import events, notices
from pycron_cli.model.config import Config
from pycron_cli.model.effects import Change, Decision, Effect, Launch
from pycron_cli.model.exits import Exit
from pycron_cli.model.ledger import Facts, Ledger, Settled
from pycron_cli.model.records import Finish, Notice, Skip, Start, decode_line, encode_lines, notice

_UNNOTICED_FOR = 3.0  # how long etcd may have been away before we knew
_SILENT_TICKS = 2
_MOST_UNFLUSHED = 20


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
        loaded: Container[str],
        logged: Mapping[str, bytes] | None,
        seen: Mapping[str, bytes],
        new_token: Callable[[], str],
    ) -> None:
        """`loaded` has the jobfile's jobs. The next two are what this node's disk has for each:
        the last token in its run log, and the last value that it read from etcd.
        """
        self.config = config
        self.claims = ClaimQueue()
        self.is_joined = False
        self._mirror, self._local, self._facts = mirror, local, facts
        self._loaded, self._logged, self._new_token = loaded, logged, new_token
        self._shared: dict[str, None] = {}  # the jobs that the engine has, in order
        self._nodes: frozenset[str] = frozenset()
        self._in_flight: dict[str, Proposal] = {}
        self._beaten: list[tuple[int, Claim]] = []  # until the watch shows what beat them
        self._unflushed: dict[str, list[tuple[int, str, str]]] = {}  # commit, token and lines
        self._ticks = 0
        self._settled = Settled()
        self._error: EtcdError | None = None
        self._away_since: float | None = None
        self._known: dict[str, SharedJob] = {}  # what etcd had, while it may have lost that
        for name, value in seen.items():
            with suppress(EtcdError):
                self._known[name] = decode_job(name, value)
        self._tidied = ""  # the digest of the jobfile that etcd was last tidied for
        self._removed_and_changed: set[str] = set()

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
            self._known.pop(name, None)
        for name in decision.wanted:
            self._shared[name] = None
            try:
                if self.is_joined:
                    self._report_state(name, now)
            except EtcdError as error:
                self._error = error
        for change in decision.changes:
            if change.shared:
                self._claim(change, now)
        if self.is_joined and not self._error:
            self._delete_leftovers(now)

    def collect(self, now: float) -> Settled:
        settled, self._settled = self._settled, Settled()
        settled.effects += self._local.collect(now).effects
        return settled

    # From etcd.

    def joined(self, snapshot: list[Pair], now: float) -> None:
        """The snapshot answers for every claim that was under way: see `session`."""
        self.claims.clear()
        self._beaten, self._error, self.is_joined = [], None, True
        self._remember_mirror()
        self._mirror.reset(snapshot)
        self._report_nodes()
        if self._away_since is not None:
            since = self._away_since - _UNNOTICED_FOR
            self._settled.events.append(events.WasAbsent(since, "cluster"))
        for name in self._shared:
            receipt = self._mirror.own_receipt(name)
            if proposal := self._in_flight.get(name):
                self._resolve(
                    proposal, bool(receipt and receipt.token == proposal.receipt.token), now
                )
                continue
            if receipt and self._logged is not None and not self._job(name, now)[1]:
                self._log_late(name, receipt, self._logged.get(name))
            self._report_state(name, now)
        self._logged = self._away_since = None
        if lost := len(self._known.keys() & self._shared):
            words = "etcd has gone back, as after a restore; what the nodes know to have run stands"
            self._settled.effects.append(notice(now, notices.ClusterWentBack(lost, error=words)))

    def watched(self, pairs: list[Pair], now: float) -> None:
        jobs = self._mirror.follow(pairs)
        if self.members.keys() != self._nodes:
            if self._mirror.node not in self.members:
                raise EtcdError("this node's lease ran out")
            self._report_nodes()
            self._settled.effects.append(notice(now, notices.NodesChanged(sorted(self._nodes))))
        for name in dict.fromkeys(jobs):
            if name in self._shared:
                self._report_state(name, now)
        self._resolve_beaten(now)

    def answered(self, batch: list[Claim], verdicts: Verdicts, now: float) -> None:
        for claim, accepted in zip(batch, verdicts.accepted, strict=True):
            if accepted:
                self._mirror.accepted(claim.writes, verdicts.revision)
                for proposal in claim.proposals:
                    self._resolve(proposal, True, now)
            else:
                self._beaten.append((self._ticks, claim))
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
        owed = [each for each in change.effects if isinstance(each, Finish | Skip | Notice)]
        unflushed = self._unflushed.pop(change.name, [])
        if unflushed := [each for each in unflushed if each[0] > self._facts.flushed]:
            self._unflushed[change.name] = unflushed[-_MOST_UNFLUSHED:]
        earlier = tuple((token, lines) for _, token, lines in unflushed)
        receipt = Receipt(self._new_token(), round(now, 3), encode_lines(owed).decode(), earlier)
        write = self._mirror.write_job(
            change.name, change.state, receipt, self._job(change.name, now)[0]
        )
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
        del self._in_flight[change.name]
        if accepted:
            self._note_logged(change.name, proposal.receipt.token, proposal.receipt.lines)
            self._facts.save("job", change.name, replace(change.state, runs=(), backlog=()))
            self._settled.events.append(events.Accepted(change))
            effects = list(change.effects)
            for launch in [each for each in effects if isinstance(each, Launch)]:
                effects = self._unless_too_late(launch, effects, now)
            self._settled.effects += effects
        self._report_state(change.name, now)

    def _unless_too_late(self, launch: Launch, effects: list[Effect], now: float) -> list[Effect]:
        """The news that a claim was accepted may come after a long freeze or partition."""
        job, run = launch.job, launch.run
        shared = self._mirror.job(job.name)
        if not (shared and shared.state.find(run.id)):  # a survivor has recorded it as unknown
            its_start = [each for each in effects if isinstance(each, Start) and each.run == run.id]
            return [each for each in effects if each is not launch and each not in its_start]
        on_its_slot = run.trigger == "schedule" and job.timetable and job.catch_up == "none"
        if on_its_slot and now - (run.started or 0) > job.max_late:
            end = Exit(error="etcd confirmed the claim later than max_late allows")
            self._settled.events.append(events.AttemptEnded(job.name, run, end))
            return [effect for effect in effects if effect is not launch]
        return effects

    def _log_late(self, name: str, receipt: Receipt, logged: bytes | None) -> None:
        """The last scheduler here may have died between a claim and logging what it settled."""
        changes = [*receipt.earlier, (receipt.token, receipt.lines)]
        tokens = [token.encode() for token, _ in changes]
        for token, lines in changes[tokens.index(logged) + 1 if logged in tokens else 0 :]:
            self._note_logged(name, token, lines)
            self._settled.effects += filter(None, map(decode_line, lines.encode().splitlines()))

    def _note_logged(self, name: str, token: str, lines: str) -> None:
        self._facts.save("receipt", name, token.encode())
        if lines or name in self._unflushed:
            self._unflushed.setdefault(name, []).append((self._facts.commits + 1, token, lines))

    # To the engine.

    def _report_state(self, name: str, now: float) -> None:
        job, repaired = self._job(name, now)
        self._facts.save("seen", name, for_own_disk(job) if job else None)
        state = job.state if job else None
        self._settled.events.append(
            events.StateRead(name, state, name in self._in_flight, repaired)
        )
        if name not in self._loaded:
            self._removed_and_changed.add(name)

    def _job(self, name: str, now: float) -> tuple[SharedJob | None, bool]:
        """The job as etcd has it or should have it, and whether that is a repair."""
        found, known = self._mirror.job(name), self._known.get(name)
        if found and known and has_lost_changes(found, known):
            return merged(found, known, now), True
        self._known.pop(name, None)
        return found, False

    def _remember_mirror(self) -> None:
        for name in self._shared:
            with suppress(EtcdError):
                if name not in self._known and (job := self._mirror.job(name)):
                    self._known[name] = job

    def _report_nodes(self) -> None:
        self._nodes = frozenset(self.members)
        self._settled.events.append(events.NodesChanged(self._nodes))

    def _delete_leftovers(self, now: float) -> None:
        """Delete what no live node's jobfile has. A removed job may first have a run to settle."""
        config = self.config
        if self._tidied == config.digest and not self._removed_and_changed:
            return
        if any(member.digest != config.digest for member in self.members.values()):
            return
        cutoff = now - config.settings.keep_history
        changed, self._removed_and_changed = self._removed_and_changed, set()
        if self._tidied == config.digest:
            names = (name for name in sorted(changed) if name not in self._loaded)
            deletions = [w for name in names for w in self._mirror.leftover_job(name, cutoff)]
        else:
            deletions = list(self._mirror.leftovers(self._loaded, config.pools, cutoff))
        self._tidied = config.digest
        for deletion in deletions:
            self.claims.add_deletion(deletion)
