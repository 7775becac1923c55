"""What a job's process starts with: program, variables, folder and user."""

import codecs
import os
import pwd
from typing import Any, NamedTuple

from pycron_cli.processes.protocol import Command
from pycron_cli.system.accounts import CRON_PATH, inherits_env
from pycron_cli.system.env_files import LARGEST, parse_env_file
from pycron_cli.system.programs import spawn
from pycron_cli.system.trust import anyone_may_write, only_root_can_change

LARGEST_SECRET = 100_000  # Linux gives a process no longer variable


class StartError(Exception):
    """Why a job cannot start. It goes into the run log, so it quotes no command or variable."""


class Invocation(NamedTuple):
    """A command with everything looked up, ready to be executed."""

    argv: tuple[str, ...]
    env: dict[str, str]
    cwd: str
    account: pwd.struct_passwd | None  # set when the user changes
    enters_as_user: bool  # root must not lend its rights to a path that the user can change
    secrets: tuple[bytes, ...]


def credentials_of(account: pwd.struct_passwd | None) -> dict[str, Any]:
    """For `Popen`."""
    if not account:
        return {}
    groups = os.getgrouplist(account.pw_name, account.pw_gid)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}


def invocation_for(command: Command, inherited: dict[str, str], allows_unsafe: bool) -> Invocation:
    """This reads files and user databases, which may be slow: keep it off the loop."""
    inherits = inherits_env(command.inherit_env, command.user)
    env = dict(inherited) if inherits else {"SHELL": command.shell, "PATH": CRON_PATH}
    account = _account(command.user) if command.user or not inherits else None
    if account:
        env |= {"HOME": account.pw_dir, "LOGNAME": account.pw_name}
        env |= {"USER": account.pw_name} if command.user else {}
    env.setdefault("HOME", "/")  # as a container gives to a uid that has no name
    env["PWD"] = command.cwd
    other = account if account and account.pw_uid != os.geteuid() else None
    for path in command.env_file:
        env |= _dotenv(path, _read_file("env_file", path, other, allows_unsafe))
    secrets = {name: _secret(path, other, allows_unsafe) for name, path in command.secrets}
    env |= {name: os.fsdecode(value) for name, value in secrets.items()}
    env.update(command.env)
    argv = (command.shell, "-c", command.argv) if isinstance(command.argv, str) else command.argv
    enters_as_user = bool(other) and not only_root_can_change(command.cwd)
    if other and enters_as_user and _as_user(other, 'cd -- "$1"', command.cwd) is None:
        raise StartError(f"cannot enter the folder {command.cwd} as {other.pw_name}")
    return Invocation(argv, env, command.cwd, other, enters_as_user, tuple(secrets.values()))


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


def _as_user(account: pwd.struct_passwd, script: str, path: str) -> bytes | None:
    """What a script prints with that user's rights alone, or None if it fails."""
    reader, writer = os.pipe()
    with open(reader, "rb") as output:
        try:  # its success shows in its output, as the reaper takes its status
            argv = ("/bin/sh", "-c", f"{script} && printf '\\0'", "sh", path)
            spawn(argv, stdout=writer, env={"PATH": CRON_PATH}, **credentials_of(account))
        finally:
            os.close(writer)
        printed = output.read(LARGEST + 1)
    return printed[:-1] if printed.endswith(b"\0") else None


def _read_file(
    kind: str, path: str, account: pwd.struct_passwd | None, allows_unsafe: bool
) -> bytes:
    try:
        if anyone_may_write(os.stat(path)) and not allows_unsafe:
            raise StartError(f"anyone may write to {kind} {path}")
        if account and not only_root_can_change(path):
            if (content := _as_user(account, 'cat -- "$1"', path)) is None:
                cause = "others than root can change its path, and the job's user cannot read it"
                raise StartError(f"cannot read {kind} {path}: {cause}")
            return content
        with open(path, "rb") as file:
            content = file.read(LARGEST + 1)
    except OSError as error:
        raise StartError(f"cannot read {kind} {path}: {error.strerror}") from None
    if len(content) > LARGEST:
        raise StartError(f"{kind} {path} is past the limit of {LARGEST // 10**6} MB")
    return content


def _secret(path: str, account: pwd.struct_passwd | None, allows_unsafe: bool) -> bytes:
    content = _read_file("the secret", path, account, allows_unsafe)
    if b"\0" in content or len(content) > LARGEST_SECRET:
        raise StartError(f"the secret {path} is not text of up to {LARGEST_SECRET // 1000} KB")
    return trimmed_secret(content)


def trimmed_secret(content: bytes) -> bytes:
    """Without what an editor adds."""
    return content.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")


def _dotenv(path: str, content: bytes) -> dict[str, str]:
    try:
        found = parse_env_file(content)
    except UnicodeDecodeError:
        raise StartError(f"env_file {path} is not UTF-8 text") from None
    if found.malformed:
        raise StartError(f"env_file {path}:{found.malformed[0]} is not NAME=value")
    return found.variables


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
    if invocation.account and not only_root_can_change(path):
        return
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
