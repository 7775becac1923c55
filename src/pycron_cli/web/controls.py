"""The requests that `--allow-control` lets through. None carries a command or a variable."""

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from pycron_cli.jobfile.values import duration_from
from pycron_cli.model import control
from pycron_cli.runtime.control.client import ask
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.web.visit import Visit

_LARGEST_BODY = 4096
_BY = "pycron web"


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    """What a control with no options takes."""


class _Hold(_Body):
    """The options of a pause or a mute."""

    length: str | None = msgspec.field(default=None, name="for")
    reason: str | None = None


class _Cancel(_Body):
    """One run, or else all of the job's."""

    run: str | None = None


class _Rerun(_Body):
    """The slot to run again."""

    slot: str


_BODIES: dict[str, type[_Body]] = {
    "trigger": _Body,
    "pause": _Hold,
    "resume": _Body,
    "mute": _Hold,
    "unmute": _Body,
    "cancel": _Cancel,
    "rerun": _Rerun,
}


async def read_body(request: Request) -> _Body:
    action, data = request.path_params["action"], b""
    if action not in _BODIES:
        raise HTTPException(404, f"the controls are {', '.join(_BODIES)}")
    async for chunk in request.stream():
        if len(data := data + chunk) > _LARGEST_BODY:
            raise HTTPException(413, f"the body is longer than {_LARGEST_BODY} bytes")
    try:
        return msgspec.json.decode(data or b"{}", type=_BODIES[action])
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body does not suit {action}: {error}") from None


def carry_out(visit: Visit, body: _Body) -> object:
    return [
        {"job": each.job, "run": each.run, "state": each.phase}
        for each in ask(visit.location.folder, _request(visit, body))
        if isinstance(each, control.Affected)
    ]


def _request(visit: Visit, body: _Body) -> control.Request:
    name, action = visit.job_name(), visit.text("action")
    match body:
        case _Hold(length, reason):
            kind = control.Mute if action == "mute" else control.Pause
            return kind((name,), _seconds(length) if length else None, _BY, reason or None)
        case _Cancel(None):
            return control.Cancel(name)
        case _Cancel(str(run)):
            _check_owner(visit, name, run)
            return control.Cancel(run)
        case _Rerun(slot):
            if not slot.strip():
                raise HTTPException(400, "slot: give the time of the slot to run again")
            return visit.backend.rerun(name, slot)
    if action == "trigger":
        return control.Trigger(name)
    return control.Resume((name,)) if action == "resume" else control.Unmute((name,))


def _seconds(length: str) -> float:
    try:
        return duration_from(0.001)(length)
    except InvalidValueError as invalid:
        raise HTTPException(400, f"for: {invalid}") from None


def _check_owner(visit: Visit, name: str, run: str) -> None:
    """The scheduler would also take another job's run, or another job's name."""
    state = visit.location.overview([name]).states.get(name)
    if not (state and (state.find(run) or any(each.id == run for each in state.pending))):
        raise HTTPException(409, f"{name} has no unfinished run {run}")
