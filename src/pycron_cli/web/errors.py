"""Errors as answers: a status, and one sentence as JSON."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.reports.overview import jobfile_phrase
from pycron_cli.runtime.control.client import NoAnswerError, NotRunningError, RequestError
from pycron_cli.schedule.errors import InvalidValueError
from pycron_cli.store.folder import StoreError

EXPECTED = (
    HTTPException,
    InvalidValueError,
    JobfileError,
    NoAnswerError,
    NotRunningError,
    OSError,
    RequestError,
    StoreError,
)


def error_response(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


async def answer_error(_: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return error_response(error.status_code, error.detail)
        case JobfileError():
            return error_response(409, jobfile_phrase(error))
        case RequestError(failure=failure):
            return error_response(400 if failure.kind == "usage" else 409, failure.message)
        case NotRunningError():
            return error_response(503, "no scheduler is running; `pycron start` starts one")
        case NoAnswerError() | StoreError() | OSError():
            return error_response(503, str(error))
    return error_response(400, str(error))
