"""A JSON Schema of the jobfile, for editors, made from the table of keys."""

import json
from collections.abc import Mapping

from pycron_cli.jobfile import keys
from pycron_cli.jobfile.values import Schema, schema_of


def jobfile_schema() -> str:
    defaults = {name: key for name, key in keys.JOB.items() if name not in keys.JOB_ONLY}
    one_trigger = {
        name: {"not": _any_of([other for other in keys.TRIGGERS if other != name])}
        for name in keys.TRIGGERS
    }
    one_kind = [{"required": [kind]} for kind in keys.NOTIFIER_KINDS]
    sections = {
        "jobs": _named(_table(keys.JOB) | {"required": ["command"], "dependencies": one_trigger}),
        "defaults": _table(defaults),
        "settings": _table(keys.SETTINGS),
        "pools": _named(_value(keys.POOL)),
        "notifiers": _named(_table(keys.NOTIFIER) | {"oneOf": one_kind}),
        "cluster": _table(keys.CLUSTER) | {"required": ["etcd"]},
    }
    # Draft 7 is the newest that all the TOML editors read.
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "pycron jobfile"}
    return json.dumps(head | _closed(sections), indent=2) + "\n"


def _value(key: keys.Key) -> Schema:
    return {"description": key.meaning} | schema_of(key.read)


def _table(table: Mapping[str, keys.Key]) -> Schema:
    return _closed({name: _value(key) for name, key in table.items()})


def _closed(properties: Mapping[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _named(each: Schema) -> Schema:
    return {"type": "object", "additionalProperties": each}


def _any_of(names: list[str]) -> Schema:
    return {"anyOf": [{"required": [name]} for name in names]}
