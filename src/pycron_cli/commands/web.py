"""`pycron web`. The web's libraries are imported only once the command runs."""

import gc
import os
import threading
import time
from contextlib import suppress
from copy import copy
from importlib.util import find_spec
from typing import Annotated, Literal

from typer import Option

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import option
from pycron_cli.commands.rerun import rerun_request
from pycron_cli.commands.times import read_time
from pycron_cli.commands.why import subject_of
from pycron_cli.jobfile.files import current_stamp
from pycron_cli.model.config import Config
from pycron_cli.model.control import Rerun
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.state import JobState
from pycron_cli.render.terminal import aside
from pycron_cli.reports.why import Subject
from pycron_cli.schedule.zone import Zone
from pycron_cli.web import access

_NICENESS = 5  # on a busy machine, the scheduler and its jobs come first


def web_command(
    location: Location,
    listen: Annotated[
        str, Option("--listen", metavar="HOST:PORT", help="Where to listen. Port 0 picks one.")
    ] = "127.0.0.1:8642",
    allow_control: Annotated[
        bool, Option("--allow-control", help="Allow trigger, pause, mute, cancel and rerun.")
    ] = False,
    cert: Annotated[
        str | None, Option("--cert", metavar="FILE", help="Serve HTTPS with this certificate.")
    ] = None,
    key: Annotated[
        str | None, Option("--key", metavar="FILE", help="The certificate's private key.")
    ] = None,
    proxy: Annotated[
        str | None,
        Option("--behind-proxy", metavar="URL", help="A proxy in front serves it at this address."),
    ] = None,
    prefix: Annotated[
        str | None, Option("--prefix", metavar="PATH", help="Serve it under this path.")
    ] = None,
    hosts: Annotated[
        list[str] | None,
        Option("--allow-host", metavar="NAME", help="Another name by which browsers reach it."),
    ] = None,
) -> None:
    """Show the jobs, their timeline and their output in a browser.

    It prints an address with a token, which every request needs. PYCRON_WEB_TOKEN fixes the token.
    It is read-only without --allow-control, and needs the extra named web.

    Example: pycron web --allow-control
    """
    if not (find_spec("starlette") and find_spec("uvicorn")):
        fix = "run `pip install '.[web]'` in a clone of pycron"
        raise CommandError(f"`pycron web` needs the extra named web; {fix}", FAILED)
    from pycron_cli.web.app import create_app
    from pycron_cli.web.server import Server, open_socket, tls_context

    if bool(cert) != bool(key):
        raise CommandError("give both --cert and --key")
    host, port = option("--listen", listen, access.listen_address)
    fixed_token = os.environ.get("PYCRON_WEB_TOKEN", "")
    rules = access.Access(
        option("PYCRON_WEB_TOKEN", fixed_token, access.token),
        host,
        has_tls=bool(cert),
        proxy=option("--behind-proxy", proxy, access.public_url) if proxy else None,
        path=option("--prefix", prefix, access.path_prefix) if prefix else None,
        other_hosts=tuple(hosts or ()),
        allows_control=allow_control,
    )
    tls = tls_context(cert, key) if cert and key else None
    backends = _Backends(location)
    with open_socket(rules, port) as listener:
        stopping, port = threading.Event(), listener.getsockname()[1]
        server = Server(create_app(rules, backends.fresh, CommandError, stopping), tls, stopping)
        token = "$PYCRON_WEB_TOKEN" if fixed_token and _prints_to_journal() else rules.token
        print(f"{rules.url(port)}?token={token}", flush=True)
        mode = "with controls" if allow_control else "read-only"
        aside(f"Showing {location.source.path} on port {port}, {mode}. Ctrl-C stops it.")
        os.nice(_NICENESS)
        gc.freeze()
        gc.enable()
        server.run([listener])


def _prints_to_journal() -> bool:
    """A service's children inherit the variable, so systemd has it name the stream."""
    stdout = os.fstat(1)
    return os.environ.get("JOURNAL_STREAM") == f"{stdout.st_dev}:{stdout.st_ino}"


class _Backend:
    """What the commands know, for one request."""

    def __init__(self, location: Location) -> None:
        self.location = location
        location.history = location.new_history(lambda nodes: None)  # the pages name them

    def subject(self, name: str) -> Subject:
        return subject_of(self.location, name)

    def rerun(self, name: str, slot: str) -> Rerun:
        state = self.location.overview([name]).states.get(name) or JobState()
        return rerun_request(self.location, self.location.job(name), state, slot, ())

    def read_time(self, name: str, text: str, zone: Zone, way: Literal["ago", "ahead"]) -> float:
        return read_time(name, text, zone, time.time(), way)


class _Backends:
    """Gives each request a location of its own, and reads the jobfile only when it has changed."""

    def __init__(self, location: Location) -> None:
        scheduler = copy(location).overview([]).scheduler
        location.source = scheduler.source if scheduler else location.source  # settled once
        self._unread = self._read = location
        self._config: Config | None = None
        self._lock = threading.Lock()
        self.fresh()

    def fresh(self) -> _Backend:
        with self._lock:
            if not self._is_current():
                self._read, self._config = copy(self._unread), None
                with suppress(JobfileError):  # the pages say what is wrong with it
                    self._config = self._read.reading.config
                    self._read.jobs  # noqa: B018 - so that the copies share it
            return _Backend(copy(self._read))

    def _is_current(self) -> bool:
        if not (config := self._config):
            return False
        return current_stamp(config.source, config.settings.include) == config.stamp
