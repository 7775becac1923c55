"""cron.daily and its kin: each script becomes a job, at the time of the line that ran them all."""

import os
import re
import shlex
from typing import NamedTuple

from pycron_cli.importers.crontabs import COMMENT_OUT
from pycron_cli.importers.drafts import SYSTEM_PATH, Conversion, Draft
from pycron_cli.importers.names import plain_name
from pycron_cli.importers.root import Root
from pycron_cli.jobfile.document import Document, Table

# Debian's times, for a folder that no line runs.
PERIODS = {
    "cron.hourly": "17 * * * *",
    "cron.daily": "25 6 * * *",
    "cron.weekly": "47 6 * * 7",
    "cron.monthly": "52 6 1 * *",
    "cron.yearly": "57 6 1 1 *",
}
_AS_ROOT = {"user": "root", "inherit_env": False}
# Only the stock forms: a line that does anything else is left as it is.
_RUNNER = re.compile(
    r"(?P<guard>test -x /usr/sbin/anacron \|\| |\[ ! -f /etc/cron\.hourly/0anacron \] && )?"
    r"[({]? ?(?:cd / && )?(?P<nice>nice )?(?:/\S*/)?run-parts (?:--report )?"
    r"(?P<folder>/\S*?/(?P<period>cron\.[a-z]+))/?;? ?[)}]?"
)


class Runner(NamedTuple):
    """A line that hands a folder of scripts to run-parts."""

    home: Conversion
    draft: Draft
    yields_to_anacron: bool
    is_nice: bool


def runners_of(folder: str, conversions: list[Conversion]) -> list[Runner]:
    return [
        Runner(conversion, draft, bool(match["guard"]), bool(match["nice"]))
        for conversion in conversions
        for draft in conversion.drafts
        if "run-parts" in (command := draft.table["command"])
        and (match := _RUNNER.fullmatch(" ".join(command.split())))
        and match["folder"] in (folder, f"/etc/{os.path.basename(folder)}")
    ]


def leading(runners: list[Runner], folder: str) -> Runner | None:
    """The one that does the work. An anacrontab stays behind when its package is removed."""
    has_anacron = os.path.exists(os.path.join(folder, "../../usr/sbin/anacron"))

    def idleness(runner: Runner) -> tuple[bool, bool]:
        gives_way = runner.yields_to_anacron if has_anacron else runner.home.kind == "anacrontab"
        return not runner.draft.is_live, gives_way

    return min(runners, key=idleness, default=None)


def convert_scripts(
    root: Root, folder: str, scripts: list[str], runner: Runner | None
) -> Conversion:
    """A pool of one keeps them in turn, as run-parts did."""
    period, document = os.path.basename(folder), Document(folder, "", dict)
    pool = plain_name(period)
    shared: Table = {"schedule": PERIODS[period], **_AS_ROOT, "env": {"PATH": SYSTEM_PATH}}
    notes = [f"no line was found that runs {period}, so this has Debian's usual time"]
    document.tables = {"pools": {pool: 1}}
    if runner:
        shared = {key: value for key, value in runner.draft.table.items() if key != "description"}
        shared |= {"nice": 10} if runner.is_nice else {}
        notes = runner.draft.notes
        if name := shared.get("notify"):
            document.tables["notifiers"] = {name: runner.home.document.tables["notifiers"][name]}
    drafts = [
        Draft(
            plain_name(f"{period.removeprefix('cron.')}-{os.path.basename(path)}"),
            shared | {"command": shlex.quote(root.inside(path)), "cwd": "/", "pool": pool},
            path,
            list(notes),
            is_live=bool(runner and runner.draft.is_live),
        )
        for path in scripts
    ]
    for draft in drafts if runner and not runner.draft.is_live else ():
        draft.hold(f"the line that ran {period} is commented out")
    return Conversion("scripts", document, drafts)


def switch_off(folder: str, runners: list[Runner]) -> str | None:
    """The scripts stay where they are, as the jobs run them."""
    script = f"/run-parts.*{re.escape(os.path.basename(folder))}/{COMMENT_OUT}"
    paths = dict.fromkeys(runner.home.path for runner in runners if runner.draft.is_live)
    return shlex.join(["sed", "-i", script, *paths]) if paths else None
