"""A jobfile and its includes, read into a `Config` with every mistake reported at once."""

import glob
import hashlib
import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from pycron_cli.jobfile import files, keys
from pycron_cli.jobfile.document import Document, Table
from pycron_cli.jobfile.jobs import check_name, overlaid, read_job
from pycron_cli.jobfile.machine import zone_files
from pycron_cli.jobfile.references import Names
from pycron_cli.jobfile.sections import (
    cluster_of,
    merged,
    names_in,
    notifiers_of,
    pools_of,
    sections_of,
)
from pycron_cli.jobfile.toml import parse_toml
from pycron_cli.jobfile.workflows import link_jobs
from pycron_cli.model.config import Config, Notifier, Settings, Source, Stamp
from pycron_cli.model.diagnostics import Diagnostic, JobfileError, file_error
from pycron_cli.model.job import Job
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.system.programs import find_sendmail
from pycron_cli.system.trust import anyone_may_write

_MAIN_ONLY = {"settings", "cluster"}


class Reading(NamedTuple):
    """A jobfile that has been read, with its files and their diagnostics."""

    config: Config  # sound only if there are no errors
    documents: list[Document]
    homes: dict[str, Document]  # where each job is defined

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [
            diagnostic
            for document in self.documents
            for diagnostic in sorted(dict.fromkeys(document.diagnostics), key=lambda d: d.line or 0)
        ]

    @property
    def texts(self) -> dict[str, str]:
        return {each.path: each.text for each in self.documents if not each.errors}

    def sound(self) -> Config:
        """As in cron, one bad file in a folder such as cron.d does not stop the others."""
        errors = [found for found in self.diagnostics if found.severity == "error"]
        if errors and not self.config.left_out:
            raise JobfileError(errors)
        return self.config


def load(source: Source, to_run: bool = False) -> Config:
    return read(source, to_run).sound()


def read(
    source: Source,
    to_run: bool = False,
    drafts: Mapping[str, str] | None = None,
    portable: bool = False,
) -> Reading:
    """`to_run` also checks permissions. `drafts` stand in for the files at those paths.

    `portable` passes over includes with absolute paths, which belong to one machine.
    """
    drafts = {files.in_real_folder(path): text for path, text in (drafts or {}).items()}
    reading = _Reader(files.resolved(source), to_run, drafts, portable=portable).read()
    return reading._replace(config=replace(reading.config, source=source))


def read_document(document: Document, folder: str) -> Reading:
    """Tables that were converted from another format, read as a jobfile in that folder."""
    return _Reader(Source(os.path.join(folder, "jobs.toml")), False, {}).read_from([document])


def read_again(config: Config, texts: Mapping[str, str]) -> Reading:
    """The very files that `config` was read from, whatever is on the disk now."""
    source = replace(
        config.source, path=os.path.join(config.folder, os.path.basename(config.source.path))
    )
    reading = _Reader(source, False, texts, only_drafts=True).read()
    names = "source stamp settings notifiers found_includes absent_includes left_out".split()
    kept = {key: getattr(config, key) for key in names}
    return reading._replace(config=replace(reading.config, **kept))


class _Reader:
    """Reads one jobfile and its includes."""

    def __init__(
        self,
        source: Source,
        to_run: bool,
        drafts: Mapping[str, str],
        only_drafts: bool = False,
        portable: bool = False,
    ) -> None:
        self._portable = portable
        self._only_drafts = only_drafts
        self._folder = os.path.dirname(source.path) or "/"
        self._includes: dict[str, str] = {}  # each glob as written, and made absolute
        self._drafts = drafts
        self._source = source
        self._to_run = to_run
        self._room = files.MAX_BYTES
        self._stamp: Stamp = ()
        self._documents: list[Document] = []
        self._jobs: dict[str, Job] = {}
        self._homes: dict[str, Document] = {}

    def read(self) -> Reading:
        source = self._source
        if source.system and source.is_toml:
            raise file_error(source.path, "--system is for crontabs", "leave it out")
        if source.dialect and source.is_toml:
            raise file_error(source.path, "--dialect is for crontabs", "leave it out")
        given = list(self._drafts)[: 1 if source.is_toml else None]
        paths = given if self._only_drafts else files.main_files(source)
        if paths != [source.path]:
            return _without_bad_files(self.read_from(list(map(self._open_in_folder, paths))))
        main = self._open(source.path)
        if not main.text.strip():
            raise file_error(main.path, "is empty", "`pycron add` adds a job")
        return self.read_from([main])

    def read_from(self, mains: list[Document]) -> Reading:
        source = self._source
        main = mains[0] if mains else Document(source.path, "", dict)
        found, cluster = self._settings(main), cluster_of(main)
        included = list(map(self._include, self._included_paths(found["include"])))
        self._documents = documents = mains + included
        pools = merged(documents, "pools", pools_of)
        notifiers = merged(documents, "notifiers", notifiers_of)
        self._pool_names = Names("pool", names_in(documents, "pools"), "[pools] {} = 1")
        self._notifier_names = Names("notifier", names_in(documents, "notifiers"), "[notifiers.{}]")
        self._link(main, ("settings",), found)
        settings = Settings(**found)
        if len(names_in(documents, "jobs")) > files.MAX_JOBS:
            raise files.too_many_jobs(source.path)
        shared = {"notify": settings.notify} | self._defaults(main)
        for document in documents:
            defaults = shared if document is main else overlaid(shared, self._defaults(document))
            self._add_jobs(document, defaults, "cluster" in main.tables)
        link_jobs(self._jobs, self._homes)
        whole_text = "\0".join(document.text for document in self._documents)
        digest = hashlib.sha256(whole_text.encode()).hexdigest()[:16]
        jobs = tuple(self._jobs.values())
        if self._to_run and not source.allow_unsafe_permissions:
            self._check_env_files()
        zones, globs = zone_files({job.zone for job in jobs}), self._includes.items()
        config = Config(
            source, jobs, settings, pools, notifiers, cluster, digest, self._stamp, self._folder,
            zones, files.stamp_of(zones),
            tuple(name for name, pattern in globs if any(glob.iglob(pattern, recursive=True))),
            tuple(name for name, pattern in globs if files.is_folder_absent(pattern)),
        )  # fmt: skip
        return Reading(config, self._documents, self._homes)

    def _check_env_files(self) -> None:
        users = {path: name for name, job in self._jobs.items() for path in job.env_file}
        for path, name in users.items():
            with suppress(OSError):
                if anyone_may_write(os.stat(path)):
                    fix = f"run chmod o-w {shlex.quote(path)}{files.OTHERWISE}"
                    self._homes[name].error(
                        ("jobs", name, "env_file"), "anyone may write to that file", fix
                    )

    def _open(self, path: str) -> Document:
        self._stamp += files.stamp_of([path])  # first, so that a save while reading is noticed
        refusals = self._refusals(path)
        text = self._drafts[path] if path in self._drafts else files.read_text(path, self._room)
        self._room -= len(text.encode())
        if self._source.is_toml:
            document = parse_toml(path, text)
        else:
            from pycron_cli.jobfile.crontab.reading import read_crontab

            document = read_crontab(self._source, path, text)
        document.tables = sections_of(document)
        document.diagnostics += refusals
        return document

    def _open_in_folder(self, path: str) -> Document:
        try:
            return self._open(path)
        except JobfileError as error:
            document = Document(path, "", dict)
            document.diagnostics += error.diagnostics
            return document

    def _refusals(self, path: str) -> list[Diagnostic]:
        """Before the file is read, or another could be swapped in between."""
        try:
            if self._to_run:
                files.check_permissions(self._source, path)
        except JobfileError as error:
            if path != self._source.path:  # it may be anything, even a pipe that never ends
                raise
            return error.diagnostics
        except OSError as error:
            raise file_error(path, f"cannot be read: {error.strerror}") from None
        return []

    def _included_paths(self, patterns: tuple[str, ...]) -> list[str]:
        if self._only_drafts and self._source.is_toml:
            return list(self._drafts)[1:]
        return files.included_files(self._source, patterns)

    def _include(self, path: str) -> Document:
        document = self._open(path)
        for section in document.tables.keys() & _MAIN_ONLY:
            document.error((section,), "cannot be in an included file", "move it to the main file")
        return document

    def _settings(self, main: Document) -> Table:
        found = keys.read_table(main, ("settings",), main.tables.get("settings", {}), keys.SETTINGS)
        folder = glob.escape(self._folder)
        written = [p for p in found.get("include", ()) if not (self._portable and p[0] in "/~")]
        found["include"] = tuple(os.path.join(folder, os.path.expanduser(p)) for p in written)
        self._includes = dict(zip(written, found["include"], strict=True))
        for name, pattern in () if self._only_drafts else self._includes.items():
            if name == glob.escape(name) and not any(map(os.path.isfile, glob.glob(pattern))):
                fix = 'correct the path, or use a glob such as "jobs.d/*.toml"'
                main.error(("settings", "include"), f'there is no file "{name}"', fix)
        return found

    def _defaults(self, document: Document) -> Table:
        table = document.tables.get("defaults", {})
        found = keys.read_table(document, ("defaults",), table, keys.JOB)
        for key in found.keys() & keys.JOB_ONLY:
            document.error(("defaults", key), "cannot be a default", "set it in each job")
            del found[key]
        self._link(document, ("defaults",), found)
        return found

    def _link(self, document: Document, path: tuple[str, ...], found: Table) -> None:
        if found.get("pool"):
            found["pool"] = self._pool_names.find(found["pool"], document, (*path, "pool"))
        if found.get("notify"):
            key = (*path, "notify")
            found["notify"] = self._notifier_names.find_all(found["notify"], document, key)

    def _add_jobs(self, document: Document, defaults: Table, clustered: bool) -> None:
        for written, table in document.tables.get("jobs", {}).items():
            name = written.strip()
            path = ("jobs", name)
            if not isinstance(table, dict):
                document.error(path, "is not inside a job", "put it under a [jobs.NAME] line")
                continue
            try:
                check_name(name)
            except InvalidValueError as invalid:
                document.error(path, invalid.cause, invalid.fix)
            if first := self._homes.get(name):
                cause = f"is already defined at {first.path}:{first.line_of(path)}"
                document.error(path, cause, "rename one")
            own = keys.read_table(document, path, table, keys.JOB)
            self._link(document, path, own)
            folder = self._folder
            self._jobs[name] = read_job(document, name, table, defaults, own, folder, clustered)
            self._homes[name] = document


def _without_bad_files(reading: Reading) -> Reading:
    """Such a file's own MAILTO is told of it, or else root."""
    config, bad = reading.config, [each for each in reading.documents if each.errors]
    if not bad:
        return reading
    notifiers, told = dict(config.notifiers), []
    for document in bad:
        names = [name for name in names_in([document], "notifiers") if name in notifiers]
        if not names and find_sendmail():
            names = [notifiers.setdefault("root", Notifier("root", "mail", ("root",))).name]
        told += names
    paths = {document.path for document in bad}
    config = replace(
        config,
        jobs=tuple(job for job in config.jobs if reading.homes[job.name].path not in paths),
        notifiers=notifiers,
        settings=replace(config.settings, notify=tuple(dict.fromkeys(told))),
        left_out=tuple(document.errors[0] for document in bad),
    )
    return reading._replace(config=config)
