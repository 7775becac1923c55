"""A crontab, read as Debian's cron reads it, into the tables that a TOML jobfile would have."""

import os
import pwd
import re
import shlex
import shutil
from collections import Counter
from functools import lru_cache
from itertools import islice

from pycron_cli.jobfile.cronfields import translate
from pycron_cli.jobfile.cronnames import job_name
from pycron_cli.jobfile.document import Document, KeyPath, Table
from pycron_cli.jobfile.files import MAX_JOBS, too_many_jobs
from pycron_cli.jobfile.keys import NOTIFIER
from pycron_cli.model.diagnostics import file_error
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.schedule.grammar import REBOOT, split_fields

_ASSIGNMENT = re.compile(r"""("[^"=]*"|'[^'=]*'|[^\s="'*@][^\s=]*+)[ \t]*=[ \t]*(.*)""")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")
_JOB_LINE = re.compile(r"^[ \t]*[0-9*@~]", re.MULTILINE)
_TOML_HEADER = re.compile(
    r"^[ \t]*\[+ *(jobs|defaults|settings|pools|notifiers|cluster)\b", re.I | re.M
)
_COMMAND = re.compile(r"(?:[^\\%]++|\\.?)*+")
_NOT_A_DESCRIPTION = re.compile(r"([0-9*][^\s]*\s+){5}|@\w+\s|m\s+h\s+dom|\w+=|\W*$|\|")
_LONGEST_DESCRIPTION = 200
_MOST_ASSIGNMENTS = 1000
# The jobfile key that each of cron's own variables sets.
_SETS = {"SHELL": "shell", "HOME": "cwd", "CRON_TZ": "timezone", "RANDOM_DELAY": "jitter"}


def parse_crontab(path: str, text: str, system: bool, in_folder: bool = False) -> Document:
    if header := _TOML_HEADER.search(text):
        fix = "only a file whose name ends in .toml is read as a jobfile: rename it"
        raise file_error(
            path, "this is TOML, not a crontab", fix, text.count("\n", 0, header.start()) + 1
        )
    if next(islice(_JOB_LINE.finditer(text), MAX_JOBS, None), None):
        raise too_many_jobs(path)
    return _Parser(path, text, system, f"{os.path.basename(path)}-" if in_folder else "").parse()


class _Parser:
    """Reads one crontab, a line at a time."""

    def __init__(self, path: str, text: str, system: bool, prefix: str) -> None:
        self._places: dict[KeyPath, int] = {}
        self._document = Document(path, text, lambda: self._places)
        self._system = system
        self._prefix = prefix
        self._env: dict[str, str] = {}
        self._assigned_at: dict[str, int] = {}
        self._comment: list[str] = []
        self._jobs: Table = {}
        self._notifiers: Table = {}
        self._twins: Counter[str] = Counter()
        self._led_by_user: list[tuple[int, str]] = []

    def parse(self) -> Document:
        document = self._document
        for number, written in enumerate(document.lines, 1):
            line = written.lstrip(" \t")
            if line.startswith("#"):
                self._comment.append(line.strip("# \t"))
                continue
            try:
                if assignment := _ASSIGNMENT.fullmatch(line.rstrip()):
                    self._assign(number, *assignment.groups())
                elif line.strip():
                    self._add_job(number, line)
            except InvalidValueError as invalid:
                # The particulars may quote the command, and a cause is written to the run log.
                document.at_line("error", number, "cron would refuse this line", str(invalid))
            self._comment = []
        self._check_for_user_column()
        document.tables = {"notifiers": self._notifiers, "jobs": self._jobs}
        return document

    def _assign(self, number: int, name: str, value: str) -> None:
        name, quoted = name.strip("\"'"), _QUOTED.fullmatch(value)
        if value.startswith(('"', "'")) and not quoted:
            raise InvalidValueError(
                "the value's quotes do not enclose all of it", "close them at the end"
            )
        if len(self._env) >= _MOST_ASSIGNMENTS and name not in self._env:
            raise InvalidValueError(f"it is past the limit of {_MOST_ASSIGNMENTS:,} variables")
        value = (value[1:-1] if quoted else value).rstrip()
        if name == "RANDOM_DELAY" and not re.fullmatch("[0-9]{1,4}", value):
            raise InvalidValueError("RANDOM_DELAY is a number of minutes")
        if name == "TZ" and "CRON_TZ" not in self._env:
            cause = "TZ is given to the commands, and does not move their schedules"
            self._document.at_line("warning", number, cause, "set CRON_TZ above it for that")
        if name != "LOGNAME":  # cron does not let a crontab change it
            self._env = self._env | {name: value}  # a copy: earlier jobs share the old one
            self._assigned_at[name] = number

    def _add_job(self, number: int, line: str) -> None:
        fields, user, rest = self._split(line)
        identity = " ".join([*fields, user or "", *rest.split()])
        command, stdin = _cut_at_percent(rest)
        name = self._prefix + job_name(command, identity)
        self._twins[name] += 1
        name += f"-{self._twins[name]}" if self._twins[name] > 1 else ""
        job = self._timing(number, fields, identity) | {"command": command}
        if not command.strip():
            self._document.at_line(
                "warning", number, "has no command, so it does nothing", "remove it"
            )
            job |= {"command": ":"}
        if stdin:
            job["stdin"] = stdin
            if command.endswith("+") or _is_cut_short(command):
                cause = "cron ends the command at the first %, and feeds the rest to it as input"
                self._document.at_line("warning", number, cause, r"write \% for a percent sign")
        if description := self._description():
            job.setdefault("description", description)
        self._jobs[name] = job | self._surroundings(name, user)
        self._places["jobs", name] = number
        words = command.split(maxsplit=2)
        if len(words) > 1 and not words[1].startswith("-") and _is_user_not_program(words[0]):
            self._led_by_user.append((number, words[0]))

    def _split(self, line: str) -> tuple[list[str], str | None, str]:
        count = 1 if line.startswith("@") else 5
        parts = re.split(r"[ \t]+", line, maxsplit=count + self._system)
        if not _JOB_LINE.match(line):
            fix = (
                "write NAME=value, without export"
                if parts[0] == "export"
                else "start a comment with #"
            )
            raise InvalidValueError("it is neither a job nor an assignment", fix)
        if len(parts) < count + self._system:
            raise InvalidValueError(
                "it has too few fields",
                "write minute, hour, day, month, day of week and the command",
            )
        user = parts[count] if self._system else None
        rest = "".join(parts[count + self._system :])
        if user is not None and not (rest.strip() and re.fullmatch(r"\w[\w.@-]*\$?", user)):
            raise InvalidValueError(
                "a system crontab has a user before the command", "add one, such as root"
            )
        if rest.startswith("*"):
            raise InvalidValueError(
                "it has more than five time fields", "for seconds, use a TOML jobfile"
            )
        return parts[:count], user, rest

    def _timing(self, number: int, fields: list[str], seed: str) -> Table:
        if len(fields) == 1:
            if fields[0].lower() != REBOOT:
                split_fields(fields[0])
            return {"schedule": fields[0].lower()}
        schedule, notes = translate(fields, seed)
        outcome = (
            f'it is read as "{schedule}"' if schedule else "the job never ran, and is disabled"
        )
        for note in notes:
            self._document.at_line("warning", number, note, outcome)
        if schedule:
            return {"schedule": schedule}
        return {"description": f"cron never ran this: {' '.join(fields)}", "enabled": False}

    def _surroundings(self, name: str, user: str | None) -> Table:
        env = self._env
        table: Table = {"user": user} if user else {}
        table |= {"cwd": _home(user), "inherit_env": False, "overlap": "allow"}
        for variable, key in _SETS.items():
            if env.get(variable):
                table[key] = f"{env[variable]}m" if key == "jitter" else env[variable]
                self._places["jobs", name, key] = self._assigned_at[variable]
        if env:
            table["env"] = env
        if recipients := env.get("MAILTO"):
            mail = {"mail": recipients} | self._mail_settings()
            notifier = self._prefix + "mail-" + re.sub(r"\W+", "-", recipients).strip("-")
            while self._notifiers.setdefault(notifier, mail) != mail:
                notifier += "-2"
            self._places.setdefault(("notifiers", notifier), self._assigned_at["MAILTO"])
            table |= {"notify": notifier, "notify_on": "output"}
        return table

    def _mail_settings(self) -> Table:
        """Cron runs the jobs whatever these hold, so one that is no use is only left out."""
        settings = {}
        for variable, key in (("MAILFROM", "from"), ("CONTENT_TYPE", "content_type")):
            try:
                if value := self._env.get(variable):
                    settings[key] = NOTIFIER[key].read(value)
            except InvalidValueError as invalid:
                line, cause = self._assigned_at[variable], f"{variable} {invalid.cause}"
                self._document.at_line("warning", line, f"{cause}, so it is left out", invalid.fix)
        return settings

    def _description(self) -> str:
        if not self._comment or _NOT_A_DESCRIPTION.match(self._comment[-1]):
            return ""
        paragraph: list[str] = []
        for line in reversed(self._comment):
            if _NOT_A_DESCRIPTION.match(line):
                break
            paragraph.append(line)
        text = " ".join(" ".join(reversed(paragraph)).split())
        return text if len(text) <= _LONGEST_DESCRIPTION else text[: _LONGEST_DESCRIPTION - 1] + "…"

    def _check_for_user_column(self) -> None:
        found = self._led_by_user
        telling = [each for each in found if each[1] == "root" or len(found) == len(self._jobs)]
        if telling and not self._system:
            number, user = telling[0]
            fix = f'"{user}" is a user, not a program: add --system'
            self._document.at_line("error", number, "this looks like a system crontab", fix)


def _cut_at_percent(text: str) -> tuple[str, str]:
    """The command, and its input."""
    match = _COMMAND.match(text)
    end = match.end() if match else 0
    command, stdin = re.sub(r"\\([\\%])", r"\1", text[:end]), text[end + 1 :]
    if not command.rstrip(" \t").endswith("\\"):  # else the first blank is an argument
        command = command.rstrip(" \t")
    stdin = re.sub(r"\\?%", lambda found: "\n" if found[0] == "%" else "%", stdin)
    return command, stdin if stdin.endswith("\n") or not stdin else stdin + "\n"


def _is_cut_short(command: str) -> bool:
    try:
        shlex.split(command[:2000])
    except ValueError:
        return True
    return command.count("(") > command.count(")") or command.count("`") % 2 == 1


@lru_cache(maxsize=256)
def _home(user: str | None) -> str:
    """Cron runs a job even if its user, such as nobody, has no home."""
    if user is None:
        return "~"
    try:
        return f"~{user}" if os.path.isdir(pwd.getpwnam(user).pw_dir) else "/"
    except KeyError:
        return f"~{user}"


@lru_cache(maxsize=256)
def _is_user_not_program(word: str) -> bool:
    try:
        pwd.getpwnam(word)
    except (KeyError, ValueError):
        return False
    return not shutil.which(word)
