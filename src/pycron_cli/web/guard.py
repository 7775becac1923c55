"""What every request passes before it reaches a route: its Host, its Origin and the token."""

import re
from importlib.resources import files
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pycron_cli.web.access import Access
from pycron_cli.web.credentials import Credentials, is_browser, is_data
from pycron_cli.web.errors import error_response

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_COOKIE_LIFE = 365 * 86400  # nobody is there to sign in a screen on a wall
_READING = ("GET", "HEAD")


class Guard:
    """Lets a request through with the prefix off its path, or answers it with a refusal."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access, self._hosts = app, access, access.hosts
        self._credentials = Credentials(access.token)
        self._sign_in_page = (files(__package__) / "static/sign-in.html").read_text("utf-8")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request, path = Request(scope), self._without_prefix(scope["path"])
        answer = self._wrong_address(request) or self._check_token(request, path or "/")
        if not answer and path is None:
            answer = error_response(404, f"the site is under {self._access.prefix}/")
        await (answer or self._app)({**scope, "path": path}, receive, send_with_headers)

    def _without_prefix(self, path: str) -> str | None:
        prefix = self._access.prefix
        if path == prefix or path.startswith(f"{prefix}/"):
            return path.removeprefix(prefix) or "/"
        return path if self._access.proxy else None  # a proxy may have taken it off already

    def _wrong_address(self, request: Request) -> Response | None:
        access, host = self._access, request.headers.get("host", "").lower()
        name = re.sub(r":[0-9]+$", "", host).strip("[]")
        if name not in self._hosts and name != request.scope["server"][0]:
            return error_response(403, "that Host is not this site's; --allow-host NAME adds one")
        ours = (None, f"{access.scheme}://{host}", access.proxy and access.proxy.origin)
        if request.headers.get("origin") not in ours:
            return error_response(403, "that Origin is not this site's")
        return None

    def _check_token(self, request: Request, path: str) -> Response | None:
        credentials, is_reading = self._credentials, request.method in _READING
        if is_reading and credentials.is_in_address(request):
            return self._exchange(request, path)
        if credentials.is_bearer(request):
            return None
        if credentials.cookie_opens(request, path):
            if is_reading or "origin" in request.headers:
                return None
            return error_response(403, "a change needs an Origin, or the token as a bearer header")
        if is_reading and not is_data(path) and "text/html" in request.headers.get("accept", ""):
            refusal: Response = HTMLResponse(self._sign_in_page, 401)
        else:
            refusal = error_response(401, "give the token of `pycron web` as a bearer header")
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal

    def _exchange(self, request: Request, path: str) -> Response:
        """The token for a cookie, and the same address without it."""
        access, credentials = self._access, self._credentials
        query = urlencode(
            [each for each in request.query_params.multi_items() if each[0] != "token"]
        )
        target = f"{access.prefix}/{quote(path.lstrip('/'))}" + (query and f"?{query}")
        cookie = credentials.program_cookie
        if is_browser(request):
            cookie = credentials.browser_cookie
            target += f"#key={credentials.browser_key}"  # a browser sends no fragment anywhere
        if request.headers.get("sec-fetch-site") == "cross-site":
            # After a link from another site, a redirect would arrive without the strict cookie.
            response: Response = HTMLResponse("", headers={"Refresh": f"0; url={target}"})
        else:
            response = RedirectResponse(target, 303)
        response.set_cookie(
            credentials.cookie_name,
            cookie,
            max_age=_COOKIE_LIFE,
            path=access.prefix or "/",
            secure=access.is_encrypted,
            httponly=True,
            samesite="strict",
        )
        return response
