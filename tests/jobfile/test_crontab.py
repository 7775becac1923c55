import random
from itertools import islice

import pytest
from msgspec.structs import replace

from pycron_cli.jobfile.advice import advise
from pycron_cli.jobfile.files import read_text, source_for
from pycron_cli.jobfile.load import load
from pycron_cli.model.diagnostics import JobfileError
from tests.importers.support import imported_text
from tests.support.jobfiles import config_of, reading
from tests.support.needs import CASES, outside_cases

CRONTAB = """\
MAILTO=ops@example.org
CRON_TZ=Asia/Tokyo
RANDOM_DELAY=5
# m h dom mon dow command

# Nightly
# backup
30 2 * * * cd /srv && ./backup.sh --full > /dev/null 2>&1
MAILTO=""
@hourly /usr/bin/python3 manage.py clearsessions
"""


def crontab(text, system=False):
    return reading(text, "/jobs/crontab", system)


def test_assignments_apply_to_the_lines_below():
    config = crontab(CRONTAB).sound()
    backup, sessions = config.jobs
    assert (backup.name[:-5], sessions.name[:-5]) == ("backup", "manage-clearsessions")
    assert (backup.description, sessions.description) == ("Nightly backup", "")
    assert (backup.zone.name, backup.jitter, backup.overlap) == ("Asia/Tokyo", 300, "allow")
    assert (backup.notify_on, sessions.notify) == (("output",), ())
    assert config.notifiers[backup.notify[0]].target == ("ops@example.org",)


def test_names_stay_when_other_lines_change():
    before = [job.name for job in crontab(CRONTAB).sound().jobs]
    more = f"0 1 * * * ./backup.sh\n{CRONTAB}@hourly /usr/bin/python3 manage.py clearsessions"
    assert [job.name for job in crontab(more).sound().jobs][1:] == [*before, f"{before[1]}-2"]


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("30 2 * * * ", "30\t2 \t*\t*  *\t"),
        lambda text: " " + text.replace("\n", "\n \t"),
        lambda text: text.replace("\n", " \t\n"),
        str.rstrip,
    ],
)
def test_a_file_as_people_save_it_means_the_same(tmp_path, respell):
    path = tmp_path / "crontab"
    path.write_bytes(respell(CRONTAB).encode())
    assert load(source_for(str(path))).jobs == config_of(CRONTAB, path=str(path)).jobs


@pytest.mark.parametrize(
    ("fields", "schedule"),
    [
        ("*/90 * * * *", "*/60 * * * *"),
        ("1-5/100 * * * *", "1 * * * *"),
        ("0 22-2,5 * * *", "0 5 * * *"),
        ("0 0 1 * fri-mon", "0 0 1 * *"),
        ("0 0 * * 5#3", "0 0 * * 5"),
        ("0 0 * * sat-sun", None),
        ("0 0 30 2 *", None),
    ],
)
def test_what_cron_accepted_is_rewritten_to_what_it_did(fields, schedule):
    found = crontab(f"{fields} true")
    (job,), (warning,) = found.sound().jobs, found.diagnostics
    assert (job.timetable and job.timetable.text, job.enabled) == (schedule, bool(schedule))
    assert (warning.severity, warning.line) == ("warning", 1)


def test_a_random_time_is_in_range_and_stays_the_same():
    minutes = [crontab(f"10~20 * * * * job {n // 2}").sound().jobs[0].when[:2] for n in range(60)]
    assert minutes[::2] == minutes[1::2]
    assert len(set(minutes)) > 5 and all(10 <= int(minute) <= 20 for minute in minutes)


@pytest.mark.parametrize(
    ("line", "system", "words"),
    [
        ("61 * * * * x", False, "out of range"),
        ("5/15 * * * * x", False, "--dialect supercronic"),
        ("0 0 L * * x", False, "--dialect supercronic"),
        ("* * * * * * x", False, "more than five"),
        ("* * * x", False, "too few fields"),
        ("@dayly x", False, "@daily"),
        ("export A=1", False, "without export"),
        ('A="x', False, "quotes"),
        ("CRON_TZ=Mars\n@daily x", False, "not a known time zone"),
        ("@daily /usr/bin/x -v", True, "has a user"),
        ("17 * * * * root run-parts /etc/cron.hourly", False, "add --system"),
        ('[jobs.a]\ncommand = "x"', False, "ends in .toml"),
    ],
)
def test_errors_name_their_line_and_cause(line, system, words):
    with pytest.raises(JobfileError) as raised:
        crontab(f"# first\n{line}", system).sound()
    (found,) = raised.value.diagnostics
    assert found.line == 2 and words in f"{found.cause} {found.fix}"


def test_a_folder_is_read_by_crons_file_name_rules(tmp_path):
    for name in ("php", "e2scrub_all", "old.dpkg-old", ".placeholder", "backup~"):
        (tmp_path / name).write_text("@daily root clean\n")
    jobs = load(source_for(str(tmp_path), system=True)).jobs
    assert [(job.name[:-5], job.user) for job in jobs] == [
        ("e2scrub_all-clean", "root"),
        ("php-clean", "root"),
    ]


def as_toml(found):
    return imported_text(found.documents[0].text, found.config.source.system)


def assert_import_keeps_the_jobs(found):
    """An import also has the lines that are commented out, and may have better names."""
    before, after = found.sound(), config_of(as_toml(found))
    assert before.notifiers.items() <= after.notifiers.items()
    live = ([job for job in each.jobs if job.enabled] for each in (before, after))
    for old, new in zip(*live, strict=True):
        assert dict(old.env) == dict(new.env)
        blank = {"env": (), "name": "", "description": ""}
        assert replace(old, **blank) == replace(new, **blank)
        if old.timetable:
            assert list(islice(old.timetable.slots(1.8e9), 20)) == list(
                islice(new.timetable.slots(1.8e9), 20)
            )


def test_import_is_tidy():
    found = crontab(CRONTAB + "@daily echo \"a\" 'b' \\d%in\n")
    assert_import_keeps_the_jobs(found)
    text = as_toml(found)
    assert text.startswith('[defaults]\ncwd = "~"\ninherit_env = false\noverlap = "allow"\n')
    assert text.count('timezone = "Asia/Tokyo"') == 1
    assert "command = '''echo \"a\" 'b' \\d'''" in text


@outside_cases
def test_outside_crontabs():
    rows = [
        line.split("\t") for line in (CASES / "crontabs/SOURCES.tsv").read_text().splitlines()[1:]
    ]
    assert rows
    for name, _, _, job_lines, features in rows:
        found = crontab(read_text(str(CASES / "crontabs" / name)), ".system." in name)
        if "INVALID" in features:
            (error,) = (each for each in found.diagnostics if each.severity == "error")
            assert error.text.split()[0] in ("0", "*/%CRON_INTERVAL%"), name
        else:
            assert len(found.sound().jobs) == int(job_lines), name
            assert_import_keeps_the_jobs(found)


def test_any_text_gives_jobs_that_import_or_a_diagnostic_with_a_line():
    rng, sound = random.Random(7), 0
    pieces = [
        *"*/-,~%\\\"'=# \t\n@0159é\x1b",
        "mon",
        "jan",
        "@reboot",
        "HOME=",
        "'''",
        "9" * 50,
        "root",
    ]
    for _ in range(1200):
        text = list(CRONTAB)
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(text))
            text[start : start + rng.randint(0, 1)] = rng.choices(pieces, k=rng.randint(1, 3))
        found = crontab("".join(text), rng.random() < 0.2)
        errors = [each for each in found.diagnostics if each.severity == "error"]
        assert all(each.line for each in errors), "".join(text)
        if not errors:
            sound += 1
            assert_import_keeps_the_jobs(found)
            advise(found, 1.8e9)
    assert sound > 150
