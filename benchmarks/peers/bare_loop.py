"""The floor for starting jobs at their slot: sleep, spawn, and keep no record of anything.

With --gated it spawns a second ahead, each in its own session as pycron would, so that
only the jobs' own work is left.
"""

import json
import os
import signal
import sys
import time

with open(sys.argv[1]) as file:
    jobs = json.load(file)
seconds = jobs[0][0][0]
period, phase = (int(seconds[2:] or 1), 0) if seconds.startswith("*") else (60, int(seconds))
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
environment = dict(os.environb)


def sleep_until(offset):
    time.sleep(period - (time.time() - phase - offset) % period)


while "--gated" in sys.argv:
    sleep_until(-1)
    gate, latch = os.pipe()
    for _, command in jobs:
        argv, stdin = ["sh", "-c", f"read _; {command}"], [(os.POSIX_SPAWN_DUP2, gate, 0)]
        os.posix_spawn("/bin/sh", argv, environment, file_actions=stdin, setsid=True)
    os.close(gate)
    sleep_until(0)
    os.close(latch)
while True:
    sleep_until(0)
    for _, command in jobs:
        os.posix_spawn("/bin/sh", ["sh", "-c", command], environment)
