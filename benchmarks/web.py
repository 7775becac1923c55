"""`pycron web`: a small site and a large one, a large output, and many open pages."""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from threading import Event
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from benchmarks.frame import percentile, report, sized, take_turns, unzip
from benchmarks.inputs import write_history, write_jobs
from benchmarks.tools import PYCRON, cpu_seconds, running, until, workspace
from pycron_cli.model.records import Finish
from pycron_cli.store.folder import StateFolder
from pycron_cli.store.history import History

_LOUD = r"yes \"$(printf '\\033[32mok\\033[0m a line of a build log')\" | head -c "
_MORE_JOBS = f"""
[jobs.probe]
every = "100ms"
command = "true"
[jobs.loud]
on_start = true
command = "{_LOUD}{sized(10_000_000, 10_000)}"
[jobs.follower]
after_success = "j1"
command = "true"
"""
_PAGES = {  # each with what shows once it can be used
    "overview": ("?page={n}", ".jobs"),
    "timeline": ("timeline?page={n}", ".lanes"),
    "timeline of 30 days": ("timeline?span=30d&page={n}", ".lanes"),
    "why": ("timeline?job=j{n}", ".why"),
    "job": ("jobs/j{n}", ".history"),
    "workflows": ("workflows", ".workflows"),
    "workflow": ("workflows/j1", ".step"),
    "run": ("jobs/loud/runs/{run}", ".row"),
}
_ROUTES = (
    *("status", "jobs", "jobs/j1", "history", "history?job=j1", "history?failed=1", "stats"),
    *("stats?job=j1", "next", "why?job=j1", "graph", "jobs/loud/runs/{run}"),
    "jobs/loud/runs/{run}/output",
)
_WATCH_TASKS = """
window.longest = 0;
new PerformanceObserver((list) => {
  for (const task of list.getEntries()) longest = Math.max(longest, task.duration);
}).observe({ type: "longtask" });
"""
_UPDATE = 2  # seconds between a page's updates


def web():
    sizes = sized([(100, 30_000), (10_000, 3_016_000)], [(5, 100)])
    with ExitStack() as stack:
        sites = [stack.enter_context(_site(*size)) for size in sizes]
        browser = stack.enter_context(_browser())
        with browser.new_page() as page:
            for site in sites:
                page.goto(site.first_url)
            _compare("Page usable", _PAGES, sites, lambda site, name: site.open(page, name))
        _compare("API", _ROUTES, sites, _route_ms)
        _large_output(browser, sites[-1])
        _start_delay(browser, sites[-1])


class _Site:
    def __init__(self, title, folder, scheduler, first_url):
        self.title, self.scheduler, self.first_url = title, scheduler, first_url
        self.url, token = first_url.split("?token=")
        self.history = History(StateFolder(str(folder / "state")))
        self.run = until(lambda: self.history.recent(["loud"], 1)["loud"])[0].run
        self._headers = {"Authorization": f"Bearer {token}"}

    def connect(self):
        return closing(HTTPConnection(urlsplit(self.url).netloc))

    def get(self, connection, path):
        connection.request("GET", path, headers=self._headers)
        answer = connection.getresponse()
        body = answer.read()
        assert answer.status == 200, (path, body)

    def open(self, page, name, number=1):
        """Returns how many milliseconds it took to become usable."""
        path, selector = _PAGES[name]
        page.goto(self.url + path.format(n=number, run=self.run), wait_until="commit")
        shown = f"() => document.querySelector('{selector}') && performance.now()"
        return page.wait_for_function(shown).json_value()


@contextmanager
def _site(jobs, records):
    with workspace() as folder:
        write_jobs(folder, jobs, _MORE_JOBS)
        write_history(folder, records, jobs)
        with running([PYCRON, "run", "--quiet"], folder) as scheduler:
            until((folder / "state/pid").exists)
            command = [PYCRON, "web", "--listen", "0"]
            with running(command, folder, stdout=subprocess.PIPE, text=True) as server:
                title = f"{jobs:,} jobs, {records:,} records"
                yield _Site(title, folder, scheduler.pid, server.stdout.readline().strip())


@contextmanager
def _browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context()


def _compare(title, names, sites, measure):
    """A round lasts longer than the server keeps an answer, so no figure is that of its cache."""
    cases = {(name, site.title): (site, name) for name in names for site in sites}
    samples = take_turns(cases, lambda case: measure(*case), 5)
    for name in names:
        figures = {site.title: samples[name, site.title] for site in sites}
        report(f"{title}, {name}", figures, "ms", against=[sites[0].title])


def _route_ms(site, route):
    with site.connect() as connection:
        began = time.perf_counter()
        site.get(connection, f"/api/{route.format(run=site.run)}")
        return (time.perf_counter() - began) * 1000


def _large_output(browser, site):
    def measure(_):
        with browser.new_page() as page:
            page.add_init_script(_WATCH_TASKS)
            site.open(page, "run")
            ended = "/lines$/.test(document.querySelector('.progress').textContent)"
            loaded = page.wait_for_function(f"() => {ended} && performance.now()").json_value()
            page.get_by_label("Search output").fill("build")
            page.wait_for_selector(".row.current")
            return loaded, page.evaluate("longest")

    loaded, longest = unzip(take_turns({"": None}, measure, 3))
    report("10 MB of coloured output", {"loaded": loaded[""], "longest task": longest[""]}, "ms")


def _start_delay(browser, site):
    """Replaying the pages' requests leaves out the browser, which is often on another machine."""
    with _open_pages(browser, site) as requests:
        pass

    def measure(load):
        with load():
            log, used = site.history.follow("probe"), cpu_seconds(site.scheduler)
            began = time.monotonic()
            time.sleep(sized(8, 0))
            ends = until(lambda: [each for each in log.read() if isinstance(each, Finish)])
            busy = (cpu_seconds(site.scheduler) - used) / (time.monotonic() - began)
        delays = [each.delay * 1000 for each in ends]
        return percentile(delays, 0.5), percentile(delays, 0.95), busy * 100

    loads = {
        "no page open": lambda: _replayed(site, []),
        "20 pages, their requests replayed": lambda: _replayed(site, requests),
        "20 pages, in a browser here": lambda: _open_pages(browser, site),
    }
    p50, p95, busy = unzip(take_turns(loads, measure, 3))
    report("Start delay, p50", p50, "ms", against=["no page open"])
    report("Start delay, p95", p95, "ms", against=["no page open"])
    report("The scheduler's and keeper's CPU", busy, "% of a core", against=["no page open"])


@contextmanager
def _open_pages(browser, site):
    """Gives the addresses that each page asks for in an update."""
    names, requests = [name for name in _PAGES if name != "run"], []
    pages = [browser.new_page() for _ in range(sized(20, 1))]
    for index, page in enumerate(pages):
        site.open(page, names[index % len(names)], index // len(names) + 1)
        fetched = page.evaluate("performance.getEntriesByType('resource').map(each => each.name)")
        requests.append({"/" + url.removeprefix(site.url) for url in fetched if "/views/" in url})
    yield requests
    for page in pages:
        page.close()


@contextmanager
def _replayed(site, requests):
    stop = Event()

    def update(index, paths):
        stop.wait(_UPDATE * index / len(requests))
        with site.connect() as connection:
            while not stop.is_set():
                for path in paths:
                    site.get(connection, path)
                stop.wait(_UPDATE)

    with ThreadPoolExecutor(len(requests) or 1) as threads:
        pages = [threads.submit(update, *page) for page in enumerate(requests)]
        try:
            yield
        finally:
            stop.set()
    for page in pages:
        page.result()
