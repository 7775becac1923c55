"""A job's process, spawned ahead of its slot and held until the slot is committed.

The process is a shell that blocks reading a line from us. End of file means "do not run", so a
scheduler that dies can never leave a job running that it had not recorded.
"""

import os
import re
import resource
import shlex
import subprocess
import threading
from contextlib import suppress

from pycron_cli.model.job import Job
from pycron_cli.model.state import Run
from pycron_cli.runtime.processes.pipes import Pipe, Pipes
from pycron_cli.runtime.processes.recipe import Recipe, StartError, check_program, recipe_for
from pycron_cli.runtime.system.portable import Spawn, System

_SH = "/bin/sh"
_SHELL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_FITS_IN_ANY_PIPE = 4096


class Gate:
    __slots__ = ("_latch", "_opening", "born", "pid", "pipe")

    def __init__(self, pid: int, born: float, pipe: Pipe, latch: int, opening: bytes) -> None:
        self.pid = pid
        self.born = born
        self.pipe = pipe
        self._latch = latch
        self._opening = opening  # the line that the shell waits for, then the job's stdin

    def open(self) -> None:
        if len(self._opening) <= _FITS_IN_ANY_PIPE:
            self._feed()
        else:
            threading.Thread(target=self._feed, daemon=True).start()

    def abandon(self) -> None:
        os.close(self._latch)

    def _feed(self) -> None:
        rest = self._opening
        with suppress(BrokenPipeError):
            while rest:
                rest = rest[os.write(self._latch, rest) :]
        os.close(self._latch)


class Gatekeeper:
    """Makes gates. Any thread may call `spawn`."""

    def __init__(self, system: System, pipes: Pipes) -> None:
        self._system = system
        self._pipes = pipes
        self._inherited = dict(os.environ)
        self._callers_limit = _raise_descriptor_limit()
        # These shells do nothing before their first command and never quote their script, so
        # the gate can be a prefix of the command itself, which saves an exec after the slot.
        self._can_inline = os.path.basename(os.path.realpath(_SH)) in ("dash", "busybox")

    def restore_limit(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (self._callers_limit or soft, hard))

    def spawn(self, job: Job, run: Run) -> Gate:
        recipe = recipe_for(job, run, self._inherited)
        argv = self._gated(job, recipe)
        try:
            gate = self._spawn(argv, recipe, f"{run.attempt}\n{job.stdin or ''}".encode())
        except OSError as error:
            place = f"cannot enter the folder {job.cwd}: " if error.filename == job.cwd else ""
            raise StartError(f"{place}{error.strerror}") from None
        except (ValueError, subprocess.SubprocessError):
            raise StartError("its variables or user cannot be given to a process") from None
        if job.nice:
            self._renice(gate, job.nice)
        return gate

    def _gated(self, job: Job, recipe: Recipe) -> tuple[str, ...]:
        # The line that opens the gate repeats a variable that is already set, so none changes.
        script = "read -r PYCRON_ATTEMPT || exit; "
        if self._callers_limit:
            script = f"ulimit -Sn {self._callers_limit}; {script}"
        if job.stdin is None:
            script += "exec </dev/null; "
        if isinstance(job.command, str) and job.shell == _SH and self._can_inline:
            return _SH, "-c", script + job.command
        check_program(recipe, "shell" if isinstance(job.command, str) else "program")
        return _SH, "-c", f'{script}exec {_carry_odd_names(recipe.env)}"$@"', "sh", *recipe.argv

    def _spawn(self, argv: tuple[str, ...], recipe: Recipe, opening: bytes) -> Gate:
        pipe, output = self._pipes.take(recipe.account.pw_uid if recipe.account else None)
        ours, theirs = [pipe.reader], [output]
        try:
            stdin, latch = os.pipe()
            ours.append(latch)
            theirs.append(stdin)
            wanted = Spawn(argv, recipe.env, recipe.cwd, stdin, output, recipe.credentials())
            pid = self._system.spawn(wanted)
            ours.clear()
        finally:
            for descriptor in ours + theirs:
                os.close(descriptor)
            if ours:
                self._pipes.remove(pipe)
        return Gate(pid, self._system.birth_clock(), pipe, latch, opening)

    def _renice(self, gate: Gate, nice: int) -> None:
        try:
            os.setpriority(os.PRIO_PROCESS, gate.pid, os.getpriority(os.PRIO_PROCESS, 0) + nice)
        except PermissionError:
            gate.abandon()
            self._pipes.close(gate.pipe, reusable=False)
            raise StartError(f"not permitted to set nice = {nice}") from None
        except ProcessLookupError:
            pass  # a syntax error has ended it already, and will be reported


def _carry_odd_names(env: dict[str, str]) -> str:
    """The gate's shell drops variables such as `a.b`: pass them under other names, for `env`."""
    odd = [name for name in env if not _SHELL_NAME.fullmatch(name)]
    if not odd:
        return ""
    aliases = {f"PYCRON_{index}": name for index, name in enumerate(odd)}
    env |= {alias: env.pop(name) for alias, name in aliases.items()}
    unset = "".join(f"-u {alias} " for alias in aliases)
    assignments = "".join(f'{shlex.quote(name)}="${alias}" ' for alias, name in aliases.items())
    return f"/usr/bin/env {unset}-- {assignments}"


def _raise_descriptor_limit() -> int | None:
    """Each running job costs us a descriptor or two. Returns the old soft limit, if it changed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return None
    for wanted in (hard, 10240):  # macOS refuses its own hard limit
        with suppress(ValueError, OSError):
            if wanted > soft:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return soft
    return None
