"""The installed command, in a folder of its own, with real processes and signals."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from textwrap import dedent

from pycron_cli.store.folder import StateFolder
from pycron_cli.store.output import OutputFiles, read_end

PYCRON = str(Path(sys.executable).with_name("pycron"))


def until(condition, timeout=30.0):
    """The first truthy value of `condition`, polled against a deadline."""
    deadline = time.monotonic() + timeout
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        assert asked < deadline, f"not within {timeout}s"
        # A condition that runs a command would otherwise take a whole core from other tests.
        time.sleep(min(0.02 + 3 * (time.monotonic() - asked), 0.5))


def kill(process):
    process.kill()
    process.wait()


def alive(pid):
    listing = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return listing.stdout.strip()[:1] not in ("", "Z")


def parent_of(pid):
    return int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(pid)]))


def worst_delay(finishes):
    return max(each["delay"] for each in finishes)


def free_port():
    """Left in TIME_WAIT, so that the system does not give it to another test meanwhile."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        with socket.create_connection(probe.getsockname()):
            probe.accept()[0].close()
        return probe.getsockname()[1]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Records:
    """Ways to read the `records` of one scheduler, or of several."""

    def notices(self, what):
        return self.records("scheduler", what=what)

    def wait_for(self, event, count=1, timeout=40.0, **fields):
        """The `count`th such record."""
        return until(lambda: self.records(event, **fields)[count - 1 :], timeout)[0]

    def wait_for_more(self, event, count, timeout=40.0, **fields):
        return self.wait_for(event, len(self.records(event, **fields)) + count, timeout, **fields)


class Pycron(Records):
    def __init__(self, folder, program=PYCRON, **env):
        self.program = program
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.file = folder / "jobs.toml"
        self.state = folder / "state"
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYCRON_", "XDG_"))}
        self.env = kept | {"HOME": str(folder), "TZ": "UTC", "no_proxy": "*"} | env
        self._processes = []
        self._daemons = set()

    def write(self, text):
        draft = self.folder / "draft"
        draft.write_text(dedent(text))
        draft.chmod(0o644)
        draft.replace(self.file)

    def __call__(self, *arguments, status=0, prefix=(), **options):
        result = subprocess.run(
            [*prefix, self.program, *map(str, arguments)],
            **{"capture_output": True, "text": True, "timeout": 60} | self._context() | options,
        )
        if arguments[:1] in (("start",), ("restart",)) and result.returncode == 0:
            self._daemons.add(self.pid)
        assert "Traceback" not in str(result.stderr), result.stderr
        assert status in (None, result.returncode), (
            result.returncode,
            result.stdout,
            result.stderr,
        )
        return result

    def json(self, *arguments, status=0):
        return json_lines(self(*arguments, "--json", status=status).stdout)

    def spawn(self, *arguments, prefix=(), **options):
        with open(self.folder / "stdout", "ab") as out, open(self.folder / "stderr", "ab") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            process = subprocess.Popen(
                [*prefix, self.program, *arguments], **streams | self._context() | options
            )
        self._processes.append(process)
        return process

    def run(self, text=None, *arguments, **options):
        """A foreground scheduler, once it has started."""
        if text:
            self.write(text)
        starts = len(self.notices("started"))
        process = self.spawn("run", *arguments, **options)
        until(lambda: len(self.notices("started")) > starts or process.poll() is not None)
        assert process.poll() in (None, 0), self.read("stderr")
        return process

    @property
    def pid(self):
        return int((self.state / "pid").read_text() or 0)

    def read(self, name):
        path = self.folder / name
        return path.read_text(errors="replace") if path.exists() else ""

    def pid_in(self, name):
        return int(until(lambda: self.read(name).endswith("\n") and self.read(name)))

    def records(self, event=None, **fields):
        found = []
        for path in [*sorted(self.state.glob("runs-*.jsonl")), self.state / "runs.jsonl"]:
            with suppress(FileNotFoundError):
                for line in path.read_bytes().splitlines():
                    with suppress(ValueError):
                        found.append(json.loads(line))
        wanted = fields | ({"event": event} if event else {})
        return [r for r in found if all(r.get(key) == value for key, value in wanted.items())]

    def output_of(self, finish):
        folder = StateFolder(str(self.state))
        files = OutputFiles(folder, finish["job"], finish["run"], finish["attempt"])
        return read_end(files, None).decode()

    def patch(self, code):
        """Have each of our Python processes run this first."""
        with open(self.folder / "sitecustomize.py", "a") as file:
            file.write(dedent(code) + "\n")
        self.env["PYTHONPATH"] = str(self.folder)

    def with_shiftable_clock(self):
        """Returns a function that sets how far ahead the wall clock of our processes is."""
        offset = self.folder / "offset"
        self.patch(
            "import os, time\nreal = time.time\n"
            f"time.time = lambda: real() + float(os.readlink({str(offset)!r}))"
        )
        self.env |= {"PYCRON_PORTABLE": "1"}

        def shift(seconds):
            offset.with_suffix(".new").symlink_to(str(seconds))
            offset.with_suffix(".new").replace(offset)

        shift(0)
        return shift

    def reboot(self):
        """To the state, the next start is then in another boot."""
        with closing(sqlite3.connect(self.state / "state.db")) as database, database:
            swap = 'CAST(replace(CAST(value AS TEXT), \'"boot":"\', \'"boot":"old\') AS BLOB)'
            database.execute(f"UPDATE facts SET value = {swap} WHERE kind = 'job'")

    def run_once_after_a_boot(self, *arguments):
        self("run", "--once", *arguments)
        if self.notices("boot_awaited"):
            self.reboot()
            self("run", "--once", *arguments)

    def job_status(self, name):
        return self.json("status", name, status=None)[1]

    def close(self):
        """End the schedulers that were started here, which end their own jobs."""
        live = [process for process in self._processes if process.poll() is None]
        self._daemons |= (
            {each["pid"] for each in self.notices("started")} if self._daemons else set()
        )
        daemons = [pid for pid in self._daemons if alive(pid)]
        for _ in range(100):
            pids = [p.pid for p in live if p.poll() is None] + [d for d in daemons if alive(d)]
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)
                    os.kill(pid, signal.SIGTERM)
            if not pids:
                break
            time.sleep(0.07)
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        for name in ("stderr", self.state / "daemon.log"):
            assert "Traceback" not in self.read(name), self.read(name)

    def _context(self):
        return {"cwd": self.folder, "env": self.env | {"PYCRON_STATE_DIR": str(self.state)}}


def fake_program(pycron, name, script):
    (pycron.folder / "bin").mkdir(exist_ok=True)
    path = pycron.folder / "bin" / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    pycron.env["PATH"] = f"{path.parent}:{pycron.env['PATH']}"
