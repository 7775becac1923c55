"""A job's memory and share of the disk."""

import sys

from tests.support import needs
from tests.support.harness import until


def test_processes_that_pass_max_memory_together_are_ended(anywhere):
    hold = f"{sys.executable} -S -c 'import time; x = b\\\"x\\\" * 60_000_000; time.sleep(%s)'"
    anywhere.run(f"""
        [jobs.one]
        command = "{hold % 1.5}"
        max_memory = "100MB"
        [jobs.two]
        command = "trap '' TERM; {hold % 60} & {hold % 60}"
        max_memory = "100MB"
        [jobs.unmeasured]
        command = "true"
    """)
    said = anywhere("trigger", "one", "two", "unmeasured", "--wait", status=1).stderr
    assert "it used more than its max_memory of 100 MB" in said
    finishes = {each["job"]: each for each in anywhere.records("finish")}
    assert (finishes["one"]["outcome"], finishes["two"]["outcome"]) == ("success", "failed")
    assert 60e6 < finishes["one"]["peak_memory"] < 100e6 < finishes["two"]["peak_memory"]
    assert finishes["unmeasured"]["peak_memory"] is None


def test_io_priority(pycron):
    needs.program("ionice", "util-linux")
    pycron.run('[jobs.a]\non_start = true\ncommand = "ionice > class"\nio_priority = "idle"')
    assert until(lambda: pycron.read("class")) == "idle\n"
