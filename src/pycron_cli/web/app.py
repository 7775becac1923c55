"""The routes. Handlers block, so each runs in a thread."""

import threading
from collections.abc import Callable
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from pycron_cli.store.history import History
from pycron_cli.web import api, controls, errors
from pycron_cli.web.access import Access
from pycron_cli.web.backend import Backend
from pycron_cli.web.cache import Cache
from pycron_cli.web.guard import Guard
from pycron_cli.web.output import output
from pycron_cli.web.views import job, nodes, overview, run, scheduler, timeline, why, workflow
from pycron_cli.web.visit import Visit
from pycron_cli.web.watch import Watch

Handler = Callable[[Visit], object]

_STATIC = Path(__file__).with_name("static")
_PAGES = (
    "/",
    "/timeline",
    "/jobs/{job}",
    "/jobs/{job}/runs/{run}",
    "/workflows",
    "/workflows/{job}",
    "/nodes",
)
_API: dict[str, Handler] = {
    "/api/status": api.scheduler_and_jobs,
    "/api/jobs": api.jobs,
    "/api/jobs/{job}": api.job,
    "/api/jobs/{job}/runs/{run}": api.attempts,
    "/api/history": api.history,
    "/api/stats": api.stats,
    "/api/next": api.coming,
    "/api/why": api.why,
    "/api/graph": api.workflows,
}
_VIEWS: dict[str, Handler] = {
    "/views/overview": overview.view,
    "/views/timeline": timeline.view,
    "/views/why": why.view,
    "/views/job": job.view,
    "/views/run": run.view,
    "/views/workflows": workflow.listing,
    "/views/workflow": workflow.view,
    "/views/nodes": nodes.view,
}


def create_app(
    access: Access,
    backend: Callable[[], Backend],
    usage_error: type[Exception],
    stopping: threading.Event,
) -> ASGIApp:
    """`backend` is called for each request, and raises `usage_error` for bad input."""
    folder = backend().location.folder
    cache, watch = Cache(), Watch(lambda: History(folder).follow(None))
    shell = (_STATIC / "index.html").read_text("utf-8").replace("{prefix}", access.prefix)

    def visit_of(request: Request) -> Visit:
        return Visit(request, backend(), watch)

    def answer(handler: Handler, request: Request) -> Response:
        visit = visit_of(request)
        body = msgspec.json.encode(handler(visit))
        return Response(body, headers=visit.headers, media_type="application/json")

    def api_route(path: str, handler: Handler) -> Route:
        return Route(path, lambda request: answer(handler, request))

    def view_route(path: str, handler: Handler) -> Route:
        def shared(request: Request) -> Response:
            key = f"{path}?{request.query_params}"
            kept = cache.get(key, lambda: answer(handler, request))
            return Response(kept.body, headers=kept.headers)

        return Route(path, shared)

    async def control(request: Request) -> Response:
        if not access.allows_control:
            raise HTTPException(403, "this site is read-only; start it with --allow-control")
        body = await controls.read_body(request)
        try:
            return await run_in_threadpool(answer, lambda v: controls.carry_out(v, body), request)
        finally:
            watch.expire()
            cache.clear()

    app = Starlette(
        routes=[
            *(Route(path, lambda _: HTMLResponse(shell)) for path in _PAGES),
            *(api_route(*pair) for pair in _API.items()),
            *(view_route(*pair) for pair in _VIEWS.items()),
            view_route("/views/scheduler", lambda v: scheduler.view(v, access.allows_control)),
            Route("/api/jobs/{job}/runs/{run}/output", lambda r: output(visit_of(r), stopping)),
            Route("/api/jobs/{job}/{action}", control, methods=["POST"]),
            Mount("/static", StaticFiles(directory=_STATIC)),
        ],
        exception_handlers=dict.fromkeys((*errors.EXPECTED, usage_error), errors.answer_error),
    )
    app.router.redirect_slashes = False  # its redirects would lose the prefix
    return Guard(app, access)
