"""A root scheduler lends its rights to nobody."""

import os
import pwd

import pytest

from tests.support import needs

JOB = '[jobs.extra]\ncommand = "true"'


@pytest.fixture
def pycron(in_the_open):
    """In a folder that other users can enter, with one inside that belongs to nobody."""
    needs.root()
    in_the_open.folder.chmod(0o755)
    (in_the_open.folder / "app").mkdir()
    give_away(in_the_open.folder / "app")
    return in_the_open


def give_away(path):
    os.lchown(path, pwd.getpwnam("nobody").pw_uid, -1)


def secret(path):
    path.write_text("KEY=hunter2\n")
    path.chmod(0o600)
    return path


def output_of(pycron, keys, status=0):
    pycron.write(
        f'[jobs.a]\nuser = "nobody"\ncommand = "echo $KEY; cat inside 2>/dev/null; pwd"\n{keys}'
    )
    result = pycron("trigger", "a", "--local", status=status)
    return result.stdout + result.stderr


def test_root_reads_an_env_file_only_by_a_path_that_root_alone_can_change(pycron):
    own = pycron.folder / "app/env"
    assert "hunter2" in output_of(pycron, f'env_file = "{secret(pycron.folder / "env")}"')
    own.write_text("KEY=mine\n")
    assert output_of(pycron, 'env_file = "app/env"').startswith("mine\n")
    own.unlink()
    own.symlink_to(pycron.folder / "env")
    said = output_of(pycron, 'env_file = "app/env"', status=1)
    assert "the job's user cannot read it" in said and "hunter2" not in said


def test_root_does_not_carry_a_job_into_a_folder_that_its_user_could_not_enter(pycron):
    (pycron.folder / "private/open").mkdir(parents=True)
    (pycron.folder / "private").chmod(0o700)
    (pycron.folder / "private/open/inside").write_text("hunter2")
    assert f"\n{pycron.folder}/app\n" in output_of(pycron, 'cwd = "app"')
    (pycron.folder / "app/work").symlink_to(pycron.folder / "private/open")
    said = output_of(pycron, 'cwd = "app/work"', status=1)
    assert "cannot enter the folder" in said and "hunter2" not in said


def test_an_env_file_that_anyone_may_write_is_refused_at_the_load_and_at_each_start(pycron):
    file = secret(pycron.folder / "env")
    pycron.run('[jobs.a]\nenv_file = ["env", "/dev/null"]\ncommand = "true"')
    file.chmod(0o666)
    assert "anyone may write" in pycron("trigger", "a", "--wait", status=1).stderr
    assert "anyone may write" in pycron("check", status=2).stdout
    pycron("trigger", "a", "--local", "--allow-unsafe-permissions")


@pytest.mark.parametrize("planted", ["file", "link", "folder", "open folder"])
def test_an_included_file_that_another_user_controls_is_refused(pycron, planted):
    (shared := pycron.folder / "jobs.d").mkdir()
    shared.chmod(0o1777)
    file = shared / "sub/a.toml" if "folder" in planted else shared / "a.toml"
    file.parent.mkdir(exist_ok=True)
    (pycron.folder / "a.txt").write_text(JOB)
    file.symlink_to(pycron.folder / "a.txt") if planted == "link" else file.write_text(JOB)
    pycron.write('[settings]\ninclude = "jobs.d/**/*.toml"')
    pycron("check")
    if planted == "open folder":
        file.parent.chmod(0o777)
    else:
        give_away(file.parent if planted == "folder" else file)
    assert "jobs.d" in pycron("run", "--once", status=2).stderr
    give_away(pycron.file)
    pycron("check", status=2 * (planted == "open folder"))
