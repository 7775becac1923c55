"""A crontab or an anacrontab, as drafts."""

import os
import re
import shlex

from pycron_cli.importers.drafts import Conversion, Draft, Kind
from pycron_cli.importers.names import imported_name
from pycron_cli.importers.root import current_user
from pycron_cli.jobfile.crontab.dialects import dialect_of
from pycron_cli.jobfile.crontab.reading import Style, parse_crontab

INSTALLED, STDIN = "<crontab -l>", "<stdin>"
COMMENT_OUT = "s/^[^#]/#&/"

_SPOOL = re.compile(r".*/(spool/cron(/crontabs|/tabs)?|etc/crontabs|cron/tabs)")
_ROOT_COLUMN = re.compile(r"^[^#\n]*[ \t]root[ \t]", re.MULTILINE)


def is_spool(folder: str) -> bool:
    """Whether its files are users' crontabs, each under its user's name."""
    return bool(_SPOOL.fullmatch(folder))


def style_for(path: str, text: str, given: Style, etc: str) -> Style:
    """Where a crontab lies says whose it is, and whether it has a user column."""
    folder, name = os.path.split(path)
    dialect, system, owner = dialect_of(path, given.dialect), given.system, None
    in_an_etc = os.path.basename(folder) == "etc"
    if dialect == "anacron":
        system, owner = False, "root" if in_an_etc or system else None
    elif is_spool(folder):
        system, owner = False, name
    elif dialect != "supercronic":
        # A project's own etc/crontab is often a user's.
        is_main = name == "crontab" and (folder == etc or (in_an_etc and _ROOT_COLUMN.search(text)))
        system = system or (bool(is_main) and dialect != "busybox") or folder.endswith("/cron.d")
    cwd = os.getcwd() if dialect == "supercronic" else None
    return Style(
        dialect, system, given.prefix, owner, cwd, with_commented_out=True, name=imported_name
    )


def convert_crontab(path: str, text: str, style: Style) -> Conversion:
    document = parse_crontab(path, text, style)
    drafts = [
        Draft(name, table, path, is_live=table.get("enabled", True))
        for name, table in document.tables["jobs"].items()
    ]
    if document.diagnostics:
        by_line = {document.line_of(("jobs", draft.name)): draft for draft in drafts}
        for warning in document.diagnostics:
            if draft := by_line.get(warning.line):
                draft.notes.append(f"{warning.cause}; {warning.fix}")
    if style.dialect == "anacron":
        for draft in drafts:
            draft.notes += _lost_from_anacron(draft)
    kind: Kind = "anacrontab" if style.dialect == "anacron" else "crontab"
    return Conversion(kind, document, drafts, _switch_off(path, style))


def _lost_from_anacron(draft: Draft) -> list[str]:
    notes = ["anacron counted days from the last run; these slots are fixed, and are caught up"]
    if hours := draft.table.get("env", {}).get("START_HOURS_RANGE"):
        notes.append(f"START_HOURS_RANGE={hours} does not hold back a run that is caught up")
    return notes


def _switch_off(path: str, style: Style) -> str | None:
    """None for a loose file, which is not the one that cron reads."""
    script = shlex.quote(COMMENT_OUT)
    if path == INSTALLED or (style.owner and re.match("/var/(spool/)?cron/", path)):
        is_ours = style.owner in (None, current_user())
        crontab = "crontab" if is_ours else shlex.join(["crontab", "-u", style.owner or ""])
        return f"{crontab} -l | sed {script} | {crontab} -"
    is_read_in_place = style.system or style.owner or style.dialect == "anacron"
    return f"sed -i {script} {shlex.quote(path)}" if is_read_in_place and path != STDIN else None
