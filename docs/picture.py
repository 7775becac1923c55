"""Draws top.svg from a real scheduler's `pycron top`. Run it with `make picture`."""

import os
import pty
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import suppress
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

PYCRON = [sys.executable, "-m", "pycron_cli"]
WIDTH, HEIGHT = 84, 26
JOBS = """
pools.db = 1
jobs.backup = { schedule = "30 3 * * *", on_start = true, pool = "db", command = "sleep 60" }
jobs.vacuum = { every = "10s", pool = "db", command = "true" }
jobs.poll = { every = "4s", command = "sleep 0.2" }
jobs.sync = { every = "10s", retries = 1, retry_delay = 1, command = "[ $PYCRON_ATTEMPT = 2 ]" }
jobs.invoice = { schedule = "0 6 1 * *", command = "true" }
"""


def screen_of_top(**options):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (HEIGHT, WIDTH))
    # With no terminal to read keys from, it prints one snapshot.
    subprocess.Popen([*PYCRON, "top"], stdin=subprocess.DEVNULL, stdout=theirs, **options)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while data := os.read(ours, 65536):
            shown += data
    return "\n".join(shown.decode().splitlines()[:HEIGHT])


with tempfile.TemporaryDirectory() as home:
    Path(home, "jobs.toml").write_text(JOBS)
    env = {"HOME": home, "PWD": home, "PATH": os.defpath, "TZ": "Europe/Berlin", "TERM": "xterm"}
    subprocess.run([*PYCRON, "start"], cwd=home, env=env, check=True)
    try:
        time.sleep(15 + (8 - time.time()) % 10)
        screen = screen_of_top(cwd=home, env=env)
    finally:
        subprocess.run([*PYCRON, "stop", "--now"], cwd=home, env=env, check=True)

console = Console(record=True, width=WIDTH)
console.print(Text.from_ansi(screen))
# Without rich's web fonts, which a README may not load.
start, end = (CONSOLE_SVG_FORMAT.index(text) for text in ("@font-face", ".{unique_id}-matrix"))
template = CONSOLE_SVG_FORMAT[:start] + CONSOLE_SVG_FORMAT[end:]
template = template.replace("<svg ", '<svg xml:space="preserve" ')
picture = console.export_svg(title="pycron top", theme=MONOKAI, code_format=template)
Path(__file__).with_name("top.svg").write_text(picture)
