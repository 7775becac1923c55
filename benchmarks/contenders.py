"""Each scheduler, set up to run the same shell commands.

A job is `(fields, command)`, where the fields are second, minute, hour, day and month.
"""

import json
import os
import shutil
import subprocess
import sys
from functools import cache

from benchmarks.inputs import jobfile
from benchmarks.tools import PROGRAMS, PYCRON

_ENVIRONMENT = PROGRAMS.parents[1] / ".venv-peers"


@cache
def peer_program(name):
    if not (_ENVIRONMENT / "bin/cronstable").exists():
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
        install = [
            _ENVIRONMENT / "bin/pip",
            "install",
            "--quiet",
            "-r",
            PROGRAMS / "requirements.txt",
        ]
        subprocess.run(install, check=True)
    return _ENVIRONMENT / "bin" / name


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
    return [peer_program("python"), PROGRAMS / "with_apscheduler.py", "jobs.json"]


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
    return [sys.executable, PROGRAMS / "bare_loop.py", "jobs.json"]


PEERS = {"APScheduler": apscheduler, "cronstable": cronstable}
if shutil.which("supercronic"):
    PEERS["supercronic"] = supercronic
SCHEDULERS = {"pycron": pycron} | PEERS
if os.environ.get("BASELINE"):
    SCHEDULERS["baseline"] = baseline
