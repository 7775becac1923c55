"""The `pycron` command. Only the module of the command that was asked for is imported."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

from pycron_cli.system.locale import undo_locale_coercion

if TYPE_CHECKING:
    from typer.core import TyperGroup

SUMMARY = "Run jobs on a schedule: never twice, never silently missed, and always able to say why."

# The panels of `--help`; in each, the modules and the commands that they define.
PANELS: dict[str, dict[str, tuple[str, ...]]] = {
    "Run the scheduler": {
        "running": ("run", "start", "stop", "restart", "reload"),
        "service": ("service",),
    },
    "Look ahead": {"preview": ("next",), "checking": ("check",), "simulate": ("simulate",)},
    "See what happened": {
        "status": ("status",),
        "listing": ("list",),
        "top": ("top",),
        "history": ("history",),
        "logs": ("logs",),
        "why": ("why",),
        "web": ("web",),
    },
    "Steer jobs": {"trigger": ("trigger",), "job_control": ("pause", "resume", "cancel")},
    "Run workflows": {"graph": ("graph",), "rerun": ("rerun",), "backfill": ("backfill",)},
    "Manage alerts": {"job_control": ("mute", "unmute"), "alerts": ("test-alert",)},
    "Write jobfiles": {"editing": ("init", "add", "remove", "edit"), "importing": ("import",)},
    "Get help": {"reference": ("completion", "man", "schema")},
}


def command_tree(only: str | None = None) -> "TyperGroup":
    from pycron_cli.commands.framework import build_group

    entries = [
        (name, panel, module)
        for panel, modules in PANELS.items()
        for module, names in modules.items()
        for name in names
    ]
    chosen = [entry for entry in entries if entry[0] == only] or entries
    return build_group(
        SUMMARY,
        [(name, panel, _function(module, name)) for name, panel, module in chosen],
    )


def _function(module: str, name: str) -> Any:
    return getattr(import_module(f"{__package__}.{module}"), f"{name.replace('-', '_')}_command")


def main() -> NoReturn:
    # Most commands live for a moment and make no cycles; the long ones turn this back on.
    gc.disable()
    undo_locale_coercion()
    first, status = sys.argv[1] if len(sys.argv) > 1 else None, 0
    try:
        if first == "--complete-jobs":  # for Tab, which should not wait for typer
            import_module(f"{__package__}.location").print_job_names(sys.argv[2:])
        else:
            command_tree(first).main(prog_name="pycron")
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else 1
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)  # teardown would only free memory, slowly
