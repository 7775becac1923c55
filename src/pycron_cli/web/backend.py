"""What the site needs from the command that starts it."""

from collections.abc import Sequence
from typing import Literal, Protocol

from pycron_cli.jobfile.load import Reading
from pycron_cli.model.config import Config
from pycron_cli.model.control import Rerun
from pycron_cli.model.job import Job
from pycron_cli.reports.overview import Overview
from pycron_cli.reports.why import Subject
from pycron_cli.schedule.zone import Zone
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History


class Location(Protocol):
    """The jobfile and its state folder."""

    @property
    def folder(self) -> StateFolder: ...
    @property
    def history(self) -> History: ...
    @property
    def reading(self) -> Reading: ...
    @property
    def jobs(self) -> dict[str, Job]: ...
    def config(self) -> Config: ...
    def overview(self, among: Sequence[str] | None = None) -> Overview: ...


class Backend(Protocol):
    """The commands' own logic, for one request. All of it may block."""

    @property
    def location(self) -> Location: ...
    def subject(self, name: str) -> Subject: ...
    def rerun(self, name: str, slot: str) -> Rerun: ...
    def read_time(
        self, name: str, text: str, zone: Zone, way: Literal["ago", "ahead"]
    ) -> float: ...
