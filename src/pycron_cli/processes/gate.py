"""A job's process, spawned ahead of its slot and held until the slot is committed.

The process is a shell that blocks reading a line from us. End of file means "do not run", so
whoever dies, no job is left running that has not been recorded.
"""

import errno
import os
import re
import shlex
import subprocess
from typing import NamedTuple

from pycron_cli.processes.invocation import (
    Invocation,
    StartError,
    check_program,
    credentials_of,
    invocation_for,
)
from pycron_cli.processes.pipes import Pipe, Pipes
from pycron_cli.processes.protocol import Command
from pycron_cli.processes.values import create_values_file, remove_values_file
from pycron_cli.system.accounts import CRON_PATH, login_variables
from pycron_cli.system.loop import Loop
from pycron_cli.system.programs import find_program, spawn

_SH = "/bin/sh"
_SHELL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SHORTAGES = {
    errno.EAGAIN: "there are too many processes",
    errno.ENOMEM: "there is not enough memory",
    errno.EMFILE: "there are too many open files",
    errno.ENFILE: "the system has too many open files",
}


class Gate(NamedTuple):
    """A shell that runs the job's command once it is opened."""

    pid: int
    pipe: Pipe
    latch: int
    stdin: bytes
    values_file: str | None
    secrets: tuple[bytes, ...]

    def open(self, loop: Loop, last_success: str) -> None:
        self._feed(loop, memoryview(f"{last_success}\n".encode() + self.stdin))

    def _feed(self, loop: Loop, rest: memoryview) -> None:
        try:
            rest = rest[os.write(self.latch, rest) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            rest = rest[:0]
        if rest:
            loop.add_writer(self.latch, lambda: self._feed(loop, rest))
        else:
            loop.remove_writer(self.latch)
            os.close(self.latch)


class GateFactory:
    """Makes gates. Any thread may call `spawn`."""

    def __init__(self, pipes: Pipes, descriptor_limit: int | None) -> None:
        """`descriptor_limit` is the one that jobs are to get, if it is not ours."""
        self.allows_unsafe = False
        self._pipes = pipes
        self._inherited = login_variables() | dict(os.environ)
        self._descriptor_limit = descriptor_limit
        # These shells do nothing before their first command and never quote their script, so
        # the gate can be a prefix of the command itself, which saves an exec after the slot.
        self._can_inline = os.path.basename(os.path.realpath(_SH)) in ("dash", "busybox")

    def spawn(self, command: Command) -> Gate:
        try:
            invocation = invocation_for(command, self._inherited, self.allows_unsafe)
            gate = self._spawn(command, invocation)
        except OSError as error:
            if error.filename == command.cwd and error.errno not in _SHORTAGES:
                raise StartError(
                    f"cannot enter the folder {command.cwd}: {error.strerror}"
                ) from None
            raise StartError(_SHORTAGES.get(error.errno or 0, error.strerror)) from None
        except MemoryError:
            raise StartError(_SHORTAGES[errno.ENOMEM]) from None
        except (ValueError, subprocess.SubprocessError):
            raise StartError("its variables or user cannot be given to a process") from None
        if command.nice:
            self._renice(gate, command.nice)
        return gate

    def discard(self, gate: Gate) -> None:
        os.close(gate.latch)
        self._pipes.close(gate.pipe, reusable=False)
        remove_values_file(gate.values_file)

    def _gated(self, command: Command, invocation: Invocation) -> tuple[str, ...]:
        # The line that opens the gate holds the one variable that cannot be known ahead.
        script = "read -r PYCRON_LAST_SUCCESS || exit; "
        if self._descriptor_limit:
            script = f"ulimit -Sn {self._descriptor_limit}; {script}"
        if invocation.enters_as_user or command.enters_late:
            # By a variable, as a quoted newline would shift the command's line numbers.
            invocation.env["PYCRON_CWD"] = invocation.cwd
            script += 'cd -- "$PYCRON_CWD" || exit; unset PYCRON_CWD OLDPWD; '
        if command.stdin is None:
            script += "exec </dev/null; "
        if isinstance(command.argv, str) and command.shell == _SH and self._can_inline:
            return _SH, "-c", script + command.argv
        check_program(invocation, "shell" if isinstance(command.argv, str) else "program")
        script += f'exec {_carry_odd_names(invocation.env)}"$@"'
        return _SH, "-c", script, "sh", *invocation.argv

    def _spawn(self, command: Command, invocation: Invocation) -> Gate:
        argv = (*_io_prefix(command.io_priority), *self._gated(command, invocation))
        owner = invocation.account.pw_uid if invocation.account else None
        pipe, output = self._pipes.take(owner)
        ours, theirs, values_file = [pipe.reader], [output], None
        try:
            if command.passes_values:
                values_file = self._values_file(owner)
                invocation.env["PYCRON_OUTPUT"] = values_file or "/dev/full"
            stdin, latch = os.pipe()
            ours.append(latch)
            theirs.append(stdin)
            os.set_blocking(latch, False)
            pid = spawn(
                argv, env=invocation.env, stdin=stdin, stdout=output,
                cwd="/" if invocation.enters_as_user else invocation.cwd,
                stderr=output, **credentials_of(invocation.account),
            )  # fmt: skip
            ours.clear()
        finally:
            for descriptor in ours + theirs:
                os.close(descriptor)
            if ours:
                self._pipes.remove(pipe)
                remove_values_file(values_file)
        return Gate(
            pid, pipe, latch, (command.stdin or "").encode(), values_file, invocation.secrets
        )

    def _values_file(self, owner: int | None) -> str | None:
        """A full disk must stop no job but one that has values to write."""
        try:
            return create_values_file(self._pipes.folder, owner)
        except OSError:
            return None

    def _renice(self, gate: Gate, nice: int) -> None:
        try:
            os.setpriority(os.PRIO_PROCESS, gate.pid, os.getpriority(os.PRIO_PROCESS, 0) + nice)
        except PermissionError:
            self.discard(gate)
            raise StartError(f"not permitted to set nice = {nice}") from None
        except ProcessLookupError:
            pass  # a syntax error has ended it already, and will be reported


def _io_prefix(priority: str) -> tuple[str, ...]:
    """A program that sets it and then becomes the job, as Python has no call for that."""
    if priority == "normal":
        return ()
    if not (ionice := find_program("ionice", CRON_PATH)):
        raise StartError("io_priority needs the program ionice")
    return (ionice, "-c3") if priority == "idle" else (ionice, "-c2", "-n7")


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
