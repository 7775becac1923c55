"""Taking over a whole machine or container, with the installed command."""

import subprocess
from datetime import datetime
from itertools import islice

import pytest
from cronsim import CronSim

from pycron_cli.jobfile.files import source_for
from pycron_cli.jobfile.load import load
from tests.importers.support import write_tree
from tests.schedule.test_oncalendar import systemds_slots
from tests.support import needs
from tests.support.harness import fake_program

START = datetime.fromisoformat("2030-01-01T00:00:00+00:00")
UNITS = "lib/systemd/system"
DEBIAN = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nalice:x:1000:1000::/home/alice:/bin/sh",
    "etc/crontab": """
        PATH=/usr/bin:/bin
        # *  *  *  *  * user-name command to be executed
        17 *\t* * *\troot\tcd / && run-parts --report /etc/cron.hourly
        25 6 * * * root test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }
        """,
    "etc/anacrontab": """
        1\t5\tcron.daily\trun-parts --report /etc/cron.daily
        @monthly 15 report.job echo report
        """,
    "usr/sbin/anacron": "#!/bin/sh",
    "etc/cron.d/anacron": "30 7-23 * * * root /usr/sbin/invoke-rc.d anacron start >/dev/null",
    "etc/cron.d/php": "09,39 * * * * root echo sessions\n#0 1 * * * root echo old",
    "etc/cron.d/php.dpkg-old": "* * * * * root echo stale",
    "etc/cron.d/scrub": "30 3 * * 0 root test -e /run/systemd/system || echo scrub",
    "etc/cron.hourly/poll": "#!/bin/sh",
    "etc/cron.daily/0anacron": "#!/bin/sh",
    "etc/cron.daily/rotate": "#!/bin/sh",
    "etc/cron.daily/notes": "not a program",
    "etc/cron.daily/dpkg": "#!/bin/sh\nif [ -d /run/systemd/system ]; then\n# x\nexit 0\nfi",
    "var/spool/cron/crontabs/alice": "*/20 9-17 * * 1-5 flock /tmp/l echo sync",
    f"{UNITS}/scrub.timer": "[Timer]\nOnCalendar=daily\n[Install]\nWantedBy=timers.target",
    f"{UNITS}/scrub.service": "[Service]\nExecStart=/bin/echo scrub",
    f"{UNITS}/idle.timer": "[Timer]\nOnCalendar=daily",
    f"{UNITS}/boxed.timer": "[Timer]\nOnCalendar=daily",
    f"{UNITS}/boxed.service": "[Service]\nExecStart=/bin/echo boxed\nProtectHome=yes",
    "etc/systemd/system/scrub.timer.d/when.conf": """
        [Timer]
        OnCalendar=
        OnCalendar=Sun *-*~07/1 03:10
        """,
    "etc/systemd/system/timers.target.wants/scrub.timer": f"->/{UNITS}/scrub.timer",
    "etc/systemd/system/timers.target.wants/boxed.timer": f"->/{UNITS}/boxed.timer",
    "home/alice/.config/systemd/user/mail.timer": "[Timer]\nOnCalendar=Mon..Fri 08:00",
    "home/alice/.config/systemd/user/mail.service": "[Service]\nUser=root\nExecStart=/bin/echo %h",
    "home/alice/.config/systemd/user/timers.target.wants/mail.timer": "->../mail.timer",
}  # fmt: skip


@pytest.fixture
def root(pycron):
    write_tree(pycron.folder / "root", DEBIAN)
    return pycron.folder / "root"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def jobs_of(pycron):
    return load(source_for(str(pycron.file))).jobs


def test_a_debian_root_comes_over_in_one_command(pycron, root):
    before = contents(root)
    summary = pycron("import", "--root", root, "-o", "jobs.toml").stderr
    assert contents(root) == before
    pycron("check")
    pycron("check", "--portable", "--strict")

    def crons(text):
        return [slot.timestamp() for slot in islice(CronSim(text, START), 6)]

    originals = {
        "/etc/cron.hourly/poll": ("root", crons("17 * * * *")),
        "/etc/cron.daily/rotate": ("root", crons("35 7 * * *")),
        "echo report": ("root", crons("45 7 1 * *")),
        "echo sessions": ("root", crons("09,39 * * * *")),
        "flock /tmp/l echo sync": ("alice", crons("*/20 9-17 * * 1-5")),
        ("/bin/echo", "scrub"): (
            "root",
            systemds_slots("Sun *-*~07/1 03:10", int(START.timestamp())),
        ),
        ("/bin/echo", "/home/alice"): (
            "alice",
            systemds_slots("Mon..Fri 08:00", int(START.timestamp())),
        ),
    }

    def slots(name):
        found = pycron.json("next", name, "--from", START.isoformat(), "-n", 6)
        return [datetime.fromisoformat(each["time"]).timestamp() for each in found]

    jobs = jobs_of(pycron)
    assert {job.command: (job.user, slots(job.name)) for job in jobs if job.enabled} == originals
    assert sum(not job.enabled for job in jobs) == 6
    for words in (
        "php.dpkg-old: cron ignores",
        "notes: it is not executable",
        "boxed: it would run without ProtectHome=",
    ):
        assert words in summary
    assert f"disable --root={root} scrub.timer" in summary and f"{root} boxed.timer" not in summary


def test_the_commands_switch_the_originals_off_and_append_adds_nothing_twice(pycron, root):
    summary = pycron("import", "--root", root, "-o", "jobs.toml").stderr
    first = pycron.read("jobs.toml").replace("echo sessions", "echo edited")
    pycron.write(first)
    assert "Imported 0 jobs" in pycron("import", "--root", root, "--append").stderr
    for line in summary.splitlines():
        if line.startswith("  sed "):
            subprocess.run(line, shell=True, check=True)
    for path in (
        "etc/crontab",
        "etc/anacrontab",
        "etc/cron.d/php",
        "var/spool/cron/crontabs/alice",
    ):
        assert all(line[:1] in "#" for line in (root / path).read_text().splitlines())
    write_tree(root, {"etc/cron.d/new": "@daily root echo new"})
    assert "Imported 1 job " in pycron("import", "--root", root, "--append").stderr
    assert pycron.read("jobs.toml").startswith(first)


def test_what_cron_would_refuse_is_not_imported(pycron, root):
    (root / "etc/cron.d/php").chmod(0o666)
    write_tree(root, {"etc/cron.d/typo": "61 * * * * root x"})
    result = pycron("import", "--root", root, status=1)
    assert "php: others may write to it" in result.stderr and "typo:1: error" in result.stderr
    assert "echo sessions" not in result.stdout and "echo report" in result.stdout


def test_a_users_timer_gets_nothing_that_is_closed_to_that_user(pycron, root):
    needs.root()
    drop_in = "home/alice/.config/systemd/user/mail.service.d/x.conf"
    settings = "[Service]\nNice=-5\nEnvironmentFile=/etc/key"
    write_tree(root, {"etc/key": "; not dotenv\nKEY=hidden", drop_in: settings})
    assert "hidden" in pycron("import", "--root", root).stdout
    (root / "etc/key").chmod(0o600)
    text = pycron("import", "--root", root).stdout
    assert "hidden" not in text and "nice = -5" not in text and "[jobs.mail]" in text


def test_a_folder_of_scripts_alone_takes_its_time_from_beside_it(pycron, root):
    result = pycron("import", root / "etc/cron.hourly")
    assert 'schedule = "17 * * * *"' in result.stdout and "no line was found" not in result.stdout
    assert f"hourly/s/^[^#]/#&/' {root}/etc/crontab" in result.stderr


def test_append_keeps_the_jobfiles_defaults_from_changing_a_job(pycron):
    mine = '[defaults]\nuser = "nobody"\ntimezone = "Asia/Tokyo"\n'
    mine += '[jobs.a]  # mine\nschedule = "@daily"\ncommand = "a"\nuser = ""'
    pycron.write(mine + '\ntimezone = "UTC"')
    pycron("import", "-", "--append", input="0 0 * * * a\n@hourly b")
    assert [(job.command, job.user, job.zone.name) for job in jobs_of(pycron)] == [
        ("a", None, "UTC"),
        ("b", None, "UTC"),
    ]
    assert pycron.read("jobs.toml").startswith(mine)


def test_an_import_can_be_included(pycron):
    pycron("import", "-", "-o", "cron.toml", input="MAILTO=ops\nA=1\n@daily a")
    pycron.write('[settings]\ninclude = "cron.toml"\n[jobs.own]\ncommand = "b"')
    own, imported = jobs_of(pycron)
    assert (own.overlap, own.env, own.notify) == ("skip", (), ())
    assert (imported.overlap, dict(imported.env)["A"], imported.notify) == (
        "allow",
        "1",
        ("mail-ops",),
    )


def test_check_and_start_warn_of_what_cron_or_a_timer_still_runs(pycron):
    fake_program(pycron, "crontab", "echo '@daily echo  one'; echo '#@daily echo three'")
    write_tree(pycron.folder / ".config/systemd/user", {
        "two.timer": "[Timer]\nOnCalendar=daily",
        "two.service": "[Service]\nExecStart=echo two",
        "timers.target.wants/two.timer": "->../two.timer",
    })  # fmt: skip
    pycron.write(
        "".join(
            f'[jobs.{n}]\nevery = "1h"\ncommand = "echo {n}"\n' for n in ("one", "two", "three")
        )
    )
    for text in (pycron("check").stdout, pycron("start").stderr):
        assert "one.command: cron still runs" in text and "jobs.three" not in text
        assert "systemctl --user disable --now two.timer" in text
    pycron("check", "--portable", "--strict")
