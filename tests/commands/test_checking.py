"""`check` and `init`."""

import json

import pytest

from tests.importers.support import write_tree


def test_check(pycron):
    pycron.write('[jobs.a]\nschedule = "*/7 * * * *"\ncommand = "true"')
    assert "jobs.toml:2: warning" in pycron("check").stdout
    pycron("check", "--strict", status=1)
    pycron.write('[jobs.a]\nschedule = "*/90 * * * *"\n"[/tmp]\\u001b[31m" = 1')
    text = pycron("check", status=2).stdout
    assert 'every = "90m"' in text and "jobs.a.[/tmp]: unknown key" in text and "\x1b" not in text
    assert [(each["severity"], each["line"]) for each in pycron.json("check", status=2)] == [
        ("error", n) for n in (1, 2, 3)
    ]


@pytest.mark.parametrize("address", ["ops@", "@example.org", "a@b@c", "a@[", "a..b@c", "a@b."])
def test_check_refuses_an_address_that_mail_cannot_be_written_to(pycron, address):
    pycron.write(f'[notifiers.n]\nmail = "{address}"')
    assert "is not a mail address" in pycron("check", status=2).stdout


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('every = "5s"\nretries = 2', "no retry can happen"),
        ('schedule = "*/5 * * * *"\nretries = 1\nretry_delay = "10m"', "no retry can happen"),
        ('schedule = "*/5 9-17 * * *"\nretries = 1\nretry_delay = "10m"', "no problems"),
        ('every = "5s"\nretries = 2\ncatch_up = "all"', "no problems"),
        ('every = "1h"\nenv_file = "vars"', "vars:2 has no value, and is ignored"),
        ('every = "1h"\n[notifiers.n]\napprise = "slak://s3cret"', "Apprise refuses this URL"),
        ('every = "1h"\n[notifiers.n]\ncommand = "x"\nformat = "slack"', "is only for webhook"),
    ],
)
def test_check_finds_what_would_fail_in_silence(pycron, keys, said):
    (pycron.folder / "vars").write_text("A=1\nhunter2\n")
    pycron.write(f'[jobs.a]\ncommand = "true"\n{keys}')
    shown = pycron("check", status=None).stdout
    assert said in shown and "hunter2" not in shown


def test_check_takes_many_files_and_portable_ignores_the_machine(pycron):
    pycron.write(
        '[jobs.a]\nevery = "1h"\ncommand = "nosuch x"\nuser = "nosuch"\n'
        '[settings]\ninclude = "/no/x.toml"'
    )
    pycron.file.chmod(0o666)
    write_tree(pycron.folder, {"bad.crontab": "61 * * * * x"})
    pycron("check", status=2)
    pycron("check", "--portable", "--strict")
    lines = pycron("check", "--portable", "bad.crontab", "jobs.toml", status=2).stdout.splitlines()
    assert lines[-2:] == ["✗ ~/bad.crontab: 1 error", "✓ ~/jobs.toml: 1 job, no problems"]


def test_init_points_editors_at_the_schema(pycron):
    pycron("init")
    assert pycron.read("jobs.toml").startswith("#:schema ./jobs.schema.json\n")
    assert "jobs" in json.loads(pycron.read("jobs.schema.json"))["properties"]
