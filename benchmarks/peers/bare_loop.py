"""The floor for starting jobs at their slot: sleep, spawn, and keep no record of anything."""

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
while True:
    time.sleep(period - (time.time() - phase) % period)
    for _, command in jobs:
        os.posix_spawn("/bin/sh", ["sh", "-c", command], environment)
