"""The manual pages, in roff, from the command tree and the jobfile's keys."""

from collections.abc import Iterator, Mapping

import msgspec

from pycron_cli import __version__
from pycron_cli.docgen.outline import Flag, Outline
from pycron_cli.jobfile import keys
from pycron_cli.jobfile.edits import STARTER
from pycron_cli.model.config import Cluster, Notifier, Settings
from pycron_cli.model.job import Job
from pycron_cli.model.text import spelt_setting
from pycron_cli.schedule.grammar import MACROS

_DATE = "2027-01-01"
_ENVIRONMENT = {
    "PYCRON_FILE": "The jobfile, when no argument names one.",
    "PYCRON_STATE_DIR": "The state folder, when --state-dir does not name one.",
    "PYCRON_NODE": "This node's name, when the jobfile does not set one.",
    "XDG_STATE_HOME": "Where state folders go. Without it, ~/.local/state.",
    "TZ": "The zone of jobs that name none, and of times that are typed and shown.",
    "NO_COLOR": "Turns colour off.",
}
_EXIT_STATUS = {
    "0": "Fine.",
    "1": "It failed.",
    "2": "Bad usage or jobfile.",
    "3": "No scheduler is running.",
}
_CALENDAR_RULES = (
    "These are as in systemd.time(7): weekdays, a date, a time and a zone, each of which may be "
    "left out, as in Mon..Fri 09:00, Fri *-*-13 or *-*~01. The weekday and the date must both "
    "match. Seconds are whole, and daylight saving works as for cron expressions."
)
_CRON_RULES = (
    "Five fields: minute, hour, day of month, month, day of week. "
    "Six put seconds first, and seven add the year last.",
    "A field is *, a value, a range (fri-mon wraps round), a step (*/15, 5/15) or a list. "
    "Names may be short or full.",
    "The day fields also take L, LW, 15W, 5L and 5#3. "
    "Either may match, unless one starts with *; then both must.",
    f"{', '.join(MACROS)} stand for expressions, and @reboot runs once per boot.",
    "A job is fixed-time when neither its minute nor its hour starts with *. "
    "If daylight saving skips its time, it runs as the gap ends; "
    "if its time comes twice, it runs the first time. Other jobs follow real time.",
)


def command_page(summary: str, commands: list[Outline]) -> str:
    common = [flag for flag in commands[0].flags if all(flag in each.flags for each in commands)]
    lines = [
        *_head("1", "pycron", "run jobs on a schedule"),
        ".SH SYNOPSIS",
        r"\fBpycron\fR \fICOMMAND\fR [\fIOPTIONS\fR]",
    ]
    lines += [".SH DESCRIPTION", *_text(summary), ".PP"]
    lines += _text(
        "A TIME is ISO 8601, or like 2027-03-01 09:00, 09:00, yesterday 02:30 or 2h. "
        "A SPAN is like 90s or 1h30m."
    )
    lines += [
        ".SH OPTIONS",
        "Every command takes these, and \\-\\-help.",
        *_terms(dict(map(_flag_term, common))),
    ]
    lines.append(".SH COMMANDS")
    for command in commands:
        usage = " ".join([command.name, *(argument.metavar for argument in command.arguments)])
        lines += [f'.SS "{_escaped(usage)}"', *_text(" ".join(command.paragraphs))]
        lines += _terms(dict(_flag_term(flag) for flag in command.flags if flag not in common))
        lines += [".PP", "Example:", *_literal(command.example)]
    lines += [".SH ENVIRONMENT", *_terms(_ENVIRONMENT), ".SH EXIT STATUS", *_terms(_EXIT_STATUS)]
    return "\n".join([*lines, ".SH SEE ALSO", ".BR crontab (5),", ".BR pycron (5)", ""])


def jobfile_page() -> str:
    lines = [*_head("5", "pycron", "the jobfile"), ".SH DESCRIPTION"]
    lines += _text(
        "A jobfile is TOML. Durations read 500ms, 90s, 1h30m, 2d or a number of seconds, and sizes "
        "read 10MB. A key that takes a list also takes one value. Relative paths start at the "
        "jobfile's folder, and ~ expands. Unknown keys are errors."
    )
    triggers = f"A job has at most one of {', '.join(keys.TRIGGERS)}."
    lines += [".SS [jobs.NAME]", *_text(triggers), *_keys(keys.JOB, Job)]
    lines += [
        ".SS [defaults]",
        *_text("Any job key but a trigger or command. A job's own value wins, and env is merged."),
    ]
    lines += [".SS [settings]", *_keys(keys.SETTINGS, Settings)]
    lines += [
        ".SS [pools]",
        *_text("NAME = N lets N runs of the jobs that name the pool go at once."),
    ]
    lines += [
        ".SS [notifiers.NAME]",
        *_text(f"Exactly one of {', '.join(keys.NOTIFIER_KINDS)}."),
        *_keys(keys.NOTIFIER, Notifier),
    ]
    lines += [".SS [cluster]", *_keys(keys.CLUSTER, Cluster), ".SH CRON EXPRESSIONS"]
    lines += [line for rule in _CRON_RULES for line in (".PP", *_text(rule))][1:]
    lines += [".SH CALENDAR EXPRESSIONS", *_text(_CALENDAR_RULES)]
    lines += [".SH EXAMPLES", *_literal(STARTER.partition("\n\n")[2].strip())]
    return "\n".join([*lines, ".SH SEE ALSO", ".BR pycron (1),", ".BR crontab (5)", ""])


def _head(section: str, name: str, purpose: str) -> list[str]:
    return [
        f'.TH PYCRON {section} {_DATE} "pycron {__version__}"',
        ".SH NAME",
        rf"{name} \- {purpose}",
    ]


def _flag_term(flag: Flag) -> tuple[str, str]:
    return ", ".join(flag.names) + (f" {flag.value.metavar}" if flag.value else ""), flag.help


def _keys(table: Mapping[str, keys.Key], model: type[msgspec.Struct]) -> Iterator[str]:
    fields = msgspec.structs.fields(model)
    defaults = {
        each.name: spelt_setting(each.name, each.default) for each in fields if not each.required
    }
    return _terms(
        {
            name: key.meaning + (f" Default: {defaults[name]}." if defaults.get(name) else "")
            for name, key in table.items()
        }
    )


def _terms(meanings: Mapping[str, str]) -> Iterator[str]:
    for term, meaning in meanings.items():
        yield from (".TP", rf"\fB{_escaped(term)}\fR", *_text(meaning))


def _literal(text: str) -> list[str]:
    return [".RS 4", ".nf", *(_escaped(line) or r"\&" for line in text.split("\n")), ".fi", ".RE"]


def _text(text: str) -> list[str]:
    from textwrap import wrap

    return [_escaped(line) for line in wrap(text, 68, break_on_hyphens=False)]


def _escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("~", r"\(ti").replace("'", r"\(aq")
    return rf"\&{text}" if text.startswith(".") else text
