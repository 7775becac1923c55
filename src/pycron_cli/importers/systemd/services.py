"""A service, as a job that has no trigger yet."""

import re
import shlex

from pycron_cli.importers.drafts import Draft
from pycron_cli.importers.systemd import commands, syntax
from pycron_cli.importers.systemd.conditions import take_conditions
from pycron_cli.importers.systemd.environment import Environment, take_environment
from pycron_cli.importers.systemd.units import Unit
from pycron_cli.jobfile.document import Table
from pycron_cli.jobfile.values import integer
from pycron_cli.model.diagnostics import file_error
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.spans import format_span

_USUAL_BURST = 5  # starts, after which systemd gives up
_USUAL_RESTART_DELAY = 0.1
_IO_CLASSES = {"idle": "idle", "3": "idle", "best-effort": "normal", "2": "normal"}


def convert_service(service: Unit, draft: Draft, conditions: list[str]) -> None:
    """Fills in the draft. `conditions` are those of its timer."""
    table = draft.table
    if description := service.take("Unit", "Description", service.expand):
        table["description"] = description
    _take_user(service, draft)
    environment = take_environment(service)
    _take_commands(service, draft, environment, conditions + take_conditions(service))
    table |= {"cwd": _take_folder(service, table.get("user")), "inherit_env": False}
    table |= {"overlap": "skip", "env": environment.env}
    table |= {"env_file": environment.files} if environment.files else {}
    draft.notes += environment.notes
    table |= _take_timeouts(service) | _take_priorities(service, draft)
    table |= _take_outcomes(service, draft)


def _take_user(service: Unit, draft: Draft) -> None:
    manager = service.manager
    named, group = (service.take("Service", key, service.expand) for key in ("User", "Group"))
    user = named if named and manager.is_system else manager.user  # only root can change user
    account = manager.root.account(user) if user else None
    if user:
        draft.table["user"] = account.pw_name if account else user
    if group and group not in (user or "root", account and str(account.pw_gid)):
        draft.hold(f"it would run in its user's group, and not in Group={group}")


def _take_commands(
    service: Unit, draft: Draft, environment: Environment, conditions: list[str]
) -> None:
    guards, before, main, after = (
        commands.take_steps(service, f"Exec{phase}")
        for phase in ("Condition", "StartPre", "Start", "StartPost")
    )
    last = commands.take_steps(service, "ExecStop", "ExecStopPost")
    if not main:
        raise file_error(service.path, "has no ExecStart= under [Service]", "add one")
    steps = guards + before + main + after + last
    if any(step.wants_root for step in steps) and draft.table.get("user", "root") != "root":
        draft.hold("a command with + or ! ran as root, and would now run as the job's user")
    for name in dict.fromkeys(name for step in steps for name in step.split_variables):
        if name not in environment.env and commands.has_quotes(
            environment.from_files.get(name, "")
        ):
            draft.hold(f"systemd obeyed the quotes within ${name}, and the shell would not")
    fixed = environment.env
    try:
        prelude = [f"umask {mask}"] if (mask := service.take("Service", "UMask", _umask)) else []
        prelude += [f"trap {shlex.quote(commands.as_script(last, fixed))} EXIT"] if last else []
        draft.table["command"] = commands.as_command(before + main + after, fixed, prelude)
        if guards:  # to systemd, nearly every status but 0 means "skip"
            conditions = [*conditions, f"{{ {commands.as_script(guards, fixed)} || exit 1; }}"]
    except InvalidValueError as invalid:
        raise file_error(service.path, invalid.cause, invalid.fix) from None
    if conditions:
        draft.table["only_if"] = " && ".join(dict.fromkeys(conditions))


def _umask(text: str) -> str:
    if not re.fullmatch("[0-7]{1,4}", text):
        raise InvalidValueError("is not an octal mask", "write one such as 0027")
    return text


def _take_folder(service: Unit, user: str | None) -> str:
    usual = "/" if service.manager.is_system else "~"
    folder = (service.take("Service", "WorkingDirectory", service.expand) or usual).lstrip("-")
    return f"~{user or ''}" if folder == "~" else folder


def _take_timeouts(service: Unit) -> Table:
    """Only a oneshot service is still starting while its command runs."""
    is_oneshot = service.peek("Service", "Type") == "oneshot"
    both, start, stop, runtime = (
        service.take("Service", f"{key}Sec", syntax.span)
        for key in ("Timeout", "TimeoutStart", "TimeoutStop", "RuntimeMax")
    )
    spans = {"timeout": (is_oneshot and (start or both)) or runtime, "kill_after": stop or both}
    return {key: format_span(seconds) for key, seconds in spans.items() if seconds}


def _take_priorities(service: Unit, draft: Draft) -> Table:
    table: Table = {}
    if nice := service.take("Service", "Nice", integer(-20, 19)):
        table["nice"] = max(nice, 0) if service.manager.is_anothers else nice
    io_class = service.take("Service", "IOSchedulingClass", str) or "best-effort"
    level = service.take("Service", "IOSchedulingPriority", integer(0, 7))
    if _IO_CLASSES.get(io_class) == "idle":
        table["io_priority"] = "idle"
    elif io_class in _IO_CLASSES and level and level > 4:
        table["io_priority"] = "low"
    elif io_class not in _IO_CLASSES or level not in (None, 4):
        draft.notes.append("not carried over: a raised priority for the disk")
    for key in ("MemoryLimit", "MemoryMax"):
        # Any other form, such as a percentage, is left to be named as lost.
        if size := re.fullmatch(r"([0-9.]+)([KMGT]?)|infinity", service.peek("Service", key)):
            service.take_all("Service", key)
            table |= {"max_memory": size[0] + "iB" * bool(size[2])} if size[1] else {}
    return table


def _take_outcomes(service: Unit, draft: Draft) -> Table:
    table: Table = {}
    for key, name, usual in (
        ("SuccessExitStatus", "success_codes", [0]),
        ("RestartPreventExitStatus", "no_retry_codes", []),
    ):
        words = [word for each in service.take_all("Service", key) for word in each.value.split()]
        if codes := [int(word) for word in words if re.fullmatch("[0-9]{1,3}", word)]:
            table[name] = sorted({*usual, *codes})
        if len(codes) < len(words):
            draft.notes.append(f"not carried over: the names in {key}=")
    if service.peek("Service", "Restart") == "on-failure":
        service.take_all("Service", "Restart")
        bursts = (service.take(each, "StartLimitBurst", integer(0)) for each in ("Unit", "Service"))
        pause = service.take("Service", "RestartSec", syntax.span)
        delay = format_span(pause or _USUAL_RESTART_DELAY)
        table["retries"] = next(filter(None, bursts), _USUAL_BURST) - 1
        table |= {"retry_delay": delay, "retry_max_delay": delay}
        draft.notes.append("retries has a fixed count, where systemd limited the rate of restarts")
    return table
