"""Alerts that have yet to arrive. They are stored in the commit that holds their records."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from itertools import count

from pycron_cli.model import notices
from pycron_cli.model.alerts import Alert, Backlog, Letter, backlogs, line_of
from pycron_cli.model.config import Config
from pycron_cli.model.ledger import Facts
from pycron_cli.model.records import Notice, Record, notice
from pycron_cli.runtime.alerts.errors import DeliveryError

KEPT_FOR = 86400.0
_LONGEST_WAIT = 60.0
_DELAYED_AFTER = 6  # failed tries, which take half a minute
_FEWEST_TRIES = 10  # before any is given up, so that downtime or a clock step costs none
_DIGEST_ABOVE = 10
_MOST_LETTERS = _MOST_IN_DIGEST = 500
_ABOUT_NOTIFIERS = ("alert_delayed", "alert_failed")

Queue = deque[tuple[str, Letter]]  # each with its name in the store


class Outbox:
    """A queue of letters for each notifier. It is given the time, and sends nothing itself."""

    def __init__(
        self,
        config: Config,
        facts: Facts,
        record: Callable[[Record], None],
        new_id: Callable[[], str],
    ) -> None:
        self.config = config
        self._facts, self._record, self._new_id = facts, record, new_id
        self._queues: dict[str, Queue] = {}
        self._troubles: dict[str, Backlog] = {}
        self._back_from_outage: set[str] = set()
        self._places = count()

    def restore(self, letters: Mapping[str, Letter], troubles: Mapping[str, Backlog]) -> None:
        for place, letter in sorted(letters.items()):
            self._queues.setdefault(letter.notifier, deque()).append((place, letter))
        self._troubles = dict(troubles)
        self._places = count(int(max(letters, default=-1)) + 1)

    def save_all(self) -> None:
        for queue in self._queues.values():
            for place, letter in queue:
                self._facts.save("letter", place, letter)

    def waiting(self) -> list[str]:
        """The notifiers that have a letter to be sent."""
        return list(self._queues)

    def undelivered(self) -> list[Backlog]:
        """For each notifier that is in trouble. Any thread may ask."""
        queues = [queue.copy() for queue in list(self._queues.values())]
        letters = (letter for queue in queues for _, letter in queue)
        found = backlogs(letters, dict(self._troubles))
        return [each for each in found if each.error and each.notifier in self.config.notifiers]

    def note(self, record: Notice, now: float) -> None:
        """Record it, and tell `[settings] notify` if it is one of the scheduler's troubles."""
        self._record(record)
        if isinstance(record.body, notices.ALERTING):
            self._add_notice(record, self.config.settings.notify, now)

    def add(self, alert: Alert, now: float) -> None:
        for name in alert.notify:
            place, letter = f"{next(self._places):012}", Letter(alert.id, name, (alert,), 1, now)
            queue = self._queues.setdefault(name, deque())
            queue.append((place, letter))
            self._facts.save("letter", place, letter)
            if len(queue) > _MOST_LETTERS:
                self._fold(name, lambda letter: not letter.is_tried)

    def next_letter(self, name: str, is_for_people: bool) -> Letter:
        """Many become a digest: after an outage, and for people at any time."""
        if name in self._back_from_outage:
            self._back_from_outage.remove(name)
            self._fold(name, lambda letter: not letter.is_tried)
        elif is_for_people and not self._queues[name][0][1].is_tried:
            self._fold(name, lambda letter: letter.alerts[0].kind != "output")
        place, letter = self._queues[name][0]
        if not letter.is_tried:
            letter.is_tried = True
            self._facts.save("letter", place, letter)
        return letter

    def delivered(self, name: str) -> None:
        self._drop_first(name)
        if self._troubles.pop(name, None):
            self._facts.save("backlog", name, None)
            if name in self._queues:
                self._back_from_outage.add(name)

    def failed(self, name: str, error: DeliveryError, now: float) -> float:
        """Returns how long to wait before this notifier's next try."""
        before = self._troubles.get(name) or Backlog(name)
        tries = 0 if error.is_final else before.failed_tries + 1
        lost = [self._drop_first(name)] if error.is_final else []
        while tries >= _FEWEST_TRIES and name in self._queues:
            if now - self._queues[name][0][1].written < KEPT_FOR:
                break
            lost.append(self._drop_first(name))
        given_up = sum(letter.count for letter in lost)
        trouble = Backlog(name, 0, None, str(error), tries, before.given_up + given_up)
        self._troubles[name] = trouble
        self._facts.save("backlog", name, trouble)
        if lost:
            body = notices.AlertFailed(name, given_up, error=str(error))
            self._tell_others(body, lost if not before.given_up else [], now)
        if tries == _DELAYED_AFTER:
            letters = [letter for _, letter in self._queues[name]]
            waiting = sum(letter.count for letter in letters)
            self._tell_others(notices.AlertDelayed(name, waiting, error=str(error)), letters, now)
        backoff = min(2.0 ** min(tries - 1, 10), _LONGEST_WAIT) if tries else 0.0
        return min(max(backoff, error.retry_after), KEPT_FOR)

    def _tell_others(
        self, body: notices.AlertDelayed | notices.AlertFailed, letters: list[Letter], now: float
    ) -> None:
        """Those who share its alerts or the scheduler's, and failing them all the rest."""
        self._record(record := notice(now, body))
        alerts = [a for letter in letters for a in letter.alerts if a.kind not in _ABOUT_NOTIFIERS]
        others = [name for name in self.config.notifiers if name != body.notifier]
        concerned = {*self.config.settings.notify, *(name for a in alerts for name in a.notify)}
        if alerts:
            self._add_notice(record, [name for name in others if name in concerned] or others, now)

    def _add_notice(self, record: Notice, names: Iterable[str], now: float) -> None:
        self.add(Alert(self._new_id(), record.what, line_of(record), tuple(names)), now)

    def _drop_first(self, name: str) -> Letter:
        place, letter = self._queues[name].popleft()
        self._facts.save("letter", place, None)
        if not self._queues[name]:
            del self._queues[name]
        return letter

    def _fold(self, name: str, may_fold: Callable[[Letter], bool]) -> None:
        queue = self._queues[name]
        folded = {place: letter for place, letter in queue if may_fold(letter)}
        if len(folded) <= _DIGEST_ABOVE:
            return
        alerts = [alert for letter in folded.values() for alert in letter.alerts]
        if len(alerts) > _MOST_IN_DIGEST:
            latest = {(alert.record.job, alert.kind): alert.id for alert in alerts}
            kept = set(latest.values())
            alerts = [alert for alert in alerts if alert.id in kept]
        total, newest = sum(each.count for each in folded.values()), folded[max(folded)]
        digest = Letter(self._new_id(), name, tuple(alerts), total, newest.written)
        for place in folded:
            self._facts.save("letter", place, None)
        self._facts.save("letter", min(folded), digest)
        rest = {place: letter for place, letter in queue if place not in folded}
        self._queues[name] = deque(sorted((rest | {min(folded): digest}).items()))
