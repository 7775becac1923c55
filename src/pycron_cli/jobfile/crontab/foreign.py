"""Files that are given in place of a crontab, and are something else."""

import re

from pycron_cli.model.diagnostics import file_error

_KINDS = (
    (
        r"\[+ *(?i:jobs|defaults|settings|pools|notifiers|cluster)\b",
        "TOML",
        "only a file whose name ends in .toml is read as a jobfile: rename it",
    ),
    (
        r"\[(Unit|Timer|Service|Socket|Path|Mount|Install)\]",
        "a systemd unit file",
        "`pycron import NAME.timer` converts a timer, along with its service",
    ),
    (
        r"""[{-]?[ \t]*+"?(apiVersion"?:|kind"?: *"?CronJob)""",
        "a Kubernetes manifest",
        "pycron does not read those: give a CronJob's schedule and command to `pycron add`",
    ),
)
_SIGNS = [(re.compile(rf"^[ \t]*+{sign}", re.MULTILINE), kind, fix) for sign, kind, fix in _KINDS]


def refuse_other_formats(path: str, text: str) -> None:
    for sign, kind, fix in _SIGNS:
        if found := sign.search(text):
            line = text.count("\n", 0, found.start()) + 1
            raise file_error(path, f"this is {kind}, not a crontab", fix, line)
