"""`trigger --local` and a job's conditions."""

import signal

from tests.support.harness import until


def test_a_guard_that_says_no_stops_the_run(pycron):
    pycron.write('[jobs.bill]\nonly_if = "test -e primary"\ncommand = "touch billed"')
    assert pycron.json("trigger", "bill", "--local", status=None)[-1]["reason"] == "condition"
    assert not (pycron.folder / "billed").exists()
    (pycron.folder / "primary").touch()
    pycron("trigger", "bill", "--local")
    assert (pycron.folder / "billed").exists()


def test_it_waits_for_its_wait_for(pycron):
    pycron.write("""
        [jobs.load]
        wait_for = "echo >> tries; test $(wc -l < tries) = 3"
        wait_every = "100ms"
        command = "wc -l < tries"
        """)
    assert pycron("trigger", "load", "--local").stdout.split() == ["3"]


def test_ctrl_c_ends_the_wait(pycron):
    pycron.write('[jobs.load]\nwait_for = "touch tried; false"\ncommand = "touch loaded"')
    process = pycron.spawn("trigger", "load", "--local")
    until((pycron.folder / "tried").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) != 0
    assert not (pycron.folder / "loaded").exists()
