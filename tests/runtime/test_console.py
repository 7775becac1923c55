"""What a foreground scheduler prints, and readers that do not keep up."""

import subprocess

from tests.support.harness import json_lines, until


def test_json_shows_the_records_and_the_output(pycron):
    pycron.write("[jobs.a]\non_start = true\ncommand = \"printf 'é\\\\377\\\\nno newline'\"")
    events = json_lines(pycron("run", "--once", "--json").stdout)
    assert [each["line"] for each in events if each["event"] == "output"] == [
        "é\ufffd",
        "no newline",
    ]
    assert [each for each in events if each["event"] != "output"] == pycron.records()


FLOOD = """
    [jobs.flood]
    on_start = true
    command = "seq 1000000"
    [jobs.tick]
    every = "100ms"
    command = "true"
"""


def test_a_slow_reader_slows_only_the_job_that_prints_and_loses_nothing(pycron):
    scheduler = pycron.run(FLOOD, stdout=subprocess.PIPE)
    seen = []
    until(
        lambda: (
            seen.append(scheduler.stdout.read1(8192))
            or len(pycron.records("finish", job="tick")) > 30
        )
    )
    assert pycron.records("finish", job="flood") == []
    scheduler.terminate()
    text = b"".join([*seen, scheduler.stdout.read()]).decode()
    assert text.count(" │ ") == 1_000_000 and pycron.notices("output_dropped") == []


def test_a_stopped_reader_stalls_nothing_and_dropped_lines_are_counted(pycron):
    scheduler = pycron.run(FLOOD, stdout=subprocess.PIPE)
    assert pycron.wait_for("finish", job="flood")["output_bytes"] == 6_888_896
    scheduler.terminate()
    assert scheduler.wait(30) == 0
    shown = scheduler.stdout.read().decode(errors="replace").count(" │ ")
    assert 1_000_000 <= shown + pycron.notices("output_dropped")[0]["lines"] < 1_030_000


def test_a_reader_that_has_gone_stops_no_job(pycron):
    scheduler = pycron.run(FLOOD, stdout=subprocess.PIPE)
    scheduler.stdout.close()
    assert pycron.wait_for("finish", job="flood")["outcome"] == "success"
    assert pycron.wait_for_more("finish", 3)
