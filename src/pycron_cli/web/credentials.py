"""The token, and what it is exchanged for.

A browser sends its cookies to every port of a host, and so to other users' servers. Its cookie
therefore opens only the empty pages. Data also needs a key, which the pages keep in local storage,
where no other port can read it. Any other program gets a cookie that is enough by itself.
"""

import hmac

from starlette.requests import Request

_DATA = ("/api/", "/views/")


class Credentials:
    """All are derived from the token, so they last over a restart that keeps it."""

    def __init__(self, token: str) -> None:
        def derived(purpose: str) -> str:
            return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()

        self._token = token
        self.cookie_name = f"pycron-{derived('name')[:8]}"  # a host may have several sites
        self.browser_cookie, self.browser_key = derived("browser"), derived("key")
        self.program_cookie = derived("program")

    def is_in_address(self, request: Request) -> bool:
        return _same(request.query_params.get("token", ""), self._token)

    def is_bearer(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and _same(bearer.strip(), self._token)

    def cookie_opens(self, request: Request, path: str) -> bool:
        cookie = request.cookies.get(self.cookie_name, "")
        if _same(cookie, self.browser_cookie):
            key = request.headers.get("pycron-key", "")
            return not is_data(path) or _same(key, self.browser_key)
        return _same(cookie, self.program_cookie)


def is_data(path: str) -> bool:
    return path.startswith(_DATA)


def is_browser(request: Request) -> bool:
    """Either sign is enough: one can be overridden, and the other is not sent over plain HTTP."""
    headers = request.headers
    return headers.get("user-agent", "").startswith("Mozilla/") or "sec-fetch-dest" in headers


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
