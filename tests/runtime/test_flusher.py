"""The order in which the disk is asked to flush. The test rings the flusher's timers itself."""

import asyncio
import time
from unittest.mock import Mock

from pycron_cli.runtime.disk.flusher import Flusher
from pycron_cli.system.tasks import wait_until


class Disk:
    """A journal with one commit to flush, which notes each flush."""

    commits, flushed, scrub_after, room = 1, 0, 0, 100

    def __init__(self, next_turn_in):
        self.flushes, self.timers, self.next_turn = [], [], time.time() + next_turn_in
        self.flusher = Flusher(self, Mock(wal_bytes=0), lambda: None)
        self.flusher._loop = Mock(wraps=asyncio.get_running_loop(), call_later=self.call_later)
        self.flusher.after_turn(0, self.next_turn)

    def call_later(self, _delay, callback):
        self.timers.append(callback)
        return callback

    def flush_state(self):
        self.flushes.append(f"commit {self.commits}")
        self.flushed = self.commits

    def flush_log(self):
        self.flushes.append("log")

    def scrub(self):
        pass

    async def after_the_log(self):
        await wait_until(lambda: "log" in self.flushes, 30)
        return self.flushes


def test_with_a_job_nearly_due_the_log_waits_for_its_gate():
    async def flushes():
        disk = Disk(next_turn_in=0)
        disk.timers.pop()()
        assert disk.timers, "it was not put off"
        disk.commits = 2
        disk.flusher.after_turn(2, disk.next_turn)
        return await disk.after_the_log()

    assert asyncio.run(flushes()) == ["commit 2", "log"]


def test_it_is_put_off_only_once():
    async def flushes():
        disk = Disk(next_turn_in=0)
        disk.timers.pop()()
        disk.timers.pop()()
        return await disk.after_the_log()

    assert asyncio.run(flushes()) == ["commit 1", "log"]


def test_with_nothing_due_it_is_not_put_off():
    async def flushes():
        disk = Disk(next_turn_in=3600)
        disk.timers.pop()()
        return await disk.after_the_log()

    assert asyncio.run(flushes()) == ["commit 1", "log"]
