"""`pycron web` in chromium: a large installation, a large output, and many open pages."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from benchmarks.frame import percentile, report, sized
from benchmarks.inputs import write_history, write_jobs
from benchmarks.tools import (
    PYCRON,
    cpu_seconds,
    running,
    until,
    workspace,
)

_LOUD = r"yes \"$(printf '\\033[32mok\\033[0m a line of a build log')\" | head -c 10000000"
_MORE_JOBS = f"""
[jobs.probe]
every = "100ms"
command = "true"
[jobs.loud]
on_start = true
command = "{_LOUD}"
[jobs.follower]
after_success = "j1"
command = "true"
"""
_WATCH_TASKS = """
window.longest = 0;
new PerformanceObserver((list) => {
  for (const task of list.getEntries()) longest = Math.max(longest, task.duration);
}).observe({ type: "longtask" });
"""


def web():
    jobs, records, seconds = sized((10_000, 3_016_000, 10), (5, 27_000, 0.5))
    with workspace() as folder:
        write_jobs(folder, jobs)
        with open(folder / "jobs.toml", "a") as file:
            file.write(_MORE_JOBS)
        write_history(folder, records, jobs)
        with (
            running([PYCRON, "run", "--quiet"], folder) as scheduler,
            _browser(folder) as (browser, url),
        ):
            run = until(lambda: _finishes(folder, "loud"))[0]["run"]
            pages = {
                "overview": ("", ".jobs"),
                "timeline": ("timeline", ".lanes"),
                "timeline of 30 days": ("timeline?span=30d", ".lanes"),
                "why": ("timeline?job=j1", ".why"),
                "job": ("jobs/j1", ".history"),
                "workflow": ("workflows/j1", ".step"),
                "run": (f"jobs/loud/runs/{run}", ".row"),
            }
            _page_times(browser, url, pages, f"{jobs:,} jobs and {records:,} records")
            _large_output(browser, url + pages.pop("run")[0])
            _start_delay(browser, url, list(pages.values()), folder, scheduler.pid, seconds)


@contextmanager
def _browser(folder):
    """Signed in to a site on that folder, whose address comes with it."""
    until((folder / "state/pid").exists)
    command = [PYCRON, "web", "--listen", "0"]
    with running(command, folder, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().strip()
        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            context = chromium.new_context()
            context.request.get(address)
            yield context, address.partition("?")[0]


def _finishes(folder, job):
    logs = sorted(folder.glob("state/runs*.jsonl"))[-2:]
    lines = (line for log in logs for line in log.read_text().splitlines() if f'"{job}"' in line)
    return [record for record in map(json.loads, lines) if record["event"] == "finish"]


def _page_times(browser, url, pages, title):
    page, times = browser.new_page(), {name: [] for name in pages}
    for _ in range(sized(3, 1)):  # a round outlasts the answers that the server keeps
        for name, (path, selector) in pages.items():
            page.goto(url + path, wait_until="commit")
            shown = f"() => document.querySelector('{selector}') && performance.now()"
            times[name].append(page.wait_for_function(shown).json_value())
    page.close()
    report(f"Pages, {title}", times, "ms")


def _large_output(browser, address):
    page = browser.new_page()
    page.add_init_script(_WATCH_TASKS)
    page.goto(address)
    ended = (
        "() => /lines$/.test(document.querySelector('.progress')?.textContent) && performance.now()"
    )
    loaded = page.wait_for_function(ended).json_value()
    page.get_by_label("Search output").fill("build")
    page.wait_for_selector(".row.current")
    report(
        "10 MB of coloured output",
        {"loaded": [loaded], "longest task": [page.evaluate("longest")]},
        "ms",
    )
    page.close()


def _start_delay(browser, url, pages, folder, pid, seconds):
    def measure(title):
        before = len(_finishes(folder, "probe"))
        used = cpu_seconds(pid)
        time.sleep(seconds)
        until(lambda: _finishes(folder, "probe")[before:])
        busy = (cpu_seconds(pid) - used) / seconds
        delays = [each["delay"] * 1000 for each in _finishes(folder, "probe")[before:]]
        shares = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
        report(
            f"{title}, the scheduler using {busy:.1%} of a core",
            {name: [percentile(delays, share)] for name, share in shares.items()},
            "ms",
        )

    measure("Start delay with no page open")
    for index in range(sized(20, 1)):
        path, selector = pages[index % len(pages)]
        page = browser.new_page()
        page.goto(url + path)
        page.wait_for_selector(selector)
    measure("Start delay with 20 pages open")
