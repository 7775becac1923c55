"""Every key of the jobfile: how it is read, and what the manual says that it means."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from pycron_cli.jobfile import addresses, dates
from pycron_cli.jobfile import values as read
from pycron_cli.jobfile.document import Document, KeyPath, Table, fold
from pycron_cli.model.config import WebhookFormat
from pycron_cli.model.job import AlertKind, CatchUp, IoPriority, Overlap, Scope
from pycron_cli.model.triggers import AfterKind
from pycron_cli.schedule.cron import Cron
from pycron_cli.schedule.errors import InvalidValueError, did_you_mean
from pycron_cli.schedule.grammar import REBOOT, parse_cron
from pycron_cli.schedule.zone import zone_named

if TYPE_CHECKING:
    from pycron_cli.schedule.oncalendar import CalendarEvent


class Key(NamedTuple):
    """How one key's value is read, and what it means."""

    read: read.Reader[Any]
    meaning: str


def _cron_or_reboot(value: Any) -> Cron | None:
    return None if fold(read.text(value)) == REBOOT else parse_cron(value)


def _calendar(value: Any) -> "CalendarEvent":
    from pycron_cli.schedule.oncalendar import parse_calendar

    return parse_calendar(read.word(value))


_names = read.list_of(read.word)
_exit_codes = read.integer(0, 255)
_time_limit = read.or_none(read.duration_from(0.001))

TRIGGERS = ("schedule", "calendar", "every", "fixed_delay", "at", *get_args(AfterKind))
JOB_ONLY = (*TRIGGERS, "on_start", "command")

JOB = {
    "schedule": Key(read.list_of(_cron_or_reboot, True), "A cron expression, or a list of them."),
    "calendar": Key(
        read.list_of(_calendar, True),
        "A systemd calendar expression, such as Mon..Fri 09:00, or a list of them.",
    ),
    "every": Key(
        read.duration_from(0.1),
        "A fixed rate, 100ms or more. Slots are multiples of it since the Unix epoch.",
    ),
    "fixed_delay": Key(
        read.duration_from(0.1), "Runs at once when first seen, then this long after each run ends."
    ),
    "at": Key(
        read.list_of(dates.moment, True),
        "A date-time or a list of them, in the job's zone unless it has an offset.",
    ),
    "after_success": Key(
        read.list_of(read.word, True),
        "Job names. Runs for each slot in which all of them have succeeded.",
    ),
    "after_failure": Key(
        read.list_of(read.word, True), "Job names. Runs for each slot in which one finally fails."
    ),
    "after_done": Key(
        read.list_of(read.word, True),
        "Job names. Runs for each slot once all of them have ended, however.",
    ),
    "only_if": Key(
        read.optional_command, "A command that runs first. Exit 0 goes on, and 1 skips the slot."
    ),
    "wait_for": Key(read.optional_command, "A command that is repeated until it exits with 0."),
    "wait_every": Key(read.duration_from(0.1), "The time between two tries of wait_for."),
    "wait_timeout": Key(read.duration_from(0.1), "How long to try wait_for, before the run fails."),
    "on_start": Key(read.flag, "Also runs whenever the scheduler starts, but not on a reload."),
    "timezone": Key(
        lambda value: zone_named(read.word(value)),
        "An IANA name. Without it, the machine's zone or TZ.",
    ),
    "not_before": Key(dates.moment, "No slots before this date or date-time."),
    "not_after": Key(dates.moment, "No slots after this date-time, or after the end of this date."),
    "except_dates": Key(
        dates.excepted_dates,
        "No slots on these dates: 2027-12-24, 2027-12-24..2027-12-31, or 12-25 for each year.",
    ),
    "jitter": Key(read.duration, "Starts up to this long after the slot, and before the next one."),
    "enabled": Key(read.flag, "When false, the job has no slots but can still be triggered."),
    "command": Key(
        read.command, "Text goes to the shell unchanged. A list is a program and its arguments."
    ),
    "description": Key(read.text, "Shown by pycron status."),
    "tags": Key(read.list_of(read.tag), "Words by which commands can choose jobs, with --tag."),
    "shell": Key(read.word, "Runs a text command, as SHELL -c COMMAND."),
    "cwd": Key(read.word, "The folder to run in. Without it, the jobfile's folder."),
    "env": Key(read.variables, "A table of variables. Values are literal."),
    "env_file": Key(_names, "Dotenv files, read at each start. env overrides them."),
    "secrets": Key(
        read.secret_files,
        "A table of variables, each read from a file at each start and masked in the output.",
    ),
    "inherit_env": Key(
        read.flag,
        "When false, starts from cron's minimal environment. True unless user is someone else.",
    ),
    "stdin": Key(read.text, "Text fed to the job."),
    "user": Key(read.optional_word, "Who to run as. Needs root, unless it is the current user."),
    "nice": Key(read.integer(-20, 19), "Added to the scheduler's niceness."),
    "io_priority": Key(
        read.keyword(*get_args(IoPriority)), "For the disk, on Linux: normal, low or idle."
    ),
    "max_memory": Key(
        read.or_none(read.size_from(1_000_000)),
        "The job fails once its processes together use more than this.",
    ),
    "timeout": Key(_time_limit, "After this long the job and its descendants get TERM."),
    "kill_after": Key(read.duration, "How long after TERM they get KILL."),
    "max_output": Key(
        read.size_from(0), "Output kept per attempt. Past it, the first and last halves are kept."
    ),
    "success_codes": Key(read.list_of(_exit_codes, True), "Exit codes that count as success."),
    "retries": Key(read.integer(0), "Further attempts after a failure or timeout."),
    "retry_delay": Key(
        read.duration, "The wait before the first retry. It doubles each time, plus up to 10%."
    ),
    "retry_max_delay": Key(read.duration, "Where the doubling stops."),
    "no_retry_codes": Key(read.list_of(_exit_codes), "Exit codes that are final."),
    "overlap": Key(
        read.keyword(*get_args(Overlap)),
        "If the last run is still waiting or running: skip, queue, replace or allow.",
    ),
    "max_instances": Key(read.integer(1), "How many runs may overlap under allow."),
    "pool": Key(read.optional_word, "A name from [pools], which caps the jobs that share it."),
    "priority": Key(
        read.integer(-(2**31)),
        "Among runs that are due or waiting together, lower numbers start first.",
    ),
    "max_late": Key(read.duration_from(0.1), "A slot noticed later than this is missed."),
    "catch_up": Key(
        read.keyword(*get_args(CatchUp)),
        "Which missed slots still run: none, last or all (1,000 at most).",
    ),
    "catch_up_within": Key(_time_limit, "Older slots are not caught up."),
    "notify": Key(
        _names, "Names from [notifiers]. Without it, [settings] notify; [] tells nobody."
    ),
    "notify_on": Key(
        read.list_of(read.keyword(*get_args(AlertKind))),
        "Any of failure, recovery, missed, stuck, slow, overdue, flapping, success and output.",
    ),
    "notify_after_failures": Key(read.integer(1), "How many failures in a row make an alert."),
    "warn_after": Key(_time_limit, "A run that goes on for longer is slow, which alerts."),
    "overdue_after": Key(_time_limit, "With no success for this long it is overdue, which alerts."),
    "ping": Key(
        addresses.optional_url, "A Healthchecks or Uptime Kuma URL, which is told of each run."
    ),
    "scope": Key(
        read.keyword(*get_args(Scope)),
        "In a cluster: cluster runs each slot on one node, node on every node.",
    ),
}
SETTINGS = {
    "name": Key(
        read.scheduler_name,
        "Identifies the scheduler and its history, wherever the jobfile moves to.",
    ),
    "max_parallel": Key(read.integer(1), "How many jobs may run at once."),
    "keep_history": Key(read.duration_from(1), "How long records and output are kept."),
    "max_disk": Key(
        read.size_from(1_000_000),
        "The size of the state folder. Old output goes first, then old history.",
    ),
    "watch": Key(read.flag, "Reload when the jobfile is saved."),
    "shutdown_timeout": Key(
        read.or_none(read.duration), "How long a stop waits before it ends running jobs."
    ),
    "notify": Key(
        _names, "Notifiers to tell of the scheduler's own troubles, and of jobs that name none."
    ),
    "include": Key(
        _names, "Globs of further files with jobs, and their own defaults, pools and notifiers."
    ),
    "metrics": Key(
        addresses.listen_address, "Serve /metrics and /healthz on a loopback port, or on host:port."
    ),
}
POOL = Key(read.integer(1), "How many runs of the jobs that name this pool may go at once.")
NOTIFIER_KINDS = ("webhook", "command", "mail", "apprise")
NOTIFIER = {
    "webhook": Key(addresses.url, "A chat service's URL, or one that is sent the record as JSON."),
    "command": Key(read.command, "A command that is given the record on stdin."),
    "mail": Key(
        addresses.recipients, "Addresses to mail, through smtp or else the local sendmail."
    ),
    "apprise": Key(read.word, "An Apprise URL. Needs the notify extra."),
    "output": Key(
        read.keyword("none", "tail", "all"),
        "The job output to send: none, tail (2 KB) or all. Mail sends all unless set.",
    ),
    "format": Key(
        read.keyword(*get_args(WebhookFormat)),
        f"For a webhook: {', '.join(get_args(WebhookFormat))}. Without it, what the URL implies.",
    ),
    "smtp": Key(
        addresses.smtp_url, "For mail: the server, as smtp://user:password@host or smtps://."
    ),
    "from": Key(addresses.sender, "For mail: the sender's address."),
    "content_type": Key(
        read.text_type, "For mail: an output alert is the job's output alone, of this type."
    ),
}
NOTIFIER_ONLY = {"format": "webhook", "smtp": "mail", "from": "mail", "content_type": "mail"}
CLUSTER = {
    "etcd": Key(read.list_of(addresses.url, True), "The URLs of etcd's members."),
    "name": Key(read.word, "Nodes with the same name share their jobs. It prefixes every key."),
    "node": Key(read.word, "This node's name. Without it, PYCRON_NODE or the host name."),
    "ca": Key(read.word, "The certificate authority to trust, as a PEM file."),
    "cert": Key(read.word, "A client certificate, as a PEM file."),
    "key": Key(read.word, "The client certificate's private key."),
    "username": Key(read.word, "An etcd user."),
    "password": Key(read.text, "That user's password. ${NAME} reads the environment."),
    "lost_after": Key(
        read.duration_from(1),
        "How long the runs of a node that is cut off or dead keep their places.",
    ),
}

# What people coming from other schedulers write.
_SYNONYMS = {
    "cron": "schedule", "interval": "every", "tz": "timezone", "run": "command", "cmd": "command",
    "script": "command", "dir": "cwd", "workdir": "cwd", "working_directory": "cwd",
    "environment": "env", "disabled": "enabled", "url": "webhook", "email": "mail",
    "oncalendar": "calendar", "on_calendar": "calendar",
}  # fmt: skip


def as_table(document: Document, path: KeyPath, value: Any) -> Table:
    if isinstance(value, dict):
        return value
    invalid = read.wrong_kind(value, "a table", f"it under [{'.'.join(path)}]")
    document.error(path, invalid.cause, invalid.fix)
    return {}


def read_table(document: Document, path: KeyPath, table: Any, keys: Mapping[str, Key]) -> Table:
    """The table's good values in the model's form. Every other value gets a diagnostic."""
    found: Table = {}
    for written, value in as_table(document, path, table).items():
        name = written if written in keys else fold(written)
        try:
            if name not in keys:
                raise InvalidValueError("unknown key", _suggestion(name, value, keys))
            if name in found:
                raise InvalidValueError("is set twice, in different letter case", "remove one")
            found[name] = keys[name].read(value)
        except InvalidValueError as invalid:
            document.error((*path, written), invalid.cause, invalid.fix)
    return found


def _suggestion(name: str, value: Any, keys: Mapping[str, Key]) -> str:
    if keys is JOB and isinstance(value, dict) and "command" in value:
        return "a job's name cannot hold a dot: use - or _"
    return did_you_mean(_SYNONYMS.get(name, name), keys, "`pycron man 5` lists the keys")


def stands_for_command(pair: tuple[str, Any]) -> bool:
    """Whether an unknown key's own diagnostic already explains why there is no command."""
    hint = "" if fold(pair[0]) in JOB else _suggestion(fold(pair[0]), pair[1], JOB)
    return '"command"' in hint or "dot" in hint
