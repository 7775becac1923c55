"""A crontab's lines put together: its jobs, with the variables and mail that surround them."""

import os
import pwd
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from pycron_cli.jobfile.crontab.dialects import RULES, dialect_of, read_line
from pycron_cli.jobfile.crontab.foreign import refuse_other_formats
from pycron_cli.jobfile.crontab.lines import Entry, Line
from pycron_cli.jobfile.crontab.names import job_name
from pycron_cli.jobfile.document import Document, KeyPath, Table
from pycron_cli.jobfile.files import MAX_JOBS, too_many_jobs
from pycron_cli.jobfile.keys import NOTIFIER
from pycron_cli.model.config import Dialect, Source
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.system.accounts import login_variables

_ASSIGNMENT = re.compile(r"""("[^"=]*"|'[^'=]*'|[^\s="'*@][^\s=]*+)[ \t]*=[ \t]*(.*)""")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|([A-Za-z_]\w*))")
_JOB_LINE = re.compile(r"^[ \t]*+-?[0-9*@~]", re.MULTILINE)
_JOB_OR_COMMENTED = re.compile(r"^[# \t]*+-?[0-9*@~]", re.MULTILINE)
_NOT_A_DESCRIPTION = re.compile(
    r"([0-9*][^\s]*\s+){5}|@\w+\s|m\s+h\s+dom|min\s+hour\s+day|period\s+(in|delay)\s|\w+=|\W*$|\|"
)
# What the comments in stock crontabs give as examples.
_EXAMPLE = re.compile(
    r"(?i)\bcommand to (be )?execute|<?command>?$|tar -zcf /var/backups/home\.tgz"
)
_LONGEST_DESCRIPTION = 200
_MOST_ASSIGNMENTS = 1000
_MOST_ERRORS = 1000
_FORMS = {
    "RANDOM_DELAY": ("[0-9]{1,4}", "a number of minutes"),
    "START_HOURS_RANGE": ("(2[0-3]|[01]?[0-9])-[0-9]{1,2}", "two hours, as in 3-22"),
}


class Style(NamedTuple):
    """How one crontab is to be read."""

    dialect: Dialect
    system: bool  # it has a user column
    prefix: str = ""  # of its names
    owner: str | None = None  # whose it is, if not the scheduler's user's
    cwd: str | None = None  # in place of the user's home
    with_commented_out: bool = False
    name: Callable[[str, str], str] = job_name


def read_crontab(source: Source, path: str, text: str) -> Document:
    """The source itself, or a file in it if it is a folder."""
    prefix = prefix_for(path) if path != source.path else ""
    style = Style(dialect_of(path, source.dialect), source.system, prefix, cwd=source.started_in)
    return parse_crontab(path, text, style)


def prefix_for(path: str) -> str:
    return re.sub(r"[^\w-]", "-", os.path.basename(path)) + "-"


def parse_crontab(path: str, text: str, style: Style) -> Document:
    jobs = (_JOB_OR_COMMENTED if style.with_commented_out else _JOB_LINE).finditer(text)
    if next(islice(jobs, MAX_JOBS, None), None):
        raise too_many_jobs(path)
    refuse_other_formats(path, text)
    return _Parser(path, text, style).parse()


class _Parser:
    """Reads one crontab, a line at a time."""

    def __init__(self, path: str, text: str, style: Style) -> None:
        self._places: dict[KeyPath, int] = {}
        self._document = Document(path, text, lambda: self._places)
        self._style = style
        self._rules = RULES[style.dialect]
        self._env: dict[str, str] = {}
        self._assigned_at: dict[str, int] = {}
        self._comment: list[str] = []
        self._jobs: Table = {}
        self._notifiers: Table = {}
        self._twins: Counter[str] = Counter()
        self._commands: list[tuple[int, str]] = []

    def parse(self) -> Document:
        document, errors = self._document, 0
        for number, line in self._lines():
            if line.startswith("#"):
                self._add_comment(number, line)
                continue
            try:
                if assignment := _ASSIGNMENT.fullmatch(line.rstrip()):
                    self._assign(number, *assignment.groups())
                elif line.strip():
                    self._add_job(number, self._entry(line))
            except InvalidValueError as invalid:
                # The particulars may quote the command, and a cause is written to the run log.
                cause = f"{self._rules.program} would refuse this line"
                document.at_line("error", number, cause, str(invalid))
                if (errors := errors + 1) == _MOST_ERRORS:
                    break
            self._comment = []
        self._check_for_user_column()
        document.tables = {"notifiers": self._notifiers, "jobs": self._jobs}
        return document

    def _lines(self) -> Iterator[tuple[int, str]]:
        lines = ((n, line.lstrip(" \t")) for n, line in enumerate(self._document.lines, 1))
        if self._style.dialect == "supercronic":  # its assignments hold for the lines above too
            return iter(sorted(lines, key=lambda each: not _is_assignment(each[1])))
        return _continued(self._document.lines) if self._style.dialect == "anacron" else lines

    def _entry(self, text: str) -> Entry:
        return read_line(Line(text, self._style.system, self._env), self._style.dialect)

    def _add_comment(self, number: int, line: str) -> None:
        text = line.strip("# \t")
        if self._style.with_commented_out and _JOB_LINE.match(text) and not _EXAMPLE.search(text):
            with suppress(InvalidValueError):
                entry = self._entry(text)
                if entry.table["command"].strip():
                    table = entry.table | {"enabled": False}
                    self._add_job(number, entry._replace(table=table, doubts=[]), is_comment=True)
                    self._comment = []
                    return
        self._comment.append(text)

    def _assign(self, number: int, name: str, value: str) -> None:
        name, value = name.strip("\"'"), self._unquoted(value)
        if len(self._env) >= _MOST_ASSIGNMENTS and name not in self._env:
            raise InvalidValueError(f"it is past the limit of {_MOST_ASSIGNMENTS:,} variables")
        is_read = name in self._rules.sets or self._style.dialect == "anacron"
        if is_read and name in _FORMS and not re.fullmatch(_FORMS[name][0], value):
            raise InvalidValueError(f"{name} is {_FORMS[name][1]}")
        if self._rules.variables and name not in self._rules.variables:
            cause = f"{self._rules.program} ignores this variable, and so does pycron"
            return self._document.at_line("warning", number, cause, "set it in the command")
        if name == "TZ" and "CRON_TZ" not in self._env and "CRON_TZ" in self._rules.sets:
            cause = "TZ is given to the commands, and does not move their schedules"
            self._document.at_line("warning", number, cause, "set CRON_TZ above it for that")
        if name != "LOGNAME" or self._rules.inherits_env:  # cron does not let a crontab change it
            self._env = self._env | {name: value}  # a copy: earlier jobs share the old one
            self._assigned_at[name] = number
        return None

    def _unquoted(self, value: str) -> str:
        if self._style.dialect == "supercronic":
            return value[1:-1] if re.fullmatch(r"""(["']).*\1""", value) else value
        quoted = _QUOTED.fullmatch(value)
        if value.startswith(('"', "'")) and not quoted:
            fix = "close them at the end"
            raise InvalidValueError("the value's quotes do not enclose all of it", fix)
        return (value[1:-1] if quoted else value).rstrip()

    def _add_job(self, number: int, entry: Entry, is_comment: bool = False) -> None:
        job, command = entry.table, entry.table["command"]
        name = self._style.prefix + (entry.name or self._style.name(command, entry.identity))
        self._twins[name] += 1
        name += f"-{self._twins[name]}" if self._twins[name] > 1 else ""
        if not command.strip():
            entry.doubts.append(("has no command, so it does nothing", "remove it"))
            job["command"] = ":"
        for cause, fix in entry.doubts:
            self._document.at_line("warning", number, cause, fix)
        if description := self._description():
            job.setdefault("description", description)
        user = entry.user or self._style.owner
        self._jobs[name] = job | self._surroundings(name, user) | self._mail(user) | job
        self._places["jobs", name] = number
        if not is_comment:
            self._commands.append((number, command))

    def _surroundings(self, name: str, user: str | None) -> Table:
        env, rules = self._env, self._rules
        table: Table = {"user": user} if user else {}
        table["cwd"] = self._style.cwd or home_of(user)
        # Another user's job must not be handed the variables of a scheduler that runs as root.
        table |= {} if rules.inherits_env and user else {"inherit_env": rules.inherits_env}
        table["overlap"] = rules.overlap
        for variable, key in rules.sets.items():
            if env.get(variable):
                table[key] = f"{env[variable]}m" if key == "jitter" else env[variable]
                self._places["jobs", name, key] = self._assigned_at[variable]
        return table | {"env": env} if env else table

    def _mail(self, user: str | None) -> Table:
        if self._style.dialect == "supercronic" or not (to := self._address("MAILTO", user)):
            return {}
        mail = {"mail": to} | self._mail_settings(user)
        notifier = self._style.prefix + "mail-" + re.sub(r"\W+", "-", to).strip("-")
        while self._notifiers.setdefault(notifier, mail) != mail:
            notifier += "-2"
        self._places.setdefault(("notifiers", notifier), self._assigned_at["MAILTO"])
        return {"notify": notifier, "notify_on": "output"}

    def _address(self, variable: str, user: str | None) -> str:
        """cronie and its anacron fill in variables here."""
        value = self._env.get(variable, "")
        if not _VARIABLE.search(value):
            return value
        line = self._assigned_at[variable]
        if self._style.dialect not in ("cronie", "anacron"):
            cause = f"{self._rules.program} does not fill in variables in {variable}"
            self._document.at_line("warning", line, cause, "cronie does: use --dialect cronie")
            return value
        login = {"USER": user, "LOGNAME": user} if user else login_variables()
        known = login | self._env
        if unset := [a or b for a, b in _VARIABLE.findall(value) if (a or b) not in known]:
            cause = f"{unset[0]} is not set, so {variable} is left out"
            self._document.at_line("warning", line, cause, "set it above the jobs")
            return ""
        return _VARIABLE.sub(lambda found: known[found[1] or found[2]], value)

    def _mail_settings(self, user: str | None) -> Table:
        """Cron runs the jobs whatever these hold, so one that is no use is only left out."""
        settings = {}
        for variable, key in (("MAILFROM", "from"), ("CONTENT_TYPE", "content_type")):
            try:
                if value := self._address(variable, user):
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
        starts = ((number, command.split(maxsplit=2)) for number, command in self._commands)
        found = [
            (number, words[0])
            for number, words in starts
            if len(words) > 1 and not words[1].startswith("-") and _is_user_not_program(words[0])
        ]
        telling = [each for each in found if each[1] == "root" or len(found) == len(self._commands)]
        if telling and not self._style.system and self._style.dialect != "anacron":
            number, user = telling[0]
            fix = f'"{user}" is a user, not a program: add --system'
            self._document.at_line("error", number, "this looks like a system crontab", fix)


def _is_assignment(line: str) -> bool:
    return not line.startswith("#") and bool(_ASSIGNMENT.fullmatch(line.rstrip()))


def _continued(lines: list[str]) -> Iterator[tuple[int, str]]:
    """In an anacrontab, a backslash at the end of a line joins the next one to it."""
    parts: list[str] = []
    for number, line in enumerate([*lines, ""], 1):
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            yield number + 1 - len(parts), "".join(parts).lstrip(" \t")
            parts = []


@lru_cache(maxsize=256)
def home_of(user: str | None) -> str:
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
