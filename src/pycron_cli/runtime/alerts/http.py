"""One HTTP request. It blocks, so it is made in a thread."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from pycron_cli import __version__
from pycron_cli.runtime.alerts.errors import TIMEOUT, DeliveryError, network_error, start_of_answer

# These refuse the message itself. Any other status may pass, or be mended in the jobfile.
_FINAL = (400, 413, 415, 422)
_MOST_READ = 2000
_NOT_A_URL = "the address is not an http or https URL"


class Post(NamedTuple):
    """A request's body and headers. With no body, it is a GET."""

    body: bytes | None
    headers: Mapping[str, str] = {"Content-Type": "application/json"}


def call(url: str, post: Post) -> str:
    """Returns what the receiver answered."""
    from urllib.request import getproxies, proxy_bypass

    import urllib3

    headers = {**post.headers, "User-Agent": f"pycron/{__version__}"}
    try:
        parts = urllib3.util.parse_url(url)
        if parts.scheme not in ("http", "https") or not parts.host:
            raise DeliveryError(_NOT_A_URL)
        login = urllib3.make_headers(basic_auth=_login(parts.auth), basic_auth_encoding="utf-8")
        proxy = None if proxy_bypass(parts.netloc or "") else getproxies().get(parts.scheme)
        if proxy:
            via = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
            proxy_login = urllib3.make_headers(proxy_basic_auth=_login(via.auth))
            manager: urllib3.PoolManager = urllib3.ProxyManager(via.url, proxy_headers=proxy_login)
        else:
            manager = urllib3.PoolManager()
        # No redirects: a redirected POST becomes a GET, and would seem to have worked.
        with manager, manager.request(
            "GET" if post.body is None else "POST", parts._replace(auth=None).url, body=post.body,
            headers=headers | login, timeout=TIMEOUT, retries=False, redirect=False,
            preload_content=False,
        ) as response:  # fmt: skip
            said, wait = b"", 0.0
            with suppress(urllib3.exceptions.HTTPError):  # the status alone decides
                wait = urllib3.Retry().get_retry_after(response) or 0.0
            with suppress(urllib3.exceptions.HTTPError):
                said = response.read1(_MOST_READ)
    except ValueError:
        raise DeliveryError(_NOT_A_URL) from None
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise network_error(error) from None
    words = start_of_answer(said, url, *login.values())
    answer = f"the receiver answered HTTP {response.status}" + (words and f": {words}")
    if not 200 <= response.status < 300:
        raise DeliveryError(answer, response.status in _FINAL, wait)
    return answer


def _login(written: str | None) -> str | None:
    """Basic credentials always have a colon, even with no password."""
    return written and unquote(written if ":" in written else f"{written}:")
