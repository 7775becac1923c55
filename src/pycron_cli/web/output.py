"""An attempt's output as a stream of its exact bytes."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterable

from starlette.concurrency import iterate_in_threadpool, run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from pycron_cli.jobfile.values import integer
from pycron_cli.model.records import Finish, Record, Start
from pycron_cli.reports.history import attempts_of
from pycron_cli.store.history import History
from pycron_cli.web import api
from pycron_cli.web.visit import Visit

_POLL = 0.2


def output(visit: Visit, stopping: threading.Event) -> Response:
    by_number = {each.attempt: each for each in api.attempts(visit)}
    number = visit.value("attempt", integer(0), max(by_number))
    if not (attempt := by_number.get(number)):
        raise HTTPException(404, f"that run has no attempt {number}")
    if visit.flag("follow") and isinstance(attempt, Start):
        blocks = _followed(visit.history, attempt, stopping)
    else:
        blocks = iterate_in_threadpool(iter(visit.history.output(attempt).read()))
    headers = {
        "Content-Disposition": "attachment",  # never a page, whatever it holds
        "X-Accel-Buffering": "no",  # or nginx would hold it back
    }
    return StreamingResponse(blocks, 200, headers | visit.headers, "text/plain")


async def _followed(
    history: History, attempt: Start, stopping: threading.Event
) -> AsyncIterator[bytes]:
    """Between two looks it holds no thread, so open pages cannot use them all up."""
    reader = await run_in_threadpool(history.output, attempt)
    log = await run_in_threadpool(history.follow, attempt.job)
    # It may have ended before the log was opened.
    records: Iterable[Record] = await run_in_threadpool(
        attempts_of, history, attempt.job, attempt.run
    )
    while not stopping.is_set():
        async for block in iterate_in_threadpool(iter(reader.read())):
            yield block
        if any(_ends(record, attempt) for record in records) or attempt.node in history.unreached:
            return
        await asyncio.sleep(max(history.poll_every, _POLL))
        records = await run_in_threadpool(lambda: list(log.read()))


def _ends(record: Record, start: Start) -> bool:
    return isinstance(record, Finish) and (record.run, record.attempt) == (start.run, start.attempt)
