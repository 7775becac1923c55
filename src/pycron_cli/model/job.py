"""A job as the scheduler sees it: defaults applied, paths absolute, spans in seconds."""

from binascii import crc32
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from pycron_cli.model.triggers import MANUAL, After, FixedDelay, Manual, Trigger
from pycron_cli.schedule.limits import NO_LIMITS, Limits
from pycron_cli.schedule.timetable import Timetable
from pycron_cli.schedule.zone import Zone

Overlap = Literal["skip", "queue", "replace", "allow"]
CatchUp = Literal["none", "last", "all"]
IoPriority = Literal["normal", "low", "idle"]
Scope = Literal["cluster", "node"]
AlertKind = Literal[
    "failure", "recovery", "missed", "stuck", "slow", "overdue", "flapping", "success", "output"
]
Variables = tuple[tuple[str, str], ...]

_iso = lru_cache(maxsize=64)(Zone.iso)  # many runs share a slot


class Job(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """One table under `[jobs]`."""

    name: str
    command: str | tuple[str, ...]
    cwd: str
    zone: Zone
    description: str = ""
    folder: str = ""  # the jobfile's, which differs between releases and machines

    # When.
    trigger: Trigger = MANUAL
    limits: Limits = NO_LIMITS
    on_start: bool = False
    on_boot: bool = False
    jitter: float = 0.0
    enabled: bool = True
    scope: Scope = "cluster"
    tags: tuple[str, ...] = ()
    has_followers: bool = False
    only_if: str | tuple[str, ...] | None = None
    wait_for: str | tuple[str, ...] | None = None
    wait_every: float = 30.0
    wait_timeout: float = 3600.0

    # How it runs. `inherit_env` is None when unset, as its default depends on `user`.
    shell: str = "/bin/sh"
    env: Variables = ()
    env_file: tuple[str, ...] = ()
    inherit_env: bool | None = None
    stdin: str | None = None
    user: str | None = None
    secrets: Variables = ()  # each variable's file
    nice: int = 0
    io_priority: IoPriority = "normal"
    max_memory: int | None = None
    timeout: float | None = None
    kill_after: float = 10.0
    max_output: int = 10_000_000

    # Policies.
    success_codes: tuple[int, ...] = (0,)
    retries: int = 0
    retry_delay: float = 10.0
    retry_max_delay: float = 3600.0
    no_retry_codes: tuple[int, ...] = ()
    overlap: Overlap = "skip"
    max_instances: int = 100
    pool: str | None = None
    priority: int = 0
    max_late: float = 60.0
    catch_up: CatchUp = "none"
    catch_up_within: float | None = None

    # Alerts.
    notify: tuple[str, ...] = ()
    notify_on: tuple[AlertKind, ...] = ("failure", "recovery", "missed", "stuck", "slow", "overdue")
    notify_after_failures: int = 1
    warn_after: float | None = None
    overdue_after: float | None = None
    ping: str | None = None

    def slot_text(self, slot: float) -> str:
        """As the run log and `PYCRON_SCHEDULED` spell it."""
        return _iso(self.zone, slot)

    def wants(self, kind: AlertKind) -> bool:
        """`flapping` stands in for failures, so whoever wants those gets it."""
        wanted = kind in self.notify_on or (kind == "flapping" and "failure" in self.notify_on)
        return wanted and bool(self.notify)

    @property
    def timetable(self) -> Timetable | None:
        """The trigger, if its slots depend on the time alone."""
        return self.trigger if isinstance(self.trigger, Timetable) else None

    @property
    def rhythm(self) -> Timetable | None:
        """Its slots: by its own timetable, or by that of the job that it follows."""
        if not self.enabled:
            return None
        return self.trigger.rhythm if isinstance(self.trigger, After) else self.timetable

    @property
    def expected_rhythm(self) -> Timetable | None:
        """The same, unless it runs only when something has failed."""
        is_handler = isinstance(self.trigger, After) and self.trigger.kind == "after_failure"
        return None if is_handler else self.rhythm

    @property
    def upstreams(self) -> tuple[str, ...]:
        """The jobs that this one follows."""
        return self.trigger.jobs if isinstance(self.trigger, After) else ()

    @property
    def has_conditions(self) -> bool:
        return bool(self.only_if or self.wait_for)

    @property
    def runs_on_every_node(self) -> bool:
        """Whether a cluster leaves this job to each node, with no claim in etcd."""
        only_at_start = (self.on_start or self.on_boot) and isinstance(self.trigger, Manual)
        return self.scope == "node" or only_at_start

    @property
    def is_fenced(self) -> bool:
        """Whether a node that is cut off must end its runs, before another may take their place."""
        return (self.overlap != "allow" or self.pool is not None) and not self.runs_on_every_node

    @property
    def schedule_key(self) -> int:
        """Changes when the job's slots do. It is stored, and 0 means that the job is off."""
        if not self.enabled:
            return 0
        timetable = self.timetable
        slots = timetable.identity() if timetable else isinstance(self.trigger, FixedDelay)
        limits = None if self.limits is NO_LIMITS else self.limits.identity()
        return crc32(repr((slots, limits, sorted(self.upstreams))).encode()) or 1

    @property
    def when(self) -> str:
        """What starts the job, in the jobfile's own terms."""
        triggers = [
            self.trigger.text,
            "@reboot" if self.on_boot else "",
            "on start" if self.on_start else "",
        ]
        return ", ".join(filter(None, triggers)) or "manual"
