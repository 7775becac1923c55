"""The command, its guards and its JSON, with no browser."""

import ssl
import subprocess
from urllib.parse import quote

import pytest

from tests.support import needs
from tests.support.harness import free_port, until
from tests.web.site import Site

IDLE = '[jobs.a]\nschedule = "0 3 * * *"\ncommand = "true"'


@pytest.mark.parametrize("path", ["/", "/api/jobs", "/views/overview", "/static/main.js", "/none"])
def test_every_route_needs_the_token(site, path):
    assert site.request(path, signed=False).status == 401
    assert site.request(f"{path}?token=wrong", signed=False).status == 401
    assert site.request(path, Authorization="Bearer wröng").status == 401
    assert site.request(path).status == (404 if path == "/none" else 200)


def test_the_token_is_exchanged_for_a_cookie_that_changes_nothing_without_an_origin(site):
    answer = site.request(f"/timeline?span=1h&token={site.token}", signed=False)
    assert (answer.status, answer.headers["Location"]) == (303, "/timeline?span=1h")
    cookie, *flags = answer.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=strict"} <= set(flags) and site.token not in cookie
    assert site.request("/api/jobs", signed=False, Cookie=cookie).status == 200
    change = {
        "path": "/api/jobs/untouched/pause",
        "method": "POST",
        "signed": False,
        "Cookie": cookie,
    }
    assert site.request(**change).status == 403
    assert site.request(**change, Origin="http://127.0.0.1:1").status == 403
    assert not site.get("/api/jobs/untouched")["pause"]


def test_host_is_checked_get_changes_nothing_and_no_inline_script_runs(site):
    assert site.request("/api/jobs", Host="other.example").status == 403
    assert site.request("/api/jobs/untouched/trigger").status == 405
    assert not site.pycron.records(job="untouched")
    policy = site.request("/").headers["Content-Security-Policy"]
    assert "script-src 'self';" in policy and "unsafe" not in policy


def test_the_api_gives_what_the_commands_print(site):
    pycron = site.pycron
    assert site.get("/api/history?job=noisy") == pycron.json("history", "noisy")
    assert site.get("/api/stats?job=noisy") == pycron.json("history", "noisy", "--stats")
    assert site.get("/api/why?job=noisy") == pycron.json("why", "noisy")[0]
    assert site.get("/api/next?job=extract&n=3") == pycron.json("next", "extract", "-n", "3")
    assert site.get("/api/graph") == pycron.json("graph")
    assert site.get("/api/jobs/noisy") == pycron.job_status("noisy")
    assert [each["job"] for each in site.get("/api/jobs?tag=quick")] == ["tick"]
    assert site.get("/api/status")[0]["pid"] == pycron.pid
    assert b"hunter2" not in site.request("/views/job?job=noisy").body


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/api/jobs/nosy", 404, 'did you mean "noisy"'),
        ("/api/history?n=10001", 400, "from 0 to 10,000"),
        ("/api/history?since=soon", 400, "is not a time"),
        ("/api/why?job=tick&time=3500-01-01", 400, "between the years"),
        ("/api/jobs?state=asleep", 400, "not a choice"),
        (f"/api/jobs?q={'x' * 201}", 400, "longer than 200"),
        ("/views/timeline?span=93d", 400, "the most is 92d"),
        ("/api/jobs/../runs/state/output", 404, "no job named"),
        ("/api/jobs/noisy/runs/../output", 404, "has no run"),
        ("/api/jobs/noisy/runs/..%2F..%2Fstate.db/output", 404, "Not Found"),
        ("/static/../app.py", 404, "Not Found"),
    ],
)
def test_bad_input_gets_a_sentence(site, path, status, words):
    answer = site.request(path)
    assert answer.status == status and words in answer.json()["error"]


@pytest.mark.parametrize(
    ("action", "body", "status"),
    [
        ("trigger", {"env": {"A": "1"}}, 400),
        ("trigger", {"command": "id"}, 400),
        ("pause", {"for": "ever"}, 400),
        ("pause", {"reason": "x" * 5000}, 413),
        ("cancel", {"run": "tick"}, 409),
        ("rerun", {"slot": ""}, 400),
        ("stop", None, 404),
    ],
)
def test_a_control_takes_only_its_own_options(site, action, body, status):
    assert site.request(f"/api/jobs/untouched/{action}", "POST", body).status == status


def test_history_pages_neither_lose_nor_repeat_a_result(site):
    site.pycron.wait_for("finish", 25, job="tick")
    page = site.get("/views/job?job=tick")["history"]
    rows = page["rows"]
    while older := page["older"]:
        query = f"until={quote(older['until'])}&skip={older['skip']}"
        page = site.get(f"/views/job?job=tick&{query}")["history"]
        rows += page["rows"]
    results = [r for r in site.pycron.records(job="tick") if r["event"] in ("finish", "skip")]
    assert len(rows) > 20
    assert [row.get("run") for row in rows[::-1]] == [r.get("run") for r in results[: len(rows)]]


def test_it_is_read_only_needs_no_scheduler_and_follows_the_jobfile(pycron):
    pycron.write(IDLE)
    pycron.env["PYCRON_WEB_TOKEN"] = "a-token-for-a-service"
    with Site(pycron) as site:
        assert site.first_url == f"http://127.0.0.1:{site.port}/?token=a-token-for-a-service"
        assert site.request("/api/jobs/a/trigger", "POST").status == 403
        assert site.get("/api/status")[0]["running"] is False
        pycron.write("[jobs.a")
        until(lambda: "cannot be loaded" in str(site.get("/views/scheduler")["troubles"]))
        pycron.write(IDLE.replace("jobs.a", "jobs.b"))
        until(lambda: [each["job"] for each in site.get("/api/jobs")] == ["b"])


def test_behind_a_proxy_the_public_address_counts(pycron):
    pycron.write(IDLE)
    with Site(pycron, "--behind-proxy", "https://ops.example/cron", port=free_port()) as site:
        assert site.url == "https://ops.example/cron/"
        public = {"Host": "ops.example", "Origin": "https://ops.example"}
        for path in ("/cron/api/jobs", "/api/jobs"):
            assert site.request(path, **public).status == 200
        cookie = site.request(f"/cron/?token={site.token}", **public).headers["Set-Cookie"]
        assert "Secure" in cookie and "Path=/cron" in cookie


def test_it_serves_https(pycron):
    pycron.write(IDLE)
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    command = [needs.program("openssl", "openssl"), *request.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=pycron.folder, check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=pycron.folder / "cert")
    with Site(pycron, "--cert", "cert", "--key", "key", tls=trust) as site:
        assert site.url.startswith("https://") and site.get("/api/jobs")[0]["job"] == "a"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--listen 0.0.0.0:0", "give --cert and --key, or --behind-proxy"),
        ("--listen here", "is not an address"),
        ("--cert cert", "give both"),
        ("--cert jobs.toml --key jobs.toml", "not a pair"),
        ("--prefix /a/../b", "not a plain path"),
        ("--behind-proxy ops.example", "the one that browsers use"),
    ],
)
def test_unsafe_or_wrong_options_are_refused(pycron, options, words):
    pycron.write(IDLE)
    assert words in pycron("web", *options.split(), status=2).stderr


def test_a_busy_port_and_a_short_token_are_refused(site, pycron):
    pycron.write(IDLE)
    assert "already in use" in pycron("web", "--listen", site.port, status=2).stderr
    pycron.env["PYCRON_WEB_TOKEN"] = "short"
    assert "16 to 200" in pycron("web", status=2).stderr


def test_without_the_extra_it_says_how_to_get_it_and_the_rest_works(pycron):
    pycron.write(IDLE)
    pycron.patch("import sys\nsys.modules['starlette'] = sys.modules['uvicorn'] = None")
    assert "pip install '.[web]'" in pycron("web", status=1).stderr
    assert "web" in pycron("--help").stdout
