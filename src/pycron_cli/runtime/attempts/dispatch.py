"""Passing each message from a keeper to the part that it concerns."""

from collections.abc import Callable

from pycron_cli.model import notices
from pycron_cli.model.ledger import Facts
from pycron_cli.processes import protocol
from pycron_cli.processes.protocol import FromKeeper, Inventory
from pycron_cli.runtime.attempts.keepers import KeeperPool
from pycron_cli.runtime.attempts.tracker import Attempts
from pycron_cli.runtime.console.echo import Echo
from pycron_cli.runtime.driver import Driver
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.reaper import Reaper


class Dispatcher:
    """Joins the keepers to the tracker of attempts, the console and the disk's monitor."""

    def __init__(
        self,
        folder: StateFolder,
        reaper: Reaper,
        disk: Facts,
        driver: Driver,
        echo: Echo,
        wrote: Callable[[int, str | None], None],
    ) -> None:
        self.keepers = KeeperPool(folder, reaper, self._receive, self._lose)
        self.attempts = Attempts(self.keepers, disk)
        self._driver, self._echo, self._wrote = driver, echo, wrote
        self._last_loss: str | None = None

    def _receive(self, keeper: str, message: FromKeeper) -> None:
        match message:
            case protocol.Output(job, run, data):
                self._echo.write(job, run, data)
                self._echo.acknowledge(keeper, len(data), self.keepers.send)
                return
            case protocol.Dropped(lines):
                self._echo.count_dropped(lines)
            case protocol.Wrote(size, trouble):
                self._wrote(size, trouble)
            case protocol.Fault(error):
                self._driver.note_fault("keeper", error)
            case Inventory():
                self.attempts.reconcile(keeper, message, is_alive=True)
            case _:
                self._last_loss = None
                self.attempts.receive(keeper, message, self._driver.now())
        self._driver.request_turn()

    def _lose(self, keeper: str, left: Inventory, why: str) -> None:
        """A keeper that has retired is no loss, and one that cannot start is reported once."""
        runs = self.attempts.lose_keeper(keeper, left, why)
        if runs and why != self._last_loss:
            self._last_loss = why
            self._driver.note(notices.KeeperLost(runs, error=why))
        self._driver.request_turn()
