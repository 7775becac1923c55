"""Which jobfile, state folder and job a command is about."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, get_args

from pycron_cli.commands.errors import CommandError
from pycron_cli.commands.options import ConfigFile, DialectName, StateDir, System, Unsafe, option
from pycron_cli.jobfile.files import source_for
from pycron_cli.jobfile.naming import declared_name
from pycron_cli.jobfile.values import keyword
from pycron_cli.model.config import Config, Dialect, Source
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.job import Job
from pycron_cli.model.phrases import silence_phrase
from pycron_cli.render.terminal import say
from pycron_cli.schedule.errors import did_you_mean
from pycron_cli.store.elsewhere import remember
from pycron_cli.store.folder import StateFolder, StoreError
from pycron_cli.store.identity import (
    Identity,
    choosing_folder,
    default_folder,
    known_schedulers,
    read_identity,
    write_identity,
)

if TYPE_CHECKING:
    from pycron_cli.jobfile.load import Reading
    from pycron_cli.reports.overview import Overview
    from pycron_cli.store.history import History

LOCAL_FILE, USER_FILE = "jobs.toml", "~/.config/pycron/jobs.toml"


class Location:
    """The jobfile and state folder that a command's arguments lead to."""

    def __init__(
        self,
        config: ConfigFile = None,
        state_dir: StateDir = None,
        system: System = False,
        dialect: DialectName = None,
        unsafe: Unsafe = False,
    ) -> None:
        """Every command takes these as its options."""
        self.named_file = config or os.environ.get("PYCRON_FILE")
        self._state_dir = state_dir or os.environ.get("PYCRON_STATE_DIR")
        self.system, self._unsafe = system, unsafe
        self.node: str | None = None
        self.may_look_further = True  # for a scheduler, when no jobfile is at hand
        self.dialect: Any = dialect and option("--dialect", dialect, keyword(*get_args(Dialect)))

    def at(self, file: str | None) -> "Location":
        """With the jobfile that an argument names, if it names one."""
        return (
            Location(file, self._state_dir, self.system, self.dialect, self._unsafe)
            if file
            else self
        )

    @cached_property
    def source(self) -> Source:
        if self.named_file:
            return source_for(self.named_file, self.system, self._unsafe, self.dialect)
        local, users = (
            source_for(path, self.system, self._unsafe, self.dialect)
            for path in (LOCAL_FILE, USER_FILE)
        )
        # A scheduler whose jobfile was deleted must still be found, to be stopped.
        in_use = os.path.lexists(local.path) or usual_folder(local).is_locked()
        if in_use or os.path.exists(users.path):
            return local if in_use else users
        return (self.may_look_further and self._only_scheduler()) or local

    def _only_scheduler(self) -> Source | None:
        """The state folder's own, or the one that is running, or else the only one there is."""
        if self._state_dir:
            identity = read_identity(self.folder)
            return identity.source if identity else None
        known = known_schedulers()
        running = [identity for folder, identity in known if folder.is_locked()]
        found = running or [identity for _, identity in known if os.path.exists(identity.path)]
        if len(found) > 1:
            fix = "name one with -c; `pycron list` shows them"
            raise CommandError(f"there is no jobfile here, and {len(found)} schedulers; {fix}")
        return found[0].source if found else None

    @cached_property
    def folder(self) -> StateFolder:
        if self._state_dir:
            return StateFolder(os.path.abspath(os.path.expanduser(self._state_dir)))
        return usual_folder(self.source)

    @cached_property
    def reading(self) -> "Reading":
        from pycron_cli.jobfile.load import read

        return read(self.source)

    @property
    def is_by_jobfile(self) -> bool:
        """Whether the jobfile was meant, and not merely at hand beside a state folder."""
        return bool(self.named_file) or not self._state_dir

    def claim_folder(self, name: str | None) -> StateFolder:
        """For a scheduler that is about to start, so that other paths to its jobfile find it."""
        if not self._state_dir:
            with choosing_folder():
                identity = Identity.of(self.source, name)
                self.folder = default_folder(identity)
                self.folder.create()
                if not os.path.exists(self.folder.identity):
                    write_identity(self.folder, identity)
        else:
            remember(self.folder)
        return self.folder

    def config(self) -> Config:
        return self.reading.sound()

    def used_folder(self) -> StateFolder:
        """For commands that read history, where a wrong path would look like an empty one."""
        if not os.path.isdir(self.folder.path):
            if self._state_dir and not os.path.exists(self.source.path):
                raise CommandError(f"there is no state folder {self.folder.path}")
            self.reading  # noqa: B018 - raises if there is no such jobfile
        return self.folder

    @cached_property
    def history(self) -> "History":
        return self.new_history(_warn_of_silence)

    def new_history(self, on_unreached: Callable[[list[str]], None]) -> "History":
        """In a cluster, that of every node, or of `node` alone."""
        from pycron_cli.store.history import History

        identity = read_identity(self.used_folder())
        if identity and identity.node:
            from pycron_cli.reports.cluster_history import ClusterHistory

            return ClusterHistory(self.folder, identity.node, self.node, on_unreached)
        if self.node:
            raise CommandError("--node is for a cluster, and this scheduler is in none")
        return History(self.folder)

    def overview(self, among: Sequence[str] | None = None) -> "Overview":
        from pycron_cli.reports.overview import overview

        return overview(self.used_folder(), self.source.path, self.config, among)

    @cached_property
    def jobs(self) -> dict[str, Job]:
        return {job.name: job for job in self.config().jobs}

    def job(self, name: str) -> Job:
        if name not in self.jobs:
            raise no_such_job(name, self.jobs)
        return self.jobs[name]

    def known_names(self) -> list[str]:
        """From the jobfile, even a faulty one, and from the state."""
        from pycron_cli.store.database import read_saved

        names: list[str] = []
        with suppress(JobfileError):
            names += self.reading.homes
        with suppress(StoreError):
            names += read_saved(self.folder).jobs
        return list(dict.fromkeys(names))

    def check_known(self, name: str) -> None:
        if name not in (known := self.known_names()):
            raise no_such_job(name, known)


def _warn_of_silence(nodes: list[str]) -> None:
    say(("warning: ", "bold yellow"), silence_phrase(nodes), stream=sys.stderr)


def usual_folder(source: Source) -> StateFolder:
    """The jobfile's state folder, when nobody names one."""
    return default_folder(Identity.of(source, declared_name(source)))


def no_such_job(name: str, known: Collection[str]) -> CommandError:
    hint = did_you_mean(name, known, "`pycron status` lists the jobs")
    return CommandError(f'there is no job named "{name}"; {hint}')


def file_or_job(argument: str | None, default: Location) -> tuple[Location, str | None]:
    """A bare word is a job's name, unless only a file has that name."""
    if argument and "/" not in argument and "." not in argument:
        known = default.known_names()
        if argument in known:
            return default, argument
        if known and not os.path.exists(argument):
            raise no_such_job(argument, known)
    return default.at(argument), None


def print_job_names(words: list[str]) -> None:
    """For shell completion, given the words of the command line so far."""
    words = [part for word in words for part in word.split("=", 1) if part]
    named = (value for option, value in pairwise(words) if option in ("-c", "--config"))
    file = next(named, None) or next((word for word in words if word.endswith(".toml")), None)
    dialect = next((value for flag, value in pairwise(words) if flag == "--dialect"), None)
    with suppress(JobfileError, CommandError, OSError, ValueError):
        from pycron_cli.jobfile.jobs import is_valid_name

        names = Location(
            file and file.strip("\"'"), None, "--system" in words, dialect
        ).reading.homes
        print("\n".join(filter(is_valid_name, names)))
