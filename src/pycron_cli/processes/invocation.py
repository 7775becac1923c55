"""What a job's process starts with: program, variables, folder and user."""

import os
import pwd
from typing import Any, NamedTuple

from pycron_cli.processes.protocol import Command
from pycron_cli.system.accounts import CRON_PATH, inherits_env


class StartError(Exception):
    """Why a job cannot start. It goes into the run log, so it quotes no command or variable."""


class Invocation(NamedTuple):
    """A command with everything looked up, ready to be executed."""

    argv: tuple[str, ...]
    env: dict[str, str]
    cwd: str
    account: pwd.struct_passwd | None  # set when the user changes

    def credentials(self) -> dict[str, Any]:
        """For `Popen`."""
        if not (account := self.account):
            return {}
        groups = os.getgrouplist(account.pw_name, account.pw_gid)
        return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}


def invocation_for(command: Command, inherited: dict[str, str]) -> Invocation:
    """This reads files and user databases, which may be slow: keep it off the loop."""
    inherits = inherits_env(command.inherit_env, command.user)
    env = dict(inherited) if inherits else {"SHELL": command.shell, "PATH": CRON_PATH}
    account = _account(command.user) if command.user or not inherits else None
    if account:
        env |= {"HOME": account.pw_dir, "LOGNAME": account.pw_name}
        env |= {"USER": account.pw_name} if command.user else {}
    env["PWD"] = command.cwd
    for path in command.env_file:
        env |= _dotenv(path)
    env.update(command.env)
    argv = (command.shell, "-c", command.argv) if isinstance(command.argv, str) else command.argv
    changes_user = account and account.pw_uid != os.geteuid()
    return Invocation(argv, env, command.cwd, account if changes_user else None)


def _account(user: str | None) -> pwd.struct_passwd | None:
    try:
        account = pwd.getpwnam(user) if user else pwd.getpwuid(os.geteuid())
    except KeyError:
        if user:
            raise StartError(f"there is no user {user}") from None
        return None  # a container may run under a uid that has no name
    if os.geteuid() not in (0, account.pw_uid):
        raise StartError(f"only root can run a job as {user}")
    return account


def _dotenv(path: str) -> dict[str, str]:
    from dotenv.parser import parse_stream

    try:
        with open(path, encoding="utf-8-sig") as file:
            bindings = list(parse_stream(file))
    except OSError as error:
        raise StartError(f"cannot read env_file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise StartError(f"env_file {path} is not UTF-8 text") from None
    for binding in bindings:
        text = binding.original.string
        if binding.error or "\0" in text:
            line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise StartError(f"env_file {path}:{line} is not NAME=value")
    return {each.key: each.value for each in bindings if each.key and each.value is not None}


def check_program(invocation: Invocation, role: str) -> None:
    """Tell "could not start" from "failed" before a shell turns both into an exit code."""
    program = invocation.argv[0]
    folders = [""] if "/" in program else invocation.env.get("PATH", os.defpath).split(":")
    candidates = [os.path.join(invocation.cwd, folder, program) for folder in folders]
    path = next((p for p in candidates if os.access(p, os.X_OK) and os.path.isfile(p)), None)
    if path is None:
        if not os.path.isdir(invocation.cwd):
            raise StartError(f"there is no folder {invocation.cwd}")
        exists = any(map(os.path.exists, candidates))
        raise StartError(f"its {role} " + ("is not executable" if exists else "was not found"))
    try:
        with open(path, "rb", buffering=0) as file:
            first_line = file.read(256).partition(b"\n")[0]
    except OSError:
        return  # it may be executable without being readable
    interpreter = first_line[2:].replace(b"\t", b" ").strip(b" ").partition(b" ")[0]
    absolute = first_line.startswith(b"#!") and interpreter.startswith(b"/")
    if absolute and not os.path.exists(interpreter):
        hint = " (the file has Windows line endings)" if interpreter.endswith(b"\r") else ""
        raise StartError(f"the interpreter on its {role}'s #! line was not found{hint}")
