"""A file's top-level tables, and those of them that hold no jobs: pools, notifiers and cluster."""

from collections.abc import Callable
from typing import Any, TypeVar

from pycron_cli.jobfile import keys
from pycron_cli.jobfile.document import Document, Table, fold
from pycron_cli.model.config import Cluster, Notifier
from pycron_cli.schedule.errors import did_you_mean

T = TypeVar("T")
SECTIONS = ("jobs", "defaults", "settings", "pools", "notifiers", "cluster")


def sections_of(document: Document) -> Table:
    sections: Table = {}
    for written, value in document.tables.items():
        name = fold(written)
        if name not in SECTIONS:
            document.error((written,), "unknown section", _section_hint(written, value))
            continue
        section = sections.setdefault(name, {})
        for key, item in keys.as_table(document, (written,), value).items():
            if key in section:
                document.error((written, key), "is defined twice", "remove or rename one")
            section[key] = item
    return sections


def _section_hint(name: str, value: Any) -> str:
    if not isinstance(value, dict | list):
        section = "settings" if fold(name) in keys.SETTINGS else "defaults] or [jobs.NAME"
        return f"put this key under [{section}]"
    if isinstance(value, dict) and "command" in value:
        return f"write [jobs.{name}]"
    return did_you_mean(name, SECTIONS, f"use {', '.join(SECTIONS)}")


def names_in(documents: list[Document], section: str) -> list[str]:
    return [name.strip() for each in documents for name in each.tables.get(section, {})]


def merged(
    documents: list[Document], section: str, read_one: Callable[[Document], dict[str, T]]
) -> dict[str, T]:
    """Two files may define the same name, if they agree."""
    found: dict[str, T] = {}
    for document in documents:
        for name, value in read_one(document).items():
            if found.setdefault(name, value) != value:
                document.error((section, name), "another file defines it differently", "rename one")
    return found


def pools_of(document: Document) -> dict[str, int]:
    table = document.tables.get("pools", {})
    sizes = dict.fromkeys(table, keys.POOL)
    return {
        n.strip(): size for n, size in keys.read_table(document, ("pools",), table, sizes).items()
    }


def notifiers_of(document: Document) -> dict[str, Notifier]:
    notifiers = {}
    for written, table in document.tables.get("notifiers", {}).items():
        name, before = written.strip(), len(document.diagnostics)
        found = keys.read_table(document, ("notifiers", name), table, keys.NOTIFIER)
        kinds: list[Any] = [kind for kind in keys.NOTIFIER_KINDS if kind in found]
        if len(kinds) == 1:
            output = found.get("output", "all" if kinds == ["mail"] else "none")
            extras = (found.get(key) for key in ("format", "smtp", "from", "content_type"))
            notifiers[name] = Notifier(name, kinds[0], found[kinds[0]], output, *extras)
            for key, kind in keys.NOTIFIER_ONLY.items():
                if key in found and kind not in kinds:
                    document.error(("notifiers", name, key), f"is only for {kind}", "remove it")
        elif kinds or len(document.diagnostics) == before:
            fix = f"set exactly one of {', '.join(keys.NOTIFIER_KINDS)}"
            document.missing(("notifiers", name), f"has {len(kinds)} ways to deliver", fix)
    return notifiers


def cluster_of(document: Document) -> Cluster | None:
    if "cluster" not in document.tables:
        return None
    table = document.tables["cluster"]
    found = keys.read_table(document, ("cluster",), table, keys.CLUSTER)
    written = set(map(fold, table))
    if "etcd" not in written:
        document.missing(("cluster",), "has no etcd", 'add etcd = "http://127.0.0.1:2379"')
    for key, partner in (("key", "cert"), ("username", "password"), ("password", "username")):
        if key in written and partner not in written:
            document.missing(("cluster", key), f"is no use without {partner}", f"add {partner}")
    return Cluster(**found) if "etcd" in found else None
