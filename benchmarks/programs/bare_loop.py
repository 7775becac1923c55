"""The floor: shells that are spawned ahead and released by a loop that keeps no record.

Only the jobs' own work is left. With --chain, each is released when the one before it has exited.
"""

import json
import os
import sys
import time

with open(sys.argv[1]) as file:
    jobs = json.load(file)
period = int(jobs[0][0][0][2:] or 1)
lead = 0.07 + 0.002 * len(jobs)  # as short as pycron's, which leaves the caches as warm
environment = dict(os.environb)


def spawn(command, gate):
    argv, stdin = ["sh", "-c", f"read _; {command}"], [(os.POSIX_SPAWN_DUP2, gate, 0)]
    return os.posix_spawn("/bin/sh", argv, environment, file_actions=stdin, setsid=True)


def wait_until(instant):
    """It spins for the last moment, so that no timer can be more prompt."""
    time.sleep(max(instant - time.time() - 0.002, 0))
    while time.time() < instant:
        pass


def release(groups):
    """The commands of a group share a pipe, so one call releases them all."""
    held, slot = [], ((time.time() + lead) // period + 1) * period
    wait_until(slot - lead)
    for commands in groups:
        gate, latch = os.pipe()
        held.append((latch, [spawn(command, gate) for command in commands]))
        os.close(gate)
    wait_until(slot)
    for latch, pids in held:
        os.close(latch)
        for pid in pids:
            os.waitpid(pid, 0)


commands = [command for _, command in jobs]
while True:
    release([[each] for each in commands] if "--chain" in sys.argv else [commands])
