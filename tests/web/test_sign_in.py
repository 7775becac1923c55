"""What a browser is given for the token, and what becomes of it."""

import os
import socket
from http.cookiejar import CookieJar
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from playwright.sync_api import expect


class Neighbour(BaseHTTPRequestHandler):
    """A server on another port of loopback, which keeps the headers that it is sent."""

    def do_GET(self):
        self.server.heard = dict(self.headers)
        self.send_error(404)


def test_what_a_browser_sends_to_another_port_opens_no_data(page, site):
    page.goto(site.first_url)
    expect(page.locator(".jobs")).to_contain_text("noisy")
    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as neighbour:
        Thread(target=neighbour.serve_forever, args=[0.01]).start()
        page.goto(f"http://127.0.0.1:{neighbour.server_port}/")
        neighbour.shutdown()
    assert page.evaluate("localStorage.length") == 0
    run = site.pycron.records("finish", job="noisy")[0]["run"]
    reads = ["/api/jobs", "/views/overview", f"/api/jobs/noisy/runs/{run}/output"]
    origin = f"http://127.0.0.1:{site.port}"
    for headers in (neighbour.heard, {"Cookie": neighbour.heard["Cookie"]}):
        replay = headers | {"Host": f"127.0.0.1:{site.port}", "Origin": origin, "signed": False}
        assert [site.request(path, **replay).status for path in reads] == [401, 401, 401]
        assert site.request("/api/jobs/untouched/resume", "POST", **replay).status == 401
        assert site.request("/", **replay).body == site.request("/").body


def test_a_browser_stays_signed_in_over_its_restart(browser, page, site):
    page.goto(site.first_url)
    expect(page.locator(".jobs")).to_be_visible()
    kept = page.context.storage_state()
    assert [cookie["expires"] > 0 for cookie in kept["cookies"]] == [True]
    with browser.new_context(storage_state=kept) as restarted:
        page = restarted.new_page()
        page.goto(f"{site.url}jobs/noisy")
        expect(page.locator(".history")).to_be_visible()
        restarted.clear_cookies()  # the key is no use alone either
        page.get_by_role("link", name="Timeline").first.click()
        expect(page.locator(".banners")).to_contain_text("This browser is signed out.")


def test_a_link_from_another_site_signs_in(page, site):
    page.goto(site.url.replace("127.0.0.1", "localhost"))
    expect(page.get_by_label("Token")).to_be_visible()
    page.evaluate("url => { location.href = url }", site.first_url)
    expect(page.locator(".jobs")).to_be_visible()
    assert page.url == site.url


def test_a_program_needs_only_its_cookie_jar(site):
    client = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
    with client.open(site.first_url) as answer:
        assert answer.url == site.url
    with client.open(f"{site.url}api/jobs") as answer:
        assert b"noisy" in answer.read()


def test_a_fixed_token_stays_out_of_the_journal(pycron):
    pycron.write('[jobs.a]\ncommand = "true"')
    pycron.env["PYCRON_WEB_TOKEN"] = "a-token-for-a-service"
    journal, stdout = socket.socketpair()
    stream = os.fstat(stdout.fileno())
    pycron.env["JOURNAL_STREAM"] = f"{stream.st_dev}:{stream.st_ino}"
    with journal, stdout, journal.makefile() as lines:
        pycron.spawn("web", "--listen", "0", stdout=stdout)
        assert lines.readline().endswith("/?token=$PYCRON_WEB_TOKEN\n")
