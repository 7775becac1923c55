"""The turn: tell the engine what happened, commit what it decides, and only then act on it."""

from collections.abc import Iterable

from pycron_cli.engine import Engine
from pycron_cli.model.alerts import Alert
from pycron_cli.model.effects import Answer, Conclude, Effect, End, Launch, Prepare, Release
from pycron_cli.model.events import FinishLogged
from pycron_cli.model.ledger import Ledger
from pycron_cli.model.records import Finish, Notice
from pycron_cli.runtime.alerts.outbox import Outbox
from pycron_cli.runtime.attempts.tracker import Attempts
from pycron_cli.runtime.turn import Turn
from pycron_cli.store.journal import Journal


class Scheduler:
    """Takes turns. It is given the time and has no socket, so a simulation can drive it too."""

    def __init__(
        self, engine: Engine, ledger: Ledger, journal: Journal, attempts: Attempts, outbox: Outbox
    ) -> None:
        self._engine = engine
        self._ledger = ledger
        self._journal = journal
        self._attempts = attempts
        self._outbox = outbox

    def turn(self, now: float) -> Turn:
        turn = Turn()
        self._take_news(turn, now)
        decision = self._engine.decide(now)
        self._stage(decision.effects, turn, now)
        self._ledger.propose(decision, now)
        has_news = self._take_news(turn, now)
        # A gate that was flushed ahead of its slot is enough for the next scheduler to go by.
        self._attempts.open_gates(self._journal.flushed)
        self._journal.commit(now)
        # On a disk that cannot be written, jobs go on: one of them may be the clean-up.
        self._attempts.open_gates(self._journal.waited_out)
        # All the rest can wait until the jobs are under way.
        turn.records = self._journal.publish()
        next_gate = self._attempts.catch_up(now)
        turn.wake = now if has_news else min(self._engine.next_wake(), next_gate)
        return turn

    def _take_news(self, turn: Turn, now: float) -> bool:
        """From the ledger and the keepers. Says whether the engine has more to decide."""
        settled = self._ledger.collect(now)
        self._stage(settled.effects, turn, now)
        events = settled.events + self._attempts.take_events()
        for event in events:
            self._engine.handle(event, now)
        return bool(events)

    def _stage(self, effects: Iterable[Effect], turn: Turn, now: float) -> None:  # noqa: C901 - a flat table
        """Line effects up behind the commit."""
        for effect in effects:
            match effect:
                case Launch(job, run):
                    self._attempts.launch(job, run, now)
                case Prepare(job, run):
                    self._attempts.prepare(job, run)
                case End(run_id, why):
                    self._attempts.end(run_id, why)
                case Conclude(finish, ended, values):
                    self._attempts.conclude_once_flushed(
                        FinishLogged(finish.job, finish, ended, values)
                    )
                case Release(run_id, attempt):
                    self._attempts.release(run_id, attempt)
                case Alert():
                    self._outbox.add(effect, now)
                case Notice():
                    self._outbox.note(effect, now)
                case Answer():
                    turn.answers.append(effect)
                case Finish():
                    self._journal.record(effect)
                    self._attempts.logged(effect)
                case _:
                    self._journal.record(effect)
