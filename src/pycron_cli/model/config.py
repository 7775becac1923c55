"""Everything that a jobfile sets beside its jobs."""

from typing import Literal

from msgspec import Struct

from pycron_cli.model.diagnostics import Diagnostic
from pycron_cli.model.job import Job

Dialect = Literal["debian", "cronie", "busybox", "supercronic", "anacron"]
WebhookFormat = Literal["json", "slack", "discord", "google_chat", "teams", "mattermost", "ntfy"]


class _Table(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Encoded so that an older scheduler refuses a new key only where a jobfile uses it."""


class Settings(_Table, frozen=True):
    """The `[settings]` table."""

    name: str | None = None
    max_parallel: int = 1000
    keep_history: float = 90 * 86400.0
    max_disk: int = 1_000_000_000
    watch: bool = True
    shutdown_timeout: float | None = None
    notify: tuple[str, ...] = ()
    include: tuple[str, ...] = ()  # absolute globs
    metrics: tuple[str, int] | None = None


class Notifier(_Table, frozen=True):
    """One table under `[notifiers]`."""

    name: str
    kind: Literal["webhook", "command", "mail", "apprise"]
    # A URL (with `${NAME}` unexpanded), a shell command or argv, or the mail recipients.
    target: str | tuple[str, ...]
    output: Literal["none", "tail", "all"] = "none"
    format: WebhookFormat | None = None  # without it, what the URL implies
    smtp: str | None = None
    sender: str | None = None
    content_type: str | None = None


class Cluster(_Table, frozen=True):
    """The `[cluster]` table, as written: `${NAME}` is read when it connects."""

    etcd: tuple[str, ...]
    name: str = "default"
    node: str | None = None
    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    username: str | None = None
    password: str | None = None
    lost_after: float = 300.0


class Source(Struct, frozen=True, omit_defaults=True):
    """Which jobfile to read, and how."""

    path: str  # as it was typed, made absolute: links are followed anew at each load
    system: bool = False
    allow_unsafe_permissions: bool = False
    dialect: Dialect | None = None
    started_in: str | None = None  # supercronic's jobs run in the folder where it was started

    @property
    def options(self) -> list[str]:
        """What a command needs beside the path, to read it so."""
        flags = {
            "--system": self.system,
            "--allow-unsafe-permissions": self.allow_unsafe_permissions,
        }
        given = [flag for flag, is_given in flags.items() if is_given]
        return [*given, "--dialect", self.dialect] if self.dialect else given

    @property
    def is_toml(self) -> bool:
        return self.path.lower().endswith(".toml")


# The path, inode, size, change time and mode of each file read: enough to notice a save.
Stamp = tuple[tuple[str, int, int, int, int], ...]


class Config(_Table, frozen=True):
    """A whole jobfile, with its includes."""

    source: Source
    jobs: tuple[Job, ...] = ()  # in file order
    settings: Settings = Settings()
    pools: dict[str, int] = {}
    notifiers: dict[str, Notifier] = {}
    cluster: Cluster | None = None
    digest: str = ""  # of the text that was read, includes too; the same on any machine
    stamp: Stamp = ()
    folder: str = "/"  # the jobfile's real one, when it was read
    zone_files: tuple[str, ...] = ()  # those that say what time it is for these jobs
    zone_stamp: Stamp = ()
    # Globs under `include`, as written: those that found files, and those whose folder is absent.
    found_includes: tuple[str, ...] = ()
    absent_includes: tuple[str, ...] = ()
    left_out: tuple[Diagnostic, ...] = ()  # the first error of each bad file in a cron.d
