"""Finding what there is to import: in the files and folders named, or on a whole machine."""

import os
import stat
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO

from pycron_cli.importers import crontabs, scripts
from pycron_cli.importers.drafts import Conversion, Skip
from pycron_cli.importers.root import Root
from pycron_cli.importers.siblings import hold_redundant, time_anacron_jobs
from pycron_cli.importers.systemd.manager import Manager
from pycron_cli.importers.systemd.timers import convert_timer
from pycron_cli.importers.systemd.units import find_unit
from pycron_cli.jobfile.crontab.reading import Style, prefix_for
from pycron_cli.jobfile.files import MAX_JOBS, cron_reads, read_stream, too_many_jobs
from pycron_cli.jobfile.load import read_document
from pycron_cli.model.config import Dialect
from pycron_cli.model.diagnostics import Diagnostic, JobfileError, file_error
from pycron_cli.model.text import one_line

_NOT_CRONTABS = (".service", ".toml", ".json", ".md")
_SLOWEST_LISTING = 10.0


class Survey:
    """Collects conversions. A source that cannot be converted is noted, and stops no other."""

    def __init__(self, root: Root, system: bool = False, dialect: Dialect | None = None) -> None:
        self.root, self.dialect = root, dialect
        self.conversions: list[Conversion] = []
        self.skipped: list[Skip] = []
        self.errors: list[Diagnostic] = []
        self._system = system
        self._seen: set[str] = set()
        self._script_folders: dict[str, list[str]] = {}
        self._enabled: dict[str, dict[str, str]] = {}  # the timers of each manager
        self._jobs = 0

    def add_path(self, path: str) -> None:
        if os.path.isdir(path):
            self.add_folder(path)
        elif path.endswith(".timer"):
            self._add_timer_file(path)
        else:
            self.add_crontab(path)

    def add_folder(self, folder: str, vet: Callable[[str], str | None] = lambda path: None) -> None:
        """`vet` says why a file is not to be trusted, if it is not."""
        try:
            paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
        except OSError as error:
            return self.skip(folder, f"cannot be read: {error.strerror}")
        is_scripts, usable = os.path.basename(folder) in scripts.PERIODS, []
        for path in paths:
            if _goes_without_saying(path):
                continue
            if reason := self._why_not(path, is_scripts) or vet(path):
                self.skip(path, reason)
            elif is_scripts:
                usable.append(path)
            elif os.path.isdir(path) or path.endswith(".timer"):
                self.add_path(path)
            else:
                self.add_crontab(path, in_folder=True)
        if is_scripts and self._is_new(folder):
            self._script_folders[folder] = usable
        return None

    def add_crontab(self, path: str, in_folder: bool = False, text: str | None = None) -> None:
        with self._trying(path):
            if not self._is_new(path):
                return
            if text is None and not os.path.exists(path):
                raise file_error(path, "no such file")
            if path.lower().endswith(".toml"):
                raise file_error(path, "is a jobfile already, by its name")
            text = self.root.read(path) if text is None else text
            if not (text.strip() or in_folder or path == crontabs.INSTALLED):
                raise file_error(path, "is empty")
            given = Style(self.dialect or "debian", self._system, prefix_for(path) * in_folder)
            style = crontabs.style_for(path, text, given, self.root("/etc"))
            self._add(crontabs.convert_crontab(path, text, style))

    def add_timer(self, manager: Manager, name: str, link: str | None) -> None:
        path = find_unit(manager, name) or ""
        if path in ("", os.devnull):
            self.skip(link or name, "it is masked" if path else "its unit file is gone")
        elif self._is_new(os.path.join(manager.folders[0], name), follow=False):
            with self._trying(path):
                self._add(convert_timer(manager, name, path, link))

    def skip(self, what: str, reason: str) -> None:
        self._seen.add(os.path.realpath(what))
        self.skipped.append(Skip(what, reason))

    def finish(self) -> None:
        """Settles what depends on several sources together."""
        time_anacron_jobs(self.conversions)
        for folder, paths in self._script_folders.items():
            self._add_scripts(folder, paths)
        hold_redundant(self.root, self.conversions)

    def _add(self, conversion: Conversion) -> None:
        document = conversion.document
        self._jobs += len(conversion.drafts)
        document.tables["jobs"] = {draft.name: draft.table for draft in conversion.drafts}
        if self._jobs > MAX_JOBS:
            return
        read_document(document, "/").sound()
        if conversion.drafts:
            self.conversions.append(conversion)
        elif conversion.kind != "scripts":
            self.skip(conversion.path, "it has no jobs")

    def _add_timer_file(self, path: str) -> None:
        manager, name = Manager.of_path(path), os.path.basename(path)
        with self._trying(path):
            if not find_unit(manager, name):
                raise file_error(path, "no such file")
            self.add_timer(manager, name, self._enabled_timers(manager).get(name))

    def _enabled_timers(self, manager: Manager) -> dict[str, str]:
        if manager.folders[0] not in self._enabled:
            self._enabled[manager.folders[0]] = manager.enabled_timers()
        return self._enabled[manager.folders[0]]

    def _add_scripts(self, folder: str, paths: list[str]) -> None:
        replaced = scripts.runners_of(folder, self.conversions)
        for each in replaced:
            each.home.drafts.remove(each.draft)
        if replaced:
            reason = "each script in it is a job" if paths else "there are no scripts in it"
            self.skip(f"run-parts {self.root.inside(folder)}", reason)
        beside = scripts.runners_of(folder, self._crontabs_beside(folder))
        runner = scripts.leading(replaced + beside, folder)
        conversion = scripts.convert_scripts(self.root, folder, paths, runner)
        conversion.switch_off = scripts.switch_off(folder, beside)
        with self._trying(folder):
            self._add(conversion)

    def _crontabs_beside(self, folder: str) -> list[Conversion]:
        """They are not imported, but one of them may say when the folder's scripts run."""
        other = Survey(self.root, True, self.dialect)
        for name in ("crontab", "anacrontab", "cron.d/0hourly"):
            path = os.path.join(os.path.dirname(folder), name)
            if os.path.realpath(path) not in self._seen:
                other.add_crontab(path)
        return other.conversions

    def _why_not(self, path: str, is_script: bool) -> str | None:
        folder, name = os.path.split(path)
        if os.path.isdir(path):
            is_known = name in (*scripts.PERIODS, "cron.d") or crontabs.is_spool(path)
            return None if is_known and not is_script else "it is a folder"
        if name.endswith(".timer") and not is_script:
            return None
        if not os.path.isfile(self.root.followed(path)):
            return "it is not a regular file"
        is_crons = self._system or os.path.basename(folder).startswith("cron.")
        if is_crons and not cron_reads(path, self.dialect):
            return f"{'run-parts' if is_script else 'cron'} ignores a file with such a name"
        if is_script:
            is_executable = os.stat(self.root.followed(path)).st_mode & stat.S_IXUSR
            return None if is_executable else "it is not executable, so run-parts ignores it"
        if name.startswith(".") or name.endswith(("~", *_NOT_CRONTABS)) or name == "cron.update":
            return "by its name, it is neither a crontab nor a timer"
        return None

    def _is_new(self, path: str, follow: bool = True) -> bool:
        real = os.path.realpath(path) if follow else path
        is_new = real not in self._seen
        self._seen.add(real)
        return is_new

    @contextmanager
    def _trying(self, path: str) -> Iterator[None]:
        try:
            yield
        except JobfileError as error:
            self.errors += error.diagnostics
            self.skip(path, "it has an error, shown above")
        if self._jobs > MAX_JOBS:
            raise too_many_jobs(path)


def _goes_without_saying(path: str) -> bool:
    """A package's placeholder, or a part of a timer that is read along with it."""
    if os.path.basename(path) == ".placeholder" or path.endswith((".timer.d", ".service.d")):
        return True
    return path.endswith(".service") and os.path.exists(path.removesuffix("service") + "timer")


def installed_crontab() -> str:
    """What `crontab -l` prints."""
    try:
        listing = subprocess.run(
            ["crontab", "-l"],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            timeout=_SLOWEST_LISTING,
        )
    except FileNotFoundError:
        fix = "name a file to import, or use --machine"
        raise file_error(crontabs.INSTALLED, "there is no crontab program here", fix) from None
    except subprocess.TimeoutExpired as error:
        raise OSError(f"crontab -l failed: {error}") from None
    if listing.returncode:
        raise OSError(f"crontab -l failed: {one_line(os.fsdecode(listing.stderr))}")
    return read_stream(BytesIO(listing.stdout), crontabs.INSTALLED)
