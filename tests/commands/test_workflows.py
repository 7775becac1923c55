"""Workflows on the installed command: the example pipeline, values and conditions."""

import time

import pytest

from tests.support import needs
from tests.support.harness import kill, until
from tests.support.terminal import Terminal
from tests.support.times import at

CHAIN = (
    '[jobs.a]\ncommand = "eval \\"$DO\\""\n[jobs.b]\nafter_success = "a"\ncommand = "env > b.env"\n'
)


def variables_of_b(pycron):
    return dict(line.partition("=")[::2] for line in pycron.read("b.env").splitlines())


def test_the_example_pipeline_keeps_its_dates_through_every_mishap(pycron):
    shift, out = pycron.with_shiftable_clock(), pycron.folder / "out"
    pycron.write((needs.ROOT / "examples/pipeline/jobs.toml").read_text())
    out.mkdir()

    def start_on(day, clock="02:00:10"):
        shift(at(f"2030-03-{day:02}T{clock}Z") - time.time())
        return pycron.run()

    def reported():
        return [int(line[8:10]) for line in pycron.read("out/report").splitlines()]

    start_on(9, "12:00:00")
    pycron("stop")
    (out / "users-are-down").touch()
    start_on(10)
    pycron.wait_for("finish", job="clean-up")
    skips = {each["job"]: each["upstream"] for each in pycron.records("skip", reason="upstream")}
    assert skips == {"transform": "extract-users", "load": "transform", "report": "load"}
    assert "cannot reach the users' database" in pycron("why", "report").stdout
    assert [each["state"] for each in pycron.json("graph")][:3] == ["success", "failed", "not_run"]
    assert (
        "extract-users has not succeeded" in pycron("rerun", "transform", "today", status=1).stderr
    )
    pycron("stop")

    (out / "users-are-down").unlink()
    scheduler = start_on(11)
    until(lambda: reported() == [11])
    (out / "warehouse-is-busy").touch()
    pycron("rerun", "extract-users")
    until(lambda: [run["waiting_for"] for run in pycron.job_status("load")["runs"]] == ["wait_for"])
    assert "waiting for its wait_for" in pycron("why", "load", "yesterday", "02:00").stdout
    kill(scheduler)
    (out / "warehouse-is-busy").unlink()
    pycron.run()
    until(lambda: reported() == [11, 10])
    pycron("stop")

    start_on(14, "09:00:00")
    until(lambda: reported() == [11, 10, 12, 13, 14])
    week = ("extract-*", "--from", "2030-03-04", "--until", "2030-03-10")
    assert len(pycron.json("backfill", *week, "--dry-run")) == 2 * 6
    pycron("backfill", *week, "--wait")
    assert reported() == [11, 10, 12, 13, 14, 4, 5, 6, 7, 8, 9]
    for line in pycron.read("out/report").splitlines():
        assert line == "{0}: 2 rows: orders of {0} users of {0}".format(line[:10])
    assert pycron.read("out/complaints") == "The pipeline failed for 2030-03-10\n"
    assert len(pycron.records("finish", job="extract-orders")) == 11
    assert len(pycron.records("finish", job="report", trigger="backfill")) == 6


def test_values_and_env_reach_followers_and_are_never_logged(anywhere):
    anywhere.run(CHAIN)
    do = r"DO=printf 'ROWS=42\r\n\nNOTE=a b=s3cret' > $PYCRON_OUTPUT; ls -l $PYCRON_OUTPUT"
    shown = anywhere("trigger", "a", "--wait-all", "--env", do, "--env", "KEY=hunter2")
    found, (first, second) = variables_of_b(anywhere), anywhere.records("start")
    assert (found["PYCRON_OUTPUT_ROWS"], found["PYCRON_OUTPUT_NOTE"]) == ("42", "a b=s3cret")
    assert (found["KEY"], found["PYCRON_OUTPUT"]) == ("hunter2", "/dev/null")
    assert found["PYCRON_SCHEDULED"] == first["scheduled"] == second["scheduled"]
    assert shown.stdout.startswith("-rw-------") and "s3cret" not in anywhere.read(
        "state/runs.jsonl"
    )
    assert "give them again with --env" in anywhere("rerun", "b", "now", status=2).stderr
    anywhere("stop")
    files = [path for path in anywhere.state.rglob("*") if path.is_file()]
    assert not any(b"hunter2" in path.read_bytes() or "values" in path.name for path in files)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo A=1; echo s3cret", "line 2 of PYCRON_OUTPUT is not NAME=value"),
        ("printf A=; head -c 70000 /dev/zero | tr '\\0' x", "past the limit of 64 KB"),
        ("printf 'A=\\377'", "not UTF-8"),
        ("ln -sf /etc/passwd $PYCRON_OUTPUT", "cannot be read"),
    ],
)
def test_bad_values_fail_the_attempt_with_their_cause(pycron, script, cause):
    pycron.run(CHAIN)
    said = pycron("trigger", "a", "--wait-all", "--env", f"DO=({script}) >$PYCRON_OUTPUT", status=1)
    assert cause in said.stderr and "s3cret" not in said.stderr
    assert pycron.records("skip")[0]["upstream"] == "a"


def test_values_survive_a_scheduler_that_is_dead_as_the_job_ends(pycron):
    scheduler = pycron.run(CHAIN)
    do = "DO=touch began; until [ -e go ]; do sleep 0.05; done; echo A=1 >$PYCRON_OUTPUT; >ended"
    pycron("trigger", "a", "--env", do)
    until((pycron.folder / "began").exists)
    kill(scheduler)
    (pycron.folder / "go").touch()
    until((pycron.folder / "ended").exists)
    pycron("run", "--once")
    assert variables_of_b(pycron)["PYCRON_OUTPUT_A"] == "1"


def test_a_job_of_another_user_can_pass_values(pycron):
    needs.root()
    pycron.run(CHAIN.replace("[jobs.a]", '[jobs.a]\nuser = "nobody"\ncwd = "/"'))
    pycron("trigger", "a", "--wait-all", "--env", "DO=echo WHO=$(id -un) > $PYCRON_OUTPUT")
    assert variables_of_b(pycron)["PYCRON_OUTPUT_WHO"] == "nobody"


def test_a_job_is_told_its_date_and_its_last_success_even_when_spawned_ahead(pycron):
    command = "echo $PYCRON_DATE $PYCRON_SCHEDULED $PYCRON_LAST_SUCCESS >> seen"
    pycron.run(f'[jobs.a]\nevery = "200ms"\ntimezone = "Pacific/Kiritimati"\ncommand = "{command}"')
    pycron.wait_for("finish", 5)
    lines = [line.split() for line in pycron.read("seen").splitlines()[:5]]
    assert [line[2:] for line in lines] == [[]] + [line[1:2] for line in lines[:-1]]
    assert all(line[1].startswith(line[0]) and line[1].endswith("+14:00") for line in lines)


@pytest.mark.parametrize(
    ("keys", "status", "said"),
    [
        ('only_if = "[ $WHAT = $PYCRON_JOB ]"', 0, "succeeded"),
        ('only_if = "false"', 0, "skipped: its only_if said no"),
        ('only_if = "no-such-program"', 127, "its only_if exited with 127"),
        ('only_if = ["no-such-program"]', 1, "its only_if could not start"),
        ('only_if = "sleep 60"\ntimeout = "200ms"', 1, "its only_if did not end in time"),
        ('wait_for = "echo >> n; [ $(wc -l < n) = 3 ]"\nwait_every = "100ms"', 0, "succeeded"),
        ('wait_for = "false"\nwait_every = 0.1\nwait_timeout = 0.3', 1, "not met within 300ms"),
    ],
)
def test_conditions(pycron, keys, status, said):
    alerts = '[settings]\nnotify = "n"\n[notifiers.n]\ncommand = "cat >> alerts"\n'
    pycron.run(f'{alerts}[jobs.a]\ncommand = "touch ran"\nenv.WHAT = "a"\n{keys}')
    assert said in pycron("trigger", "a", "--wait", status=status).stderr
    pycron("stop")
    assert (pycron.folder / "ran").exists() == (said == "succeeded")
    assert bool(pycron.read("alerts")) == bool(status)


def test_why_shows_what_a_broken_condition_printed(pycron):
    pycron.run('[jobs.a]\ncommand = "true"\nonly_if = "echo no such table; exit 2"')
    pycron("trigger", "a", "--wait", status=2)
    assert "no such table" in pycron("why", "a").stdout


def test_a_backfill_refuses_a_huge_span_shows_a_bar_and_fails_if_a_run_does(pycron):
    pycron.run('[jobs.a]\nevery = "1h"\ncommand = "mkdir once"')
    assert (
        "limit is 10,000"
        in pycron("backfill", "a", "--from", "2020-01-01", "--until", "now", status=2).stderr
    )
    command = f"{pycron.program} backfill a --from 4h --until 1h --wait; echo status $?; sleep 60"
    with Terminal(pycron, command) as terminal:
        screen = terminal.wait_for("status 1")
    assert "━" in screen and "3/3" in screen and "a did not succeed in 2 slots" in screen


def test_graph_next_and_simulate_know_the_followers(pycron):
    pycron.write((needs.ROOT / "examples/pipeline/jobs.toml").read_text())
    assert [line[:24].rstrip() for line in pycron("graph", "load").stdout.splitlines()[1:4]] == [
        "●         extract-orders",
        "│ ●       extract-users",
        "├─┼─●     transform",
    ]
    assert "job0 --> job2" in pycron("graph", "--format", "mermaid").stdout
    assert '"report" -> "clean-up" [label="done"' in pycron("graph", "--format", "dot").stdout
    assert pycron.json("next", "report", "-n", 1)[0]["after"] == ["load"]
    runs = {e["job"]: e["runs"] for e in pycron.json("simulate", "--for", "3d") if "runs" in e}
    assert runs == dict.fromkeys(runs, 3) | {"complain": 0}
