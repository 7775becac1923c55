"""What became of a slot, for a terminal."""

from pycron_cli.model.phrases import mark, phrase, tone
from pycron_cli.model.records import instant_of
from pycron_cli.render.terminal import say
from pycron_cli.render.times import local_time, relative
from pycron_cli.reports.why import Explanation, Subject


def show_explanation(found: Explanation, subject: Subject, now: float) -> None:
    zone = subject.zone
    for sentence in found.preface:
        say(sentence)
    if found.slot is None:
        return
    slot = f"{local_time(zone, found.slot)} {zone.local(found.slot):%Z}"
    lead = "\nThe nearest slot of " if found.preface else "The slot of "
    say(
        lead,
        (subject.name, "cyan"),
        " is at " if found.preface else " at ",
        (slot, "bold"),
        f" ({relative(found.slot, now)}):",
    )
    for record in found.records:
        at = instant_of(record.ts)
        same_day = zone.day_at(at) == zone.day_at(found.slot)
        clock = f"{zone.local(at):%H:%M:%S}" if same_day else local_time(zone, at)
        say((f"  {clock} ", "dim"), (f"{mark(record)} {phrase(record)}", tone(record)))
    for sentence in found.remarks:
        say(sentence)
    if found.output:
        say("Its output ended with:")
        for text in found.output.split("\n"):
            say(("  │ ", "dim"), text)
