"""What a scheduler and a keeper say to each other, and what a keeper leaves behind.

A keeper can outlive an upgrade, so this is a stored format: only add fields that have a default.
"""

from msgspec import Struct

from pycron_cli.model.exits import Exit, attempt_key


class Command(Struct, frozen=True, omit_defaults=True, gc=False):
    """What to run, as a job's keys have it."""

    argv: tuple[str, ...] | str  # text goes to the shell
    cwd: str
    env: tuple[tuple[str, str], ...]  # on top of all else
    shell: str = "/bin/sh"
    env_file: tuple[str, ...] = ()
    inherit_env: bool | None = None
    stdin: str | None = None
    user: str | None = None
    nice: int = 0
    passes_values: bool = False
    secrets: tuple[tuple[str, str], ...] = ()  # each variable's file
    io_priority: str = "normal"
    enters_late: bool = False  # its folder may be replaced before its gate opens


class Terms(Struct, frozen=True, gc=False):
    """Which attempt a process is, and its limits."""

    job: str
    run: str
    attempt: int
    timeout: float | None
    kill_after: float
    max_output: int
    label: bytes  # the scheduler's own note, which the keeper only hands back
    fenced: bool = False  # it is ended when a `Fence` runs out
    max_memory: int | None = None
    secret_files: tuple[str, ...] = ()  # for a keeper that adopts it, and must go on masking

    @property
    def key(self) -> str:
        return attempt_key(self.run, self.attempt)


class Child(Struct, frozen=True, gc=False):
    """How to find a job's process and its output again."""

    pid: int
    born: float
    boot: str
    pipe: str | None
    values_file: str | None = None


class Kept(Struct, gc=False):
    """An attempt whose gate has been opened."""

    terms: Terms
    child: Child
    started: float
    started_monotonic: float
    exit: Exit | None = None


class _Message(Struct, frozen=True, tag=True, omit_defaults=True, gc=False):
    """One frame on the socket."""


# To the keeper.


class Configure(_Message, frozen=True):
    """What the scheduler wants of a keeper."""

    echo: bool = False  # pass output on
    window: int = 1 << 20  # at most so much of it before a `Shown`
    lossless: bool = False  # and have jobs wait, however long it is not taken
    unsafe: bool = False  # read an env_file that anyone may write to
    env_files: bool = False  # load their reader now, before an upgrade can replace it


class Revive(_Message, frozen=True):
    """Run this if the scheduler dies, with the count of deaths added. Empty calls that off."""

    argv: tuple[str, ...] = ()
    descriptors: tuple[int, ...] = ()
    deaths: int = 0


class Spawn(_Message, frozen=True):
    """Make a gate. One that is `ahead` of its slot gives way to those that are due."""

    gate: int
    command: Command
    terms: Terms
    ahead: bool = False


class Open(_Message, frozen=True):
    """Let these gates' commands run."""

    gates: list[int]
    last_successes: list[str] = []  # for each, as `PYCRON_LAST_SUCCESS`


class Discard(_Message, frozen=True):
    """This gate's command is never to run."""

    gate: int


class Adopt(_Message, frozen=True):
    """Take charge of a process whose own keeper has died."""

    attempt: Kept


class End(_Message, frozen=True):
    """End this attempt, as a timeout would."""

    key: str
    why: str


class Fence(_Message, frozen=True):
    """End the fenced attempts at this time of the monotonic clock, unless a later one comes."""

    deadline: float


class Forget(_Message, frozen=True):
    """These results are safely on the scheduler's disk."""

    keys: list[str]


class Shown(_Message, frozen=True):
    """The console has taken this many bytes of output. 0 says that it is slow, but not stuck."""

    size: int


class Retire(_Message, frozen=True):
    """There will be no more gates: leave once every result has been forgotten."""


# To the scheduler.


class Inventory(_Message, frozen=True):
    """A keeper's attempts: its greeting, and also the file that it writes when nobody listens."""

    attempts: list[Kept]
    complete: bool  # so an attempt that it lacks was never started


class Spawned(_Message, frozen=True):
    """The gate is ready."""

    gate: int
    child: Child


class SpawnFailed(_Message, frozen=True):
    """There is no gate, for this reason."""

    gate: int
    error: str


class Ended(_Message, frozen=True):
    """An attempt is over, and all its output is saved."""

    key: str
    exit: Exit


class Output(_Message, frozen=True):
    """What a job has printed. Empty data says that no more is expected."""

    job: str
    run: str
    data: bytes


class Dropped(_Message, frozen=True):
    """This many lines were not passed on, as the scheduler took none."""

    lines: int


class Wrote(_Message, frozen=True):
    """Output has taken this much more of the disk, and saving it has this trouble or none."""

    size: int
    trouble: str | None = None


class Fault(_Message, frozen=True):
    """An unexpected exception in the keeper, which has carried on."""

    error: str


ToKeeper = (
    Configure | Revive | Spawn | Open | Discard | Adopt | End | Fence | Forget | Shown | Retire
)
FromKeeper = Inventory | Spawned | SpawnFailed | Ended | Output | Dropped | Wrote | Fault
