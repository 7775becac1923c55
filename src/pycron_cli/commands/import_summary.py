"""What `pycron import` says at its end: imported, skipped, and how to switch the originals off."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable

from pycron_cli.importers.drafts import Conversion, Draft
from pycron_cli.importers.merging import Merger
from pycron_cli.importers.survey import Survey
from pycron_cli.model.text import one_line, plural, some_of
from pycron_cli.render.terminal import say, short_path

_MOST_ROWS = 200


def show_summary(survey: Survey, merger: Merger, target: str | None) -> None:
    sys.stdout.flush()
    drafts = merger.drafts
    into = f" into {short_path(target)}" if target else ""
    say((f"Imported {plural(len(drafts), 'job')}{into}.", "bold"), stream=sys.stderr)
    _show("", ((_place(path), _tally(new)) for path, new in merger.added if new))
    _show(
        "Disabled, until you have looked at them:",
        ((draft.name, "; ".join(draft.held_for)) for draft in drafts if draft.held_for),
    )
    _show("Changed on the way:", _notes(drafts))
    skipped = survey.skipped + merger.skipped
    _show("Skipped:", ((_place(what), reason) for what, reason in skipped))
    _show_switches([each for each in survey.conversions if each.was_live])


def _notes(drafts: list[Draft]) -> list[tuple[str, str]]:
    """Each once, however many jobs it is about."""
    names = defaultdict(list)
    for draft in drafts:
        for note in draft.notes if not draft.held_for else ():
            names[note].append(draft.name)
    return [(some_of(each, 3), note) for note, each in names.items()]


def _place(path: str) -> str:
    return short_path(path) if os.path.isabs(path) else path


def _tally(drafts: list[Draft]) -> str:
    disabled = sum(not draft.table.get("enabled", True) for draft in drafts)
    return plural(len(drafts), "job") + f", {disabled:,} disabled" * bool(disabled)


def _show(heading: str, rows: Iterable[tuple[str, str]]) -> None:
    rows = list(rows)
    if rows and heading:
        say("\n", (heading, "bold"), stream=sys.stderr)
    for subject, words in rows[:_MOST_ROWS]:
        say((f"  {one_line(subject)}", "cyan"), f": {one_line(words)}", stream=sys.stderr)
    if len(rows) > _MOST_ROWS:
        say(f"  and {len(rows) - _MOST_ROWS:,} more", stream=sys.stderr)


def _show_switches(conversions: list[Conversion]) -> None:
    commands = dict.fromkeys(filter(None, (each.switch_off for each in conversions)))
    if commands:
        heading = "The machine still runs the originals. Switch them off before you start pycron:"
        say("\n", (heading, "bold"), stream=sys.stderr)
    for command in commands:
        say(f"  {command}", stream=sys.stderr)
    others = [each for each in conversions if not each.switch_off]
    if any(each.kind == "timer" for each in others):
        say("\nThe timers of disabled jobs are left to systemd.", stream=sys.stderr)
    if any(each.kind in ("crontab", "anacrontab") for each in others):
        warning = "If cron still runs the original, remove it with `crontab -e`, or both will."
        say("\n", warning, stream=sys.stderr)
