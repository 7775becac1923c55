"""A service's variables: `Environment=`, and the files of `EnvironmentFile=`, which win."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from glob import escape, glob

from pycron_cli.importers.drafts import SYSTEM_PATH
from pycron_cli.importers.systemd import syntax
from pycron_cli.importers.systemd.manager import Manager
from pycron_cli.importers.systemd.units import Unit
from pycron_cli.jobfile.files import read_text
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.text import some_of
from pycron_cli.system.env_files import LARGEST, parse_env_file


@dataclass
class Environment:
    """The `env` and `env_file` that give a job the same variables."""

    env: dict[str, str] = field(default_factory=lambda: {"PATH": SYSTEM_PATH})
    files: list[str] = field(default_factory=list)
    from_files: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add_file(self, manager: Manager, path: str, is_optional: bool) -> None:
        if is_optional and not os.path.exists(manager.root(path)):
            self.notes.append(f"the optional {path} is not there; once it is, add it to env_file")
        elif (text := _text_of(manager, path)) is None:
            self.files.append(path)
            self.notes.append(
                f"{path} could not be read; it must be a dotenv file, and env beats it"
            )
        else:
            self._add_text(path, text)

    def _add_text(self, path: str, text: str) -> None:
        """Where a dotenv file's syntax would give another value, systemd's value is copied."""
        wanted, dotenv = syntax.environment_file(text), parse_env_file(text.encode())
        is_usable = not dotenv.malformed and dotenv.variables.keys() <= wanted.keys()
        same = dotenv.variables.items() if is_usable else ()
        copied = {name: value for name, value in wanted.items() if (name, value) not in same}
        self.env = {name: value for name, value in self.env.items() if name not in wanted} | copied
        self.files += [path] * is_usable
        self.from_files |= wanted
        if copied or not is_usable:
            what = some_of(list(copied), 10) if is_usable else "its values"
            self.notes.append(
                f"{path} would read differently as a dotenv file, so env has a copy of {what}"
            )


def take_environment(service: Unit) -> Environment:
    found, manager = Environment(), service.manager
    if not manager.is_system:
        with suppress(ValueError):  # its user has no account here
            found.env["XDG_RUNTIME_DIR"] = service.expand("%t")
    for setting in service.take_all("Service", "Environment"):
        for word in setting.read(lambda text: list(map(service.expand, syntax.words(text)))):
            name, equals, value = word.partition("=")
            if equals and syntax.VARIABLE_NAME.fullmatch(name):
                found.env[name] = value
            else:
                service.ignored.append(f"a word on line {setting.line} that is not NAME=value")
    for setting in service.take_all("Service", "EnvironmentFile"):
        pattern = setting.read(service.expand).removeprefix("-")
        if not os.path.isabs(pattern):
            service.ignored.append(f"{setting}, which is not an absolute path")
            continue
        matches = sorted(glob(escape(manager.root.path.rstrip("/")) + pattern))
        for path in list(map(manager.root.inside, matches)) or [pattern]:
            found.add_file(manager, path, is_optional=setting.value.startswith("-"))
    return found


def _text_of(manager: Manager, path: str) -> str | None:
    path = manager.root.followed(manager.root(path))
    with suppress(OSError, JobfileError):
        if os.path.isfile(path) and manager.may_read(path):
            return read_text(path, LARGEST)
    return None
