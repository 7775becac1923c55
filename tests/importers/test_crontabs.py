"""A crontab, before and after its import."""

import json
import os
import pwd
import sys

import pytest

from tests.support.harness import fake_program

SHOW = f"""#!{sys.executable}
import json, os, sys
env = {{k: v for k, v in os.environ.items()
       if not k.startswith(("PYCRON_", "LC_", "__CF")) and k not in ("_", "SHLVL")}}
json.dump([sys.argv[2:], sys.stdin.read(), os.getcwd(), env],
          open(os.path.dirname(sys.argv[0]) + "/" + sys.argv[1], "w"))
"""
CRONTAB = r"""@reboot SHOW plain a  "b  c" # comment
@reboot SHOW escapes 'a\%b' 'c\\d' 'e\f' '\\\%'%one%two\%x\\y\z
@reboot SHOW line x%line%
@reboot SHOW empty x%
@reboot SHOW spaces x\\%in{spaces}
@reboot SHOW trailing x%%a\\%b\
A=one
B = two words{spaces}
C="  padded  "
D='single'
E=$A/x # not comment
F=""
I=a"b"c
J=~/x
K=50%
L=a=b
@reboot SHOW first
A=changed
"G H"=spaced
LOGNAME=other
USER=someone
HOME={folder}
SHELL=/bin/bash
PATH=/bin:/opt
MAILTO=""
@reboot SHOW second "$0" "${{BASH_VERSION:+bash}}"
"""


@pytest.mark.parametrize("imported", [False, True])
def test_jobs_see_what_they_saw_under_debians_cron(pycron, imported):
    """The expected values were recorded under cron 3.0pl1-162, with `* * * * *` for `@reboot`."""
    folder, account = str(pycron.folder), pwd.getpwuid(os.geteuid())
    pycron.env["HOME"] = home = account.pw_dir
    show, crontab = pycron.folder / "show", pycron.folder / "my.crontab"
    show.write_text(SHOW)
    show.chmod(0o755)
    crontab.write_text(CRONTAB.format(spaces="  ", folder=folder).replace("SHOW", str(show)))
    if imported:
        assert "still runs the original" in pycron("import", crontab, "-o", "jobs.toml").stderr
    pycron.run_once_after_a_boot("jobs.toml" if imported else crontab)

    bare = {
        "HOME": home,
        "LOGNAME": account.pw_name,
        "PATH": "/usr/bin:/bin",
        "SHELL": "/bin/sh",
        "PWD": home,
    }
    first = bare | {
        "A": "one", "B": "two words", "C": "  padded", "D": "single", "E": "$A/x # not comment",
        "F": "",
        "I": 'a"b"c', "J": "~/x", "K": "50%", "L": "a=b",
    }  # fmt: skip
    second = first | {
        "A": "changed", "G H": "spaced", "USER": "someone", "HOME": folder, "PWD": folder,
        "SHELL": "/bin/bash", "PATH": "/bin:/opt", "MAILTO": "",
    }  # fmt: skip
    expected = {
        "plain": [["a", "b  c"], "", home, bare],
        "escapes": [["a%b", "c\\d", "e\\f", "\\%"], "one\ntwo%x\\\\y\\z\n", home, bare],
        "line": [["x"], "line\n", home, bare],
        "empty": [["x"], "", home, bare],
        "spaces": [["x\\"], "in  \n", home, bare],
        "trailing": [["x"], "\na\\%b\\\n", home, bare],
        "first": [[], "", home, first],
        "second": [["/bin/bash", "bash"], "", folder, second],
    }
    assert {name: json.loads(pycron.read(name)) for name in expected} == expected


def test_import_reads_stdin_or_the_installed_crontab_and_never_overwrites(pycron):
    fake_program(pycron, "crontab", "echo '@daily backup'")
    assert pycron("import").stdout == pycron("import", "-", input="@daily backup").stdout != ""
    assert "<stdin>:2: error" in pycron("import", "-", input="\n61 * * * * x", status=2).stderr
    pycron.write("precious")
    pycron("import", "-o", "jobs.toml", status=1)
    assert pycron.read("jobs.toml") == "precious"


def test_an_empty_or_absent_crontab_is_not_imported(pycron):
    fake_program(pycron, "crontab", "echo no crontab for you >&2; exit 1")
    assert "no crontab for you" in pycron("import", status=1).stderr
    assert "is empty" in pycron("import", "-", input="", status=2).stderr
