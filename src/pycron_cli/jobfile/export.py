"""Tables as the TOML that a person would have written."""

from typing import Any

import tomli_w

from pycron_cli.jobfile.document import Table

_WIDTH = 100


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
    if isinstance(value, list) and not any(isinstance(item, dict) for item in value):
        items = (_pair("_", item).removeprefix("_ = ").rstrip() for item in value)
        if len(line := f"{_key(key)} = [{', '.join(items)}]\n") <= _WIDTH:
            return line
    return tomli_w.dumps({key: value})
