"""Each scheduler, set up to run the same shell commands.

A job is `(fields, command)`, where the fields are second, minute, hour, day and month.
"""

import json
import os
import shutil
import subprocess
import sys
from functools import cache

from benchmarks.tools import PEERS, PYCRON

_ENVIRONMENT = PEERS.parents[1] / ".venv-peers"


@cache
def peer_program(name):
    if not (_ENVIRONMENT / "bin/cronstable").exists():
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
        install = [_ENVIRONMENT / "bin/pip", "install", "--quiet", "-r", PEERS / "requirements.txt"]
        subprocess.run(install, check=True)
    return _ENVIRONMENT / "bin" / name


def jobfile(jobs):
    return "".join(
        f'[jobs.j{n}]\nschedule = "{" ".join(fields)} *"\ncommand = {json.dumps(command)}\n'
        for n, (fields, command) in enumerate(jobs)
    )


def pycron(folder, jobs):
    (folder / "jobs.toml").write_text(jobfile(jobs))
    return [PYCRON, "run"]


@cache
def baseline_program():
    """pycron as it was at the git revision in BASELINE."""
    revision = os.environ["BASELINE"]
    environment = _ENVIRONMENT.with_name(f".venv-{revision}")
    if not (environment / "bin/pycron").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        source = f"git+{_ENVIRONMENT.parent.as_uri()}@{revision}"
        subprocess.run([environment / "bin/pip", "install", "--quiet", source], check=True)
    return environment / "bin/pycron"


def baseline(folder, jobs):
    return [baseline_program(), *pycron(folder, jobs)[1:]]


def apscheduler(folder, jobs):
    (folder / "jobs.json").write_text(json.dumps(jobs))
    return [peer_program("python"), PEERS / "with_apscheduler.py", "jobs.json"]


def cronstable(folder, jobs):
    entries = (
        f'  - name: j{n}\n    schedule: "{" ".join(fields)} * *"\n'
        f"    command: {json.dumps(command)}\n    captureStdout: true\n"
        for n, (fields, command) in enumerate(jobs)
    )
    (folder / "jobs.yaml").write_text("jobs:\n" + "".join(entries))
    return [peer_program("cronstable"), "-c", "jobs.yaml"]


def supercronic(folder, jobs):
    lines = (f"{' '.join(fields)} * * {command}\n" for fields, command in jobs)
    (folder / "crontab").write_text("".join(lines))
    return ["supercronic", "crontab"]


def floor(folder, jobs):
    (folder / "jobs.json").write_text(json.dumps(jobs))
    return [sys.executable, PEERS / "bare_loop.py", "jobs.json"]


def gated_floor(folder, jobs):
    return [*floor(folder, jobs), "--gated"]


SCHEDULERS = [pycron, apscheduler, cronstable] + [supercronic] * bool(shutil.which("supercronic"))
SCHEDULERS += [baseline] * bool(os.environ.get("BASELINE"))
