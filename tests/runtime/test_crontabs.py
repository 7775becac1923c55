"""Crontabs that are run as they are, in a container or in cron's place."""

import pytest

from tests.importers.support import write_tree
from tests.support import needs
from tests.support.harness import fake_program, until


def test_it_stands_in_for_supercronic(pycron):
    write_tree(
        pycron.folder, {"etc/crontab": '* * * * * * * echo "$OUTER $LATER 5% $PWD" > seen\nLATER=b'}
    )
    pycron.env["OUTER"] = "a"
    pycron.run(None, "--dialect", "supercronic", "etc/crontab")
    assert until(lambda: pycron.read("seen")) == f"a b 5% {pycron.folder}\n"
    assert (
        "0 added, 0 changed"
        in pycron("reload", "--dialect", "supercronic", "etc/crontab", cwd="/").stdout
    )


def test_a_bad_file_in_cron_d_is_alerted_and_the_others_run(pycron):
    needs.root()
    fake_program(pycron, "sendmail", f'(echo "$@"; cat) >> {pycron.folder}/mail')
    write_tree(pycron.folder / "cron.d", {"good": "@hourly root true", "bad": "61 * * * * root x"})
    assert "bad is left out" in (started := pycron("start", "--system", "cron.d/")).stderr
    assert "1 job" in started.stdout
    until(lambda: "bad:1" in pycron.read("mail"))
    assert "the others run" in pycron.read("mail")
    write_tree(pycron.folder / "cron.d", {"more": "@daily root true"})
    result = pycron("reload", "--system", "cron.d/")
    assert "1 added" in result.stdout and "a file is left out" in result.stderr
    write_tree(pycron.folder / "cron.d", {"bad": "1 * * * * root true"})
    assert pycron("reload", "--system", "cron.d/").stderr == ""
    pycron("stop", "--system", "cron.d/")


@pytest.mark.parametrize("home", [None, "/no/such/home"])
def test_crontab_jobs_run_under_a_uid_with_no_account(pycron, home):
    prefix = needs.as_user(54321)
    pycron.folder.chmod(0o1777)
    write_tree(pycron.folder, {"my.crontab": f"@yearly echo $PWD $HOME > {pycron.folder}/ran"})
    unset = {"PYCRON_STATE_DIR": None, "XDG_STATE_HOME": None}
    env = pycron.env | unset | {"HOME": home, "TMPDIR": str(pycron.folder)}
    pycron.env = {name: value for name, value in env.items() if value is not None}
    pycron("start", "my.crontab", prefix=prefix)
    try:
        pycron("trigger", "-c", "my.crontab", "*", prefix=prefix)
        assert until(lambda: pycron.read("ran")) == "/ /\n"
    finally:
        pycron("stop", "my.crontab", prefix=prefix)
    assert (pycron.folder / "pycron-54321").stat().st_mode & 0o777 == 0o700


def test_a_system_crontab_that_others_may_write_is_not_run(pycron):
    (pycron.folder / "crontab").write_text("@daily root true\n")
    (pycron.folder / "crontab").chmod(0o664)
    assert "other than root" in pycron("run", "./crontab", "--system", status=2).stderr
