"""What became of a slot, for a terminal."""

from pycron_cli.model.phrases import mark, phrase, tone
from pycron_cli.model.records import flattened, instant_of
from pycron_cli.render.terminal import say
from pycron_cli.render.times import local_time, relative, zoned_time
from pycron_cli.reports.why import Explanation, Subject


def show_explanations(chain: list[tuple[Subject, Explanation]], now: float) -> None:
    for index, (subject, found) in enumerate(chain):
        if index:
            say()
        _show(found, subject, now)


def explanation_json(chain: list[tuple[Subject, Explanation]]) -> dict[str, object]:
    answers: list[dict[str, object]] = [
        {
            "job": subject.name,
            "slot": None if found.slot is None else subject.zone.iso(found.slot),
            "fate": found.fate,
            "why": [*found.preface, *map(phrase, found.records), *found.remarks],
            "output": found.output,
            "records": list(map(flattened, found.records)),
        }
        for subject, found in chain
    ]
    return answers[0] | {"causes": answers[1:]}


def _show(found: Explanation, subject: Subject, now: float) -> None:
    zone = subject.zone
    for sentence in found.preface:
        say(sentence)
    if found.slot is None:
        return
    slot = zoned_time(zone, found.slot)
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
