import random
import re
from pathlib import Path

import pytest

from pycron_cli.jobfile import files, keys
from pycron_cli.jobfile.advice import advise
from pycron_cli.jobfile.edits import STARTER
from pycron_cli.jobfile.load import load, read
from pycron_cli.model.diagnostics import JobfileError
from tests.support.jobfiles import config_of, reading
from tests.support.needs import ROOT
from tests.support.times import at

CLEAN = """\
[settings]
max_disk = "2GB"

[pools]
db = 1

[defaults]
timezone = "Europe/Berlin"
env = { A = "1", B = "2" }

[jobs.backup]
schedule = "30 2 * * mon"
command = '''
restic backup
echo done'''
timeout = "1h30m"
overlap = "queue"
pool = "db"
env.B = "3"
"""


def job(keys):
    return config_of(f'[jobs.a]\ncommand = "x"\n{keys}').jobs[0]


def saved(tmp_path, data, name="jobs.toml"):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    path.chmod(0o644)
    return files.source_for(str(path))


def test_defaults_apply_and_env_merges():
    (backup,) = config_of(CLEAN).jobs
    assert (backup.zone.name, backup.timeout, backup.cwd) == ("Europe/Berlin", 5400, "/jobs")
    assert dict(backup.env) == {"A": "1", "B": "3"}


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("Europe/Berlin", " europe/BERLIN ").replace(
            '"queue"', '"Queue "'
        ),
        lambda text: text.replace("[jobs.", "[ Jobs . ").replace("timeout", "\tTimeOut"),
        lambda text: (
            text.replace("1h30m", " 1 H 30 min").replace("2GB", "2 gb").replace('"db"', '"DB "')
        ),
        lambda text: text.replace("30 2 * * mon", " 30\t2  * * mon "),
    ],
)
def test_a_file_as_people_save_it_means_the_same(tmp_path, respell):
    clean = load(saved(tmp_path, CLEAN))
    other = load(saved(tmp_path, respell(CLEAN)))
    assert (other.jobs, other.settings, other.pools) == (clean.jobs, clean.settings, clean.pools)


@pytest.mark.parametrize(
    ("keys", "field", "value"),
    [
        ('timeout = "500ms"', "timeout", 0.5),
        ("timeout = 90", "timeout", 90),
        ('timeout = "2d"', "timeout", 172800),
        ('timeout = "none"', "timeout", None),
        ('max_output = "1.5MiB"', "max_output", 1572864),
        ("success_codes = 3", "success_codes", (3,)),
        ('env_file = "./a.env"', "env_file", ("/jobs/a.env",)),
        ('cwd = "~/x"', "cwd", str(Path.home() / "x")),
        ("env = { N = 5, T = true }", "env", (("N", "5"), ("T", "true"))),
        ('schedule = ["@REBOOT", "@daily"]', "when", "@daily, @reboot"),
    ],
)
def test_values(keys, field, value):
    assert getattr(job(keys), field) == value


def test_at_and_date_limits_are_in_the_jobs_zone():
    berlin = 'timezone = "Europe/Berlin"\n'
    moments = job(berlin + 'at = [2027-03-28T02:30:00, "2027-10-31 02:30", 2027-01-01T00:00:00Z]')
    expected = ["2027-01-01T00:00Z", "2027-03-28T03:00+02:00", "2027-10-31T02:30+02:00"]
    assert list(moments.timetable.slots(0)) == list(map(at, expected))
    limits = "not_before = 2027-05-01\nnot_after = 2027-05-03\nexcept_dates = 2027-05-02"
    limited = job(f'{berlin}schedule = "0 0,23 * * *"\n{limits}')
    slots = [limited.zone.iso(slot)[8:13] for slot in limited.timetable.slots(0)]
    assert slots == ["01T00", "01T23", "03T00", "03T23"]


def test_names_may_be_in_any_script():
    config = config_of('[jobs."बैकअप"]\ncommand = "x"\n[jobs."备份-1"]\ncommand = "x"')
    assert [each.name for each in config.jobs] == ["बैकअप", "备份-1"]


def test_every_mistake_is_reported_at_once_with_its_line_and_a_fix():
    found = reading('''
        [defaults]
        command = "x"
        [jobs.a]
        shedule = "* * * * *"
        description = """
        timeout = "decoy"
        """
        command = "x"
        timeout = "5 fortnights"
        retries = 3 times
        pool = "bd"
        [jobs."b c"]
        every = "10ms"
        at = 2027-01-01
        command = []
        enabled = True
        [jobs]
        d = { command = "x", after_success = "e", overlap = "queued" }
        e.command = "x"
        e.after_success = ["d"]
        [pools]
        db = 0
        [notifier.x]
    ''').diagnostics
    expected = [
        (2, "cannot be a default"), (4, 'did you mean "schedule"'), (9, "not a duration"),
        (10, "not valid TOML"), (12, "not a valid name"), (13, "100ms or more"),
        (14, "one trigger"), (15, "empty list"), (16, "in lower case"),
        (18, 'did you mean "queue"'),
        (18, "wait for each other"), (22, "out of range"), (23, 'did you mean "notifiers"'),
    ]  # fmt: skip
    assert [each.line for each in found] == [line for line, _ in expected]
    for each, (_, words) in zip(found, expected, strict=True):
        assert words in f"{each.cause} {each.fix}" and each.fix


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[jobs.a]\nevery = "1m"', "has no command"),
        ("[jobs.a]\ncommand = \u201cx\u201d", "curly quotes"),
        ('[jobs.a]\ncommand = "grep \\d"', "single quotes"),
        ('[jobs.a]\ncommand = "x"\n[jobs.a]', "already defined"),
        ('[jobs.db.backup]\ncommand = "x"', "cannot hold a dot"),
        ('[[jobs]]\ncommand = "x"', "expected a table"),
        ('```toml\n[jobs.a]\ncommand = "x"\n```', "Markdown"),
        ("*/5 * * * * backup", "looks like a crontab"),
        ('[jobs.a]\ncommand = "x"\npool = "db"', "[pools] db = 1"),
        ('[jobs.a]\ncommand = "x"\ntimeout = -1', "out of range"),
        ('[jobs.a]\ncommand = "x"\ntimeout = "1 30m"', "not a duration"),
        ('[jobs.a]\ncommand = "x"\ntimeout = nan', "out of range"),
        ('[jobs.a]\ncommand = "a\\u0000"', "NUL"),
        ('[notifiers.n]\nmail = "-oQ/tmp"', "not a mail address"),
        ('[notifiers.n]\nmail = "a"\ncommand = "b"', "exactly one"),
        (
            '[cluster]\netcd = "http://h"\n[jobs.a]\ncommand = "x"\nschedule = "@daily"',
            "needs a timezone",
        ),
        ("a = " + "[" * 5000, "too deeply nested"),
    ],
)
def test_mistakes(text, words):
    with pytest.raises(JobfileError) as raised:
        config_of(text)
    (found,) = raised.value.diagnostics
    assert words in f"{found.cause} {found.fix}"


def test_any_value_of_any_key_gives_a_job_or_a_diagnostic():
    values = [
        "0", "-1", "1e400", "9" * 30, "true", '""', '" "', '"x"', '"~nobody-at-all/x"', "[]",
        "[[]]", "[1, 'a']", "{}", "{ a = [] }", "0001-01-01", "9999-12-31T23:59:59Z", "12:00:00",
        '"\\u001b["', '"http://["', '"99999999999999999999w"',
    ]  # fmt: skip
    tables = {
        "jobs.a": keys.JOB,
        "settings": keys.SETTINGS,
        "notifiers.n": keys.NOTIFIER,
        "cluster": keys.CLUSTER,
    }
    for table, known in tables.items():
        for key in known:
            for value in values:
                command = 'command = "x"' * (table == "jobs.a" and key != "command")
                found = reading(f"[{table}]\n{key} = {value}\n{command}")
                advise(found, 0)
                assert all(each.line or each.severity == "warning" for each in found.diagnostics)


def test_a_mangled_file_gives_jobs_or_a_diagnostic_with_a_line():
    rng = random.Random(6)
    for _ in range(2000):
        text = list(CLEAN)
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice([*"[]{}=\"'.,#\\\n é", ""])
        found = reading("".join(text))
        advise(found, 0)
        assert all(each.line for each in found.diagnostics if each.severity == "error")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('schedule = "*/7 * * * *"', 'every = "7m"'),
        ('schedule = "0 0 1 * mon"', "both day fields"),
        ('schedule = "30 2 * * *"\ntimezone = "Europe/Berlin"', "on 2027-03-28 clocks skip 02:30"),
        ('schedule = "0 0 0 1 1 * 2020"', "no slots left"),
        ('every = "2d"', "midnight UTC"),
        ("", "only by `pycron trigger`"),
        ('every = "1h"\nenv.PATH = "$PATH:/bin"', "$PATH in PATH is not expanded"),
        ('every = "1h"\ncwd = "/no/such"', "no folder /no/such"),
        ('every = "1h"\nshell = "nosuchshell"', "no program nosuchshell"),
        ('every = "1h"\nuser = "nosuchuser"', "no user nosuchuser"),
    ],
)
def test_warnings(keys, words):
    found = reading(f'[jobs.a]\ncommand = "cd / && ls"\n{keys}', path="/jobs.toml")
    advise(found, at("2027-01-01T00:00Z"))
    (warning,) = found.diagnostics
    assert warning.severity == "warning" and words in f"{warning.cause} {warning.fix}"


def test_includes(tmp_path):
    source = saved(tmp_path, '[settings]\ninclude = ["d/*.toml", "*.toml"]\n[defaults]\nnice = 3')
    saved(tmp_path, '[jobs.b]\ncommand = "x"', "d/b.toml")
    assert [(each.name, each.nice, each.cwd) for each in load(source).jobs] == [
        ("b", 3, str(tmp_path))
    ]
    saved(tmp_path, '\n[jobs.b]\ncommand = "x"\n[settings]', "d/c.toml")
    twice, section = (each.summary for each in read(source).diagnostics)
    assert re.search(r"c.toml:2: jobs.b: is already defined at .*/b.toml:1$", twice)
    assert section.endswith("c.toml:4: settings: cannot be in an included file")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (lambda: b" \n", "is empty"),
        (lambda: CLEAN.encode("utf-16"), "not UTF-8"),
        (lambda: b"# ok\n# caf\xe9\n", ":2: is not UTF-8"),
        (lambda: b"#" * 32_000_001, "limit of 32 MB"),
        (lambda: b"".join(b"[jobs.j%d]\n" % n for n in range(200_001)), "limit of 200,000 jobs"),
    ],
)
def test_files_that_are_refused_whole(tmp_path, data, words):
    with pytest.raises(JobfileError) as raised:
        load(saved(tmp_path, data()))
    assert words in raised.value.diagnostics[0].summary


def test_a_file_that_anyone_may_write_is_not_run(tmp_path):
    source = saved(tmp_path, CLEAN)
    Path(source.path).chmod(0o666)
    (found,) = read(source, to_run=True).diagnostics
    assert "chmod o-w" in found.fix and "--allow-unsafe-permissions" in found.fix
    assert load(files.source_for(source.path, allow_unsafe_permissions=True), to_run=True).jobs


def test_the_examples_and_the_docs_hold_sound_jobfiles():
    texts = [STARTER, *(path.read_text() for path in ROOT.glob("examples/**/*.toml"))]
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        texts += re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)
    assert len(texts) > 5
    for text in texts:
        assert reading(text).diagnostics == []


def test_the_docs_name_every_key():
    docs = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    every_key = {*keys.JOB, *keys.SETTINGS, *keys.NOTIFIER, *keys.CLUSTER}
    assert {key for key in every_key if f"`{key}`" not in docs} == set()


@pytest.mark.parametrize("secret", ["https://example.org/T0KEN", '@T0KEN"x', "T0KEN * * * *"])
def test_what_is_logged_of_an_error_quotes_no_value(secret):
    sections = {
        "jobs.a": keys.JOB, "settings": keys.SETTINGS, "notifiers.n": keys.NOTIFIER,
        "cluster": keys.CLUSTER, "pools": ["p"],
    }  # fmt: skip
    texts = [f"[{name}]\n{key} = '{secret}'" for name, table in sections.items() for key in table]
    texts += [f"[jobs.a]\n'{secret}' = 1", f"[jobs.'{secret}']", f"['{secret}']\n" * 2, secret]
    errors = [found for text in texts for found in reading(text).diagnostics]
    assert sum("T0KEN" in found.cause.upper() for found in errors) > 15
    assert [found.summary for found in errors if "T0KEN" in found.summary.upper()] == []
