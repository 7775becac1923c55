from itertools import islice

import pytest

from pycron_cli.jobfile.files import source_for
from pycron_cli.jobfile.load import read
from pycron_cli.model.config import Source
from pycron_cli.model.diagnostics import JobfileError
from tests.importers.support import imported_paths, imported_text, write_tree
from tests.support.jobfiles import config_of
from tests.support.needs import CASES, outside_cases


def crontab(text, dialect=None, path="/jobs/crontab"):
    return read(Source(path, dialect=dialect, started_in="/app"), drafts={path: text})


def test_cronie():
    text = "TEAM=ops\nMAILTO=${TEAM}-x@example.org\n0 3 * * * -n echo hi\n-0 4 * * * echo ho"
    config = crontab(text, "cronie").sound()
    assert [(job.command, job.when, job.notify_on) for job in config.jobs] == [
        ("echo hi", "0 3 * * *", ("failure",)),
        ("echo ho", "0 4 * * *", ("output",)),
    ]
    assert [each.target for each in config.notifiers.values()] == [("ops-x@example.org",)]


def test_supercronic():
    text = "0 0 1 1 * 2030 date +%F\nA='1'\nMAILTO=x\nCRON_TZ=Asia/Tokyo\n*/5 * * * * * * b"
    first, second = crontab(text, "supercronic").sound().jobs
    assert (first.command, first.when, second.when) == (
        "date +%F",
        "0 0 0 1 1 * 2030",
        "*/5 * * * * * *",
    )
    assert (first.cwd, first.inherit_env, first.overlap, first.notify) == ("/app", True, "skip", ())
    assert (dict(first.env)["A"], first.zone.name) == ("1", "Asia/Tokyo")


@pytest.mark.parametrize(
    ("dialect", "line", "when"),
    [
        ("supercronic", "0 0 L * *", "0 0 L * *"),
        ("supercronic", "0 0 15W * ?", "0 0 15W * ?"),
        ("supercronic", "0 0 * * 5#3", "0 0 * * 5#3"),
        ("supercronic", "0 0 */2 * 1", "0 0 1-31/2 * 1"),
        ("busybox", "0 0 */2 * *", "0 0 2-31/2 * *"),
        ("busybox", "0 22-4/2 * * fri-mon", "0 22,0,2,4 * * fri-mon"),
        ("busybox", "5/15 0 1-31 * 1", "5 0 * * 1"),
        ("anacron", "1 65 id", "5 1 * * *"),
        ("anacron", "START_HOURS_RANGE=3-22\n7 5 \\\n id", "5 3 * * 0"),
        ("anacron", "@monthly 15 monthly.job", "15 0 1 * *"),
        ("anacron", "3 0 id", "every 3d"),
    ],
)
def test_schedules_mean_what_they_did(dialect, line, when):
    (job,) = crontab(f"{line} date +%F", dialect).sound().jobs
    assert (job.when, job.command, job.stdin, job.overlap) == (when, "date +%F", None, "skip")


def test_an_anacrontab_is_known_by_its_name():
    (job,) = crontab("@monthly 15 monthly.job echo hi", path="/jobs/anacrontab").sound().jobs
    assert (job.name, job.command, job.catch_up) == ("monthly-job", "echo hi", "last")


@pytest.mark.parametrize(
    ("line", "read_as", "dialect"),
    [
        ("0 3 * * * -n echo hi", None, "cronie"),
        ("-0 3 * * * echo hi", None, "cronie"),
        ("@monthly 15 monthly.job echo hi", None, "anacron"),
        ("1 5 cron.daily nice run-parts /etc/cron.daily", None, "anacron"),
        ("*/5 * * * * * * echo hi", None, "supercronic"),
        ("0 0 1 1 * 2030 echo hi", "cronie", "supercronic"),
        ("0 0 12 * * MON * echo hi", None, "supercronic"),
        ("0 0 L * * echo hi", "busybox", "supercronic"),
        ("@reboot echo hi", "supercronic", "debian"),
        ("0 3 * * * echo hi", "anacron", "debian"),
    ],
)
def test_a_line_of_another_dialect_names_it(line, read_as, dialect):
    (error,) = crontab(line, read_as).diagnostics
    assert error.severity == "error" and error.fix.endswith(f"--dialect {dialect}")


@pytest.mark.parametrize("command", ["7z a b", "monit reload", "2to3 x y", "sun x"])
def test_a_command_that_looks_a_little_like_a_field_stays(command):
    assert crontab(f"0 3 * * * {command}").sound().jobs[0].command == command


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("# x\n[Unit]\nDescription=a\n", "systemd unit"),
        ("---\napiVersion: batch/v1\nkind: CronJob\n", "Kubernetes"),
        ('{\n  "apiVersion": "batch/v1"\n}', "Kubernetes"),
    ],
)
def test_other_formats_are_named(text, kind):
    with pytest.raises(JobfileError) as raised:
        crontab(text)
    (error,) = raised.value.diagnostics
    assert kind in error.cause and error.line == 2


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("flock -n /run/x restic backup", "restic-backup"),
        ("/usr/bin/flock -w 10 /tmp/l -c 'cd /srv && ./sync.sh'", "sync"),
        ("/usr/bin/test -x /a && /usr/bin/reindex", "reindex"),
        ("command -v debian-sa1 > /dev/null && debian-sa1 1 1", "debian-sa1"),
        ('sh -c "cd /app && rake db:prune"', "rake-db-prune"),
        ("sudo -u www-data php artisan schedule:run", "artisan-schedule-run"),
        ("su - git -c 'gc-all'", "gc-all"),
        ("tar -c home", "tar-home"),
        ("test -e /x", "job"),
    ],
)
def test_imported_names_say_what_the_job_does(command, name):
    assert config_of(imported_text(f"@daily {command}")).jobs[0].name[:-5] == name


def test_names_of_jobs_run_from_a_crontab_stay():
    (job,) = crontab("@daily flock -n /run/x restic backup").sound().jobs
    assert job.name == "x-restic-backup-812e"


def test_commented_out_jobs_come_over_disabled():
    text = "# 0 5 * * 1 tar -zcf /var/backups/home.tgz /home/\n"
    text += "# Old\n#0 1 * * * a\n# 2 of them\n@daily b"
    jobs = config_of(imported_text(text)).jobs
    assert [(job.command, job.enabled, job.description) for job in jobs] == [
        ("a", False, "Old"),
        ("b", True, "2 of them"),
    ]
    assert [job.command for job in crontab(text).sound().jobs] == ["b"]


def test_a_bad_file_in_a_folder_is_left_out(tmp_path):
    bad = "MAILTO=ops\n@daily root b\n61 * * * * root c"
    write_tree(tmp_path, {"good": "@daily root a", "bad": bad, "unit": "[Timer]"})
    config = read(source_for(str(tmp_path), system=True)).sound()
    assert [job.command for job in config.jobs] == ["a"]
    assert [(each.file, each.line) for each in config.left_out] == [
        (str(tmp_path / "bad"), 3),
        (str(tmp_path / "unit"), 1),
    ]
    assert config.notifiers[config.settings.notify[0]].target == ("ops",)


@outside_cases
def test_outside_dialects():
    paths = sorted((CASES / "dialects").glob("*tab"))
    assert paths
    for path in paths:
        options = {
            "system": ".system." in path.name,
            "dialect": path.name.split(".")[1].replace("crontab", "cron"),
        }
        direct = read(source_for(str(path), **options)).sound().jobs
        imported = [job for job in config_of(imported_paths(path, **options)).jobs if job.enabled]
        assert direct
        for old, new in zip(direct, imported, strict=True):
            assert old.command == new.command
            assert list(islice(old.timetable.slots(1.8e9), 9)) == list(
                islice(new.timetable.slots(1.8e9), 9)
            )
