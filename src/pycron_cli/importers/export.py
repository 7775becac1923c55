"""Drafts as the TOML that a person would have written."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from textwrap import wrap

from pycron_cli.importers.drafts import Draft, calendars_of
from pycron_cli.jobfile.document import Table, fold
from pycron_cli.jobfile.export import section
from pycron_cli.jobfile.keys import TRIGGERS
from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.text import one_line
from pycron_cli.schedule.zone import UNNAMED
from pycron_cli.system.accounts import CRON_PATH

_FIRST = ("description", *TRIGGERS, "on_start", "enabled", "command", "stdin")
_SHARED = ("user", "cwd", "inherit_env", "overlap", "shell", "timezone", "jitter")
_UNSET = {"user": "", "shell": "/bin/sh", "jitter": 0, "inherit_env": False}
_WIDTH = 100


def as_jobfile(drafts: list[Draft], sections: Mapping[str, Table]) -> str:
    tables = [draft.table | {"env": dict(draft.table.get("env", {}))} for draft in drafts]
    defaults = _hoist(tables, _SHARED)
    envs = [table["env"] for table in tables]
    defaults["env"] = _hoist(envs, list(envs[0]) if envs else [])
    head = section(["defaults"], defaults) if drafts else "[jobs]\n"
    return "\n".join([head, *_sections(sections), *map(_job, drafts, tables)])


def as_addition(drafts: list[Draft], sections: Mapping[str, Table], defaults: Table) -> str:
    """For a jobfile with these defaults, which must not change who runs a job, how, or when."""
    defaults = {fold(key): value for key, value in defaults.items()}
    undone = {key: value for key, value in _UNSET.items() if key in defaults}
    variables = dict(defaults.get("env", {}))
    path = {"PATH": CRON_PATH} if variables.pop("PATH", None) else {}
    tables: list[Table] = []
    for draft in drafts:
        table: Table = undone | draft.table | {"env": path | draft.table.get("env", {})}
        if "timezone" in defaults and not _names_zone(table):
            table |= {} if machine_zone().name == UNNAMED else {"timezone": machine_zone().name}
        others = [key for key in defaults if key not in (*table, "timezone")]
        others += [f"env.{name}" for name in variables if name not in table["env"]]
        if others:
            draft.notes.append(f"it also gets, from [defaults]: {', '.join(others)}")
        tables.append(table)
    return "\n".join([*_sections(sections), *map(_job, drafts, tables)])


def origin_line(draft: Draft) -> str:
    return f"# From {one_line(draft.origin) if os.path.isabs(draft.origin) else 'a crontab'}"


def _names_zone(table: Table) -> bool:
    return "timezone" in table or any(event.zone for event in calendars_of(table))


def _sections(sections: Mapping[str, Table]) -> Iterator[str]:
    if sections["pools"]:
        yield section(["pools"], sections["pools"])
    yield from (section(["notifiers", n], table) for n, table in sections["notifiers"].items())


def _job(draft: Draft, table: Table) -> str:
    remarks = [f"Disabled: {each}" for each in draft.held_for] + [f"Note: {n}" for n in draft.notes]
    comments = [origin_line(draft)]
    for remark in remarks:
        comments += wrap(
            one_line(remark), _WIDTH, initial_indent="# ", subsequent_indent="#   ",
            break_on_hyphens=False, break_long_words=False,
        )  # fmt: skip
    ordered = {key: table[key] for key in _FIRST if key in table} | table
    return "\n".join([*comments, section(["jobs", draft.name], ordered)])


def _hoist(tables: list[Table], keys: Iterable[str]) -> Table:
    """Move out, for each of these keys that every table has, its most usual value."""
    shared: Table = {}
    for key in keys:
        if tables and all(key in table for table in tables):
            value, count = Counter(table[key] for table in tables).most_common(1)[0]
            if count > 1 or len(tables) == 1:
                shared[key] = value
                for table in tables:
                    if table[key] == value:
                        del table[key]
    return shared
