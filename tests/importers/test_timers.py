import json
import random
import subprocess
import sys
from itertools import islice

import pytest

from pycron_cli.importers.systemd.syntax import environment_file
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.system.env_files import parse_env_file
from tests.importers.support import imported_paths, write_tree
from tests.support.jobfiles import config_of
from tests.support.needs import CASES, outside_cases

SHOW = f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv[1:]))"


@pytest.fixture
def convert(tmp_path):
    def run(service="", timer="OnCalendar=daily", name="a", **files):
        start = "" if "ExecStart=" in service else "ExecStart=/bin/true\n"
        units = {
            f"{name}.timer": f"[Timer]\n{timer}",
            f"{name}.service": f"[Service]\n{start}{service}",
        }
        write_tree(tmp_path, units | files)
        run.text = imported_paths(tmp_path / f"{name}.timer")
        return config_of(run.text).jobs

    return run


def execute(job):
    argv = ["/bin/sh", "-c", job.command] if isinstance(job.command, str) else job.command
    env = {}
    for path in job.env_file:
        with open(path, "rb") as file:
            env |= parse_env_file(file.read()).variables
    return subprocess.run(argv, env=env | dict(job.env), capture_output=True, text=True)


@pytest.mark.parametrize(
    ("lines", "calls"),
    [
        (
            r'''ExecStart=SHOW "a b" 'c"d' e\tf \x41 * >x \; 100%% ""''',
            [["a b", 'c"d', "e\tf", "A", "*", ">x", ";", "100%", ""]],
        ),
        ("ExecStart=SHOW a \\\n# no\n b ; SHOW c", [["a", "b"], ["c"]]),
        (
            "Environment=ONE=one \"TWO='two two' too\" THREE= GLOB=/*\n"
            "ExecStart=SHOW ${ONE} x${TWO}y ${THREE}\nExecStart=SHOW $ONE $TWO $THREE $GLOB",
            [["one", "x'two two' tooy", ""], ["one", "two two", "too", "/*"]],
        ),
        (
            "ExecStart=SHOW $$A a$B `id` $(id)\nExecStart=:SHOW $A $$",
            [["$A", "a$B", "`id`", "$(id)"], ["$A", "$$"]],
        ),
        ("ExecStartPost=SHOW 3\nExecStartPre=-/bin/false\nExecStart=@SHOW name 2", [["2"], ["3"]]),
        ("ExecStart=/bin/false\nExecStartPost=SHOW no\nExecStopPost=SHOW last", [["last"]]),
    ],
)
def test_programs_get_the_arguments_that_systemd_gave(convert, tmp_path, lines, calls):
    (job,) = convert(lines.replace("SHOW", str(tmp_path / "show")), show=SHOW)
    result = execute(job)
    assert list(map(json.loads, result.stdout.splitlines())) == calls
    assert result.returncode == ("ExecStopPost" in lines)


def test_environment_files_have_systemds_syntax():
    text = '; A=0\n  # B=0\nA=a b # c \nB=\'x\\y\'\nC="p\\"\n$q"\n'
    text += "D=one\\\ntwo\\ \\x\nexport E=1\nF\n G = g"
    assert environment_file(text) == {
        "A": "a b # c",
        "B": "x\\y",
        "C": 'p"\n$q',
        "D": "onetwo x",
        "G": "g",
    }


@pytest.mark.parametrize(
    ("text", "value", "is_copied"),
    [("A=file", "file", False), ("A=a #b", "a #b", True), ("; about it\nA=file", "file", True)],
)
def test_an_environment_file_beats_environment(convert, tmp_path, text, value, is_copied):
    files = f"EnvironmentFile={tmp_path}/*.env\nEnvironmentFile=-/no/such/file"
    (job,) = convert(f"{files}\nEnvironment=A=unit\nExecStart=printenv A", **{"x.env": text})
    assert execute(job).stdout == f"{value}\n"
    assert ("A" in dict(job.env)) == is_copied


@pytest.mark.parametrize(
    ("timer", "service", "expected"),
    [
        (
            "OnCalendar=daily\nPersistent=yes\nRandomizedDelaySec=1h 30min",
            "",
            {"catch_up": "last", "jitter": 5400},
        ),
        (
            "OnBootSec=5\nOnUnitActiveSec=4h\nPersistent=true",
            "",
            {"when": "every 4h, on start", "catch_up": "none"},
        ),
        ("OnBootSec=5\nOnUnitInactiveSec=60 min", "", {"when": "1h after each run"}),
        ("OnBootSec=5", "RuntimeMaxSec=90\nTimeoutStartSec=1", {"when": "@reboot", "timeout": 90}),
        (
            "OnStartupSec=0",
            "Type=oneshot\nTimeoutSec=2min",
            {"on_start": True, "timeout": 120, "kill_after": 120},
        ),
        (
            "OnCalendar=daily",
            "Restart=on-failure\nRestartSec=30",
            {"retries": 4, "retry_delay": 30},
        ),
        (
            "OnCalendar=daily",
            "User=nobody\nWorkingDirectory=-/srv\nNice=5",
            {"user": "nobody", "cwd": "/srv", "nice": 5},
        ),
        (
            "OnCalendar=daily",
            "MemoryMax=1G\nIOSchedulingClass=idle",
            {"max_memory": 2**30, "io_priority": "idle"},
        ),
        (
            "OnCalendar=daily",
            "SuccessExitStatus=2 1\nPrivateTmp=no",
            {"success_codes": (0, 1, 2), "enabled": True},
        ),
        (
            "OnCalendar=daily\n[Unit]\nConditionPathExists=!/a b",
            "",
            {"only_if": "test ! -e '/a b'"},
        ),
    ],
)
def test_settings_become_keys(convert, timer, service, expected):
    (job,) = convert(service, timer)
    assert {key: getattr(job, key) for key in expected} == expected


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ("ProtectSystem=strict", "ProtectSystem="),
        ("DynamicUser=yes", "DynamicUser="),
        ("SomeFutureSandbox=on", "SomeFutureSandbox="),
        ("User=nobody\nGroup=adm", "Group=adm"),
        ("User=nobody\nExecStart=+/bin/true", "as root"),
        ("[Unit]\nRequisite=db.service", "Requisite="),
    ],
)
def test_a_job_that_would_be_less_confined_is_disabled(convert, lines, named):
    (job,) = convert(lines)
    assert not job.enabled and named in convert.text.partition("# Disabled:")[2]


def test_drop_ins_instances_and_handlers(tmp_path):
    write_tree(
        tmp_path,
        {
            "db-dump@.timer": "[Timer]\nOnCalendar=daily\nOnBootSec=1",
            "db-dump@.timer.d/10.conf": "[Timer]\nOnCalendar=\nOnCalendar=Fri 13:00",
            "db-dump@.service": "[Unit]\nOnFailure=tell@%n\nOnSuccess=up.service\n"
            "[Service]\nExecStart=/old",
            "db-dump@.service.d/20.conf": "[Service]\nExecStart=\nExecStart=/new %i %I %p",
            "db-.service.d/10.conf": "[Service]\nNice=3",
            "up.service": "[Service]\nExecStart=/up",
        },
    )
    config = config_of(imported_paths(tmp_path / "db-dump@a-b.timer"))
    dump, upload = config.jobs
    assert (dump.when, dump.command, dump.nice) == (
        "Fri 13:00",
        ("/new", "a-b", "a/b", "db-dump"),
        3,
    )
    assert config.notifiers[dump.notify[0]].target[-1] == "tell@db-dump@a-b.service"
    assert upload.upstreams == (dump.name,)


def test_calendars_in_two_zones_give_two_jobs(convert):
    jobs = convert(timer="OnCalendar=09:00 UTC\nOnCalendar=09:00 Asia/Tokyo")
    assert [job.zone.name for job in jobs] == ["UTC", "Asia/Tokyo"]


@pytest.mark.parametrize(
    ("timer", "service", "words"),
    [
        ("OnCalendar=often", "", "a.timer:2: OnCalendar"),
        ("Unit=b.service\nOnCalendar=daily", "", "there is no unit"),
        ("", "", "has no OnCalendar="),
        ("OnBootSec=soon", "", "a.timer:2: OnBootSec"),
        ("OnCalendar=daily", "ExecStart=/x 'a", "a.service:2: ExecStart: a quote"),
        ("OnCalendar=daily", "ExecStart=/bin/date +%F", "%F"),
        ("OnCalendar=daily", "#" * 1_000_001, "limit"),
        ("OnCalendar=daily", "A=1\n" * 1001, "limit"),
    ],
    ids=range(8),
)
def test_errors_name_their_place_and_cause(convert, timer, service, words):
    with pytest.raises(JobfileError) as raised:
        convert(service, timer)
    assert words in raised.value.diagnostics[0].summary


def test_any_unit_gives_a_sound_jobfile_or_an_error(convert):
    rng, sound = random.Random(5), 0
    unit = (
        "ExecStart=-/bin/x 'a b' ${A} %i\nEnvironment=\"A=b c\"\n"
        "User=0\nTimeoutSec=5min\nUMask=027\n"
        "MemoryMax=1G\nRestart=on-failure\n[Unit]\nDescription=d\nOnFailure=x.service\nAssertUser=1\n"
    )
    pieces = [*"\\\"'%$=[]\n;@-+ 0\x1bé{}", "\\x00", "\\xff", "\\ud800", "'''", "9" * 30]
    for _ in range(600):
        text = list(unit)
        for _ in range(rng.randint(1, 3)):
            text.insert(rng.randrange(len(text)), rng.choice(pieces))
        convert.text = None
        try:
            sound += len(convert("".join(text)))
        except JobfileError:
            assert convert.text is None, "".join(text)
    assert sound > 150


@outside_cases
def test_outside_timers():
    timers = sorted(CASES.glob("timers/*/*.timer"))
    assert timers
    for path in timers:
        if path.name.endswith("@.timer"):
            with pytest.raises(JobfileError, match="is a template"):
                imported_paths(path)
            path = path.with_name(path.name.replace("@", "@x"))
        (job,) = config_of(imported_paths(path)).jobs
        assert not job.timetable or len(list(islice(job.timetable.slots(1.8e9), 5))) == 5
        assert job.enabled == ("Protect" not in next(path.parent.glob("*.service")).read_text())
