"""Draws timeline.png from a real scheduler's `pycron web`. Run it with `make screenshot`.

The jobs are made up, and their past comes from the simulator, with a failure and an outage put in.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from pycron_cli.jobfile.load import load
from pycron_cli.model import notices
from pycron_cli.model.config import Source
from pycron_cli.model.records import Finish, Skip, encode_lines, instant_of, notice, stamp
from pycron_cli.reports.simulation import Simulation

PYCRON = [sys.executable, "-m", "pycron_cli"]
HOUR, ZONE = 3600, "Europe/Berlin"
JOBS = f"""
settings.name = "production"
defaults.timezone = "{ZONE}"
pools.db = 1
[jobs]
backup = {{ schedule = "0 */6 * * *", pool = "db", tags = ["db"], command = "true" }}
vacuum = {{ schedule = "30 */3 * * *", pool = "db", tags = ["db"], command = "true" }}
sync-files = {{ schedule = "0 * * * *", command = "true" }}
poll-orders = {{ every = "15m", command = "true" }}
extract = {{ schedule = "15 */4 * * *", tags = ["etl"], command = "true" }}
transform = {{ after_success = "extract", tags = ["etl"], command = "true" }}
report = {{ after_success = "transform", tags = ["etl"], command = "true" }}
transcode = {{ schedule = "0 */2 * * *", overlap = "allow", command = "true" }}
renew-certs = {{ schedule = "45 4,16 * * *", command = "true" }}
"""
MINUTES = {
    "backup": 80, "vacuum": 25, "sync-files": 70, "poll-orders": 2, "extract": 40,
    "transform": 50, "report": 15, "transcode": 160, "renew-certs": 3,
}  # fmt: skip


def past(config, now):
    """Yesterday until now, without a scheduler for an hour and a half."""
    durations = {name: minutes * 60.0 for name, minutes in MINUTES.items()}
    stop, back = now - 10 * HOUR, now - 8.5 * HOUR
    for begin, end in ((now - 30 * HOUR, stop), (back, now)):
        yield notice(begin, notices.Started(1, "", "web-1", len(MINUTES), "", ""))
        for job in config.jobs if begin == back else ():
            for slot in job.timetable.slots(stop, back) if job.timetable else ():
                yield Skip(1, stamp(back), job.name, "missed", job.slot_text(slot), 1, cause="down")
        for record in Simulation(config, durations, begin, "").run_until(end):
            # Each simulation numbers its runs from 1.
            ids = {key: getattr(record, key, None) for key in ("run", "blocked_by")}
            unique = {key: f"{int(begin):x}{run[-4:]}" for key, run in ids.items() if run}
            record = replace(record, **unique)
            is_recent = isinstance(record, Finish) and 0 < now - instant_of(record.ts) - HOUR < 1800
            if is_recent and record.job == "poll-orders":
                record = replace(record, outcome="failed", exit_code=3)
            yield record
        yield notice(end, notices.Stopped())


@contextmanager
def site(jobs=JOBS):
    """The address of a site whose scheduler has that past."""
    with tempfile.TemporaryDirectory() as home:
        Path(home, "jobs.toml").write_text(jobs)
        Path(home, "state").mkdir(0o700)
        records = past(load(Source(f"{home}/jobs.toml")), time.time())
        Path(home, "state/runs.jsonl").write_bytes(encode_lines(records))
        env = {"HOME": home, "PATH": os.defpath, "TZ": ZONE, "PYCRON_NODE": "web-1"}
        context = {"cwd": home, "env": env | {"PYCRON_STATE_DIR": f"{home}/state"}}
        subprocess.run([*PYCRON, "start"], check=True, **context)
        command = [*PYCRON, "web", "--listen", "0", "--allow-control"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **context) as web:
            try:
                yield web.stdout.readline().strip()
            finally:
                web.terminate()
                subprocess.run([*PYCRON, "stop", "--now"], check=True, **context)


if __name__ == "__main__":
    with site() as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        size = {"width": 1440, "height": 700}
        page = browser.new_page(viewport=size, timezone_id=ZONE, color_scheme="dark")
        page.goto(address.replace("/?", "/timeline?"))
        page.locator("[data-job=sync-files] .skipped:not(.forecast)").nth(-2).dispatch_event(
            "click"
        )
        page.wait_for_selector(".why")
        page.screenshot(path=Path(__file__).with_name("timeline.png"))
