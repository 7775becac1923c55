"""Putting conversions together, beside what a jobfile has already."""

from collections import defaultdict
from collections.abc import Container
from itertools import count

from pycron_cli.importers.drafts import Conversion, Draft, Skip
from pycron_cli.importers.export import origin_line
from pycron_cli.importers.rivals import spelt
from pycron_cli.importers.root import current_user
from pycron_cli.jobfile.document import Document, Table
from pycron_cli.jobfile.load import Reading, read_document
from pycron_cli.model.job import Job


class Merger:
    """Gives each job, pool and notifier a name of its own, and takes no job twice."""

    def __init__(self, conversions: list[Conversion], existing: Reading | None = None) -> None:
        self.skipped: list[Skip] = []
        self.sections: dict[str, Table] = {"pools": {}, "notifiers": {}}  # what is new in them
        self._existing = existing
        self._me = current_user()
        documents = existing.documents if existing else []
        self._defined = {
            section: {n: each for d in documents for n, each in d.tables.get(section, {}).items()}
            for section in self.sections
        }
        self._origins = {line for each in documents for line in each.lines if line[:1] == "#"}
        self._names = set(existing.homes if existing else ())
        self._by_work: defaultdict[object, list[Job]] = defaultdict(list)
        for job in existing.config.jobs if existing else ():
            self._by_work[self._work(job)].append(job)
        self.added = [(conversion.path, self._add(conversion)) for conversion in conversions]
        self.drafts = [draft for _, drafts in self.added for draft in drafts]

    def _add(self, conversion: Conversion) -> list[Draft]:
        """Returns those of its jobs that are new."""
        known = self._already_there(conversion)
        new = [draft for draft in conversion.drafts if draft.name not in known]
        self.skipped += (
            Skip(name, f"the jobfile has it, as {there}") for name, there in known.items()
        )
        names = dict(known)
        for draft in new:
            names[draft.name] = draft.name = _free(draft.name, self._names)
            self._names.add(draft.name)
        for table in (draft.table for draft in new):
            if "after_success" in table:
                table["after_success"] = names[table["after_success"]]
            if "pool" in table:
                table["pool"] = self._define("pools", table["pool"], conversion)
            if isinstance(notify := table.get("notify"), str):
                table["notify"] = self._define("notifiers", notify, conversion)
            elif notify:
                table["notify"] = [self._define("notifiers", each, conversion) for each in notify]
        return new

    def _define(self, section: str, name: str, conversion: Conversion) -> str:
        value, defined = conversion.document.tables[section][name], self._defined[section]
        while defined.get(name, value) != value:
            name += "-2"
        if name not in defined:
            defined[name] = self.sections[section][name] = value
        return name

    def _already_there(self, conversion: Conversion) -> dict[str, str]:
        """By its name and origin, which outlast an edit, or else by what it runs and when."""
        if not self._existing:
            return {}
        document = Document(conversion.path, "", dict)
        jobs = {draft.name: draft.table for draft in conversion.drafts}
        document.tables = conversion.document.tables | {"jobs": jobs}
        found = {}
        read = read_document(document, self._existing.config.folder).config.jobs
        for draft, job in zip(conversion.drafts, read, strict=True):
            alike = (each for each in self._by_work[self._work(job)] if _agree(each, job))
            if draft.name in self._existing.homes and origin_line(draft) in self._origins:
                found[draft.name] = draft.name
            elif twin := next(alike, None):
                found[draft.name] = twin.name
        return found

    def _work(self, job: Job) -> object:
        when = repr(job.timetable.identity()) if job.timetable else job.when
        return spelt(job.command), job.stdin, job.user or self._me, when


def _agree(old: Job, new: Job) -> bool:
    """One command does different work in another folder, or with other variables."""
    values = dict(old.env)
    return (
        old.cwd in (new.cwd, old.folder)
        and old.env_file in (new.env_file, ())
        and all(values.get(name, value) == value for name, value in new.env if name != "PATH")
    )


def _free(name: str, taken: Container[str]) -> str:
    numbered = (f"{name}-{number}" for number in count(2))
    return name if name not in taken else next(each for each in numbered if each not in taken)
