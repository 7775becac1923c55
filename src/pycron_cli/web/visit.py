"""One request: its parameters, read with care, and what it may look at."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal, TypeVar
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request

from pycron_cli.jobfile import values
from pycron_cli.jobfile.jobs import is_valid_name
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.control import JobView
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.job import Job
from pycron_cli.reports.history import attempts_of
from pycron_cli.reports.overview import Overview
from pycron_cli.schedule.errors import InvalidValueError, did_you_mean
from pycron_cli.schedule.zone import Zone, zone_named
from pycron_cli.web.backend import Backend
from pycron_cli.web.watch import Watch

T = TypeVar("T")

_LONGEST_VALUE = 200


class Visit:
    """What a handler is given. Its methods may block."""

    def __init__(self, request: Request, backend: Backend, watch: Watch) -> None:
        self._request, self.backend, self.location = request, backend, backend.location
        self.history, self.now = self.location.history, time.time()
        self._watch = watch

    def text(self, name: str) -> str:
        request = self._request
        given: str = request.path_params.get(name) or request.query_params.get(name, "")
        if len(given) > _LONGEST_VALUE:
            raise HTTPException(400, f"{name} is longer than {_LONGEST_VALUE} characters")
        return given.strip()

    def value(self, name: str, read: values.Reader[T], default: T) -> T:
        try:
            return read(given) if (given := self.text(name)) else default
        except InvalidValueError as invalid:
            raise HTTPException(400, f"{name}: {invalid}") from None

    def flag(self, name: str) -> bool:
        return self.value(name, values.keyword("1", "true", "0", "false"), "0") in ("1", "true")

    def instant(
        self, name: str, zone: Zone | None = None, way: Literal["ago", "ahead"] = "ago"
    ) -> float | None:
        if not (given := self.text(name)):
            return None
        instant = self.backend.read_time(name, given, zone or self.zone, way)
        if not 0 < instant < 32_503_680_000:
            raise HTTPException(400, f"{name}: that is not between the years 1970 and 3000")
        return instant

    def page_of(self, items: Sequence[T], size: int) -> tuple[Sequence[T], dict[str, int]]:
        """The items in view, and where they stand among all."""
        pages = max(-(-len(items) // size), 1)
        page = min(self.value("page", values.integer(1), 1), pages)
        paging = {"page": page, "pages": pages, "total": len(items)}
        return items[(page - 1) * size : page * size], paging

    @cached_property
    def zone(self) -> Zone:
        """The reader's. A browser may know zones that we do not, and each time names its own."""
        with suppress(InvalidValueError):
            return zone_named(name) if (name := self.text("tz")) else machine_zone()
        return machine_zone()

    def spelt(self, instant: float) -> str:
        moment = self.zone.local(instant)
        return f"{moment:%a} {moment.day} {moment:%b %H:%M:%S %Z}"

    @property
    def headers(self) -> dict[str, str]:
        """They say that the answer is partial, if it is."""
        unreached = self.history.unreached
        return {"Pycron-Unreached": ",".join(map(quote, unreached))} if unreached else {}

    @cached_property
    def overview(self) -> Overview:
        return self._watch.overview(self.location.overview)

    @cached_property
    def views(self) -> dict[str, JobView]:
        return {view.name: view for view in self.overview.jobs}

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """Empty while the jobfile has errors, as the past can be shown without it."""
        try:
            return self.location.jobs
        except JobfileError:
            return {}

    def job_name(self) -> str:
        """Of a job that exists, or that the history still has."""
        if not (name := self.text("job")):
            raise HTTPException(400, "name a job, with job=NAME")
        is_current = name in self.jobs or name in self.views
        if not (is_valid_name(name) and (is_current or attempts_of(self.history, name, None))):
            hint = did_you_mean(name, self.views, "the overview lists the jobs")
            raise HTTPException(404, f'there is no job named "{name}"; {hint}')
        return name
