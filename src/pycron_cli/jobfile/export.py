"""Crontabs as the TOML that a person would have written."""

from collections import Counter
from typing import Any

import tomli_w

from pycron_cli.jobfile.document import Document, Table
from pycron_cli.jobfile.keys import JOB_ONLY

_FIRST = ("description", "schedule", "command", "stdin")
_NEVER_SHARED = (*JOB_ONLY, *_FIRST, "enabled", "env")


def as_toml(documents: list[Document]) -> str:
    jobs = {name: dict(job) for each in documents for name, job in each.tables["jobs"].items()}
    notifiers = {
        name: table for each in documents for name, table in each.tables["notifiers"].items()
    }
    defaults = _hoist(list(jobs.values()), _NEVER_SHARED)
    for job in jobs.values():
        job["env"] = dict(job.get("env", {}))
    defaults["env"] = _hoist([job["env"] for job in jobs.values()], ())
    sections = [section(["defaults"], defaults)] if jobs else ["[jobs]\n"]
    sections += [section(["notifiers", name], table) for name, table in notifiers.items()]
    for name, job in jobs.items():
        sections.append(
            section(["jobs", name], {key: job[key] for key in _FIRST if key in job} | job)
        )
    return "\n".join(sections)


def _hoist(tables: list[Table], except_keys: tuple[str, ...]) -> Table:
    """Move out, for each key that every table has, its most usual value."""
    shared: Table = {}
    for key in list(tables[0]) if tables else ():
        if key not in except_keys and all(key in table for table in tables):
            value, count = Counter(table[key] for table in tables).most_common(1)[0]
            if count > 1 or len(tables) == 1:
                shared[key] = value
                for table in tables:
                    if table[key] == value:
                        del table[key]
    return shared


def section(path: list[str], table: Table) -> str:
    """`env` is written as dotted keys, which keeps each job in one block."""
    lines = [f"[{'.'.join(map(_key, path))}]\n"]
    lines += [_pair(key, value) for key, value in table.items() if key != "env"]
    lines += ["env." + _pair(name, value) for name, value in table.get("env", {}).items()]
    return "".join(lines)


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


def _pair(key: str, value: Any) -> str:
    # A command reads better in a literal string than with its quotes and backslashes escaped.
    if isinstance(value, str) and value.isprintable() and ('"' in value or "\\" in value):
        quote = "'''" if "'" in value else "'"
        if "'''" not in value and not value.endswith("'"):
            return f"{_key(key)} = {quote}{value}{quote}\n"
    return tomli_w.dumps({key: value})
