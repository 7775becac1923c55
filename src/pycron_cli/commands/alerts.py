"""`pycron test-alert`."""

from contextlib import suppress
from typing import Annotated

from typer import Argument, Exit

from pycron_cli.commands.errors import FAILED, CommandError
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json
from pycron_cli.jobfile.load import load
from pycron_cli.model.control import SchedulerView, Status, Tried, TryNotifiers
from pycron_cli.render.terminal import aside, print_json, say
from pycron_cli.runtime.alerts.trial import try_locally
from pycron_cli.runtime.control.client import NotRunningError, ask
from pycron_cli.runtime.identity import origin_of
from pycron_cli.schedule.errors import did_you_mean


def test_alert_command(
    location: Location,
    notifier: Annotated[
        str | None, Argument(metavar="[NOTIFIER]", help="Only this one, not all.")
    ] = None,
    json: Json = False,
) -> None:
    """Send a test alert now, and say what the receiver answered.

    A running scheduler sends it, with its own variables, unless the jobfile has changed since.

    Example: pycron test-alert ops
    """
    loaded = load(location.source, to_run=True)
    if not loaded.notifiers:
        raise CommandError('there are no notifiers; add [notifiers.ops] with webhook = "URL"')
    if notifier and notifier not in loaded.notifiers:
        hint = did_you_mean(notifier, loaded.notifiers, f"use {', '.join(loaded.notifiers)}")
        raise CommandError(f'there is no notifier named "{notifier}"; {hint}')
    names = (notifier,) if notifier else tuple(loaded.notifiers)
    through_scheduler = _through_scheduler(location, names)
    results = through_scheduler or try_locally(
        loaded, names, origin_of(loaded, location.folder.path)
    )
    if json:
        print_json(
            {"notifier": each.notifier, "delivered": each.delivered, "answer": each.answer}
            for each in results
        )
    else:
        for each in results:
            mark = ("✓", "green") if each.delivered else ("✗", "red")
            say(mark, " ", (each.notifier, "cyan"), f": {each.answer}")
        aside(
            "Sent by the scheduler." if through_scheduler else "Sent with this shell's variables."
        )
    if not all(each.delivered for each in results):
        raise Exit(FAILED)


def _through_scheduler(location: Location, names: tuple[str, ...]) -> list[Tried]:
    with suppress(NotRunningError):
        (view,) = ask(location.folder, Status(jobs=False))
        if isinstance(view, SchedulerView) and not view.file_changed:
            replies = ask(location.folder, TryNotifiers(names))
            return [reply for reply in replies if isinstance(reply, Tried)]
    return []
