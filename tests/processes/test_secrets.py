"""A job's secrets, and their masking."""

import os
import random
import signal
from itertools import pairwise

import pytest

from pycron_cli.processes.masking import Masker
from tests.support.harness import parent_of, until

SECRET = "correct-horse-é"


def with_secret(pycron, command, more=""):
    (pycron.folder / "db").write_text(f"\ufeff{SECRET}\r\n")
    return f"[jobs.a]\nsecrets.DB = 'db'\ncommand = '''{command}'''\n{more}"


def test_masking_does_not_depend_on_where_writes_divide():
    rng = random.Random(0)
    for _ in range(3000):
        secrets = [bytes(rng.choices(b"ab", k=rng.randint(2, 5))) for _ in range(rng.randint(1, 3))]
        text = bytes(rng.choices(b"abc", k=30))
        cuts = [0, *sorted(rng.sample(range(30), rng.randint(0, 10))), 30]
        whole, pieces = Masker(secrets), Masker(secrets)
        shown = b"".join(pieces.feed(text[a:b]) for a, b in pairwise(cuts))
        shown += pieces.flush()
        assert not any(secret in shown for secret in secrets)
        assert shown == whole.feed(text) + whole.flush()


def test_a_secret_is_read_at_each_start_and_shows_nowhere(pycron):
    script = 'printf %s "$DB" > got; printf "is ${DB%%-*}"; sleep 0.2; '
    script += 'echo "-${DB#*-}."; printf corr; false'
    alerts = 'notify = "n"\n[notifiers.n]\ncommand = "cat >> alerts"\noutput = "all"'
    pycron.run(with_secret(pycron, script, alerts))
    assert pycron("trigger", "a", "--wait", status=1).stdout == "is ***.\ncorr"
    assert pycron.read("got") == SECRET and "horse" not in pycron("status", "a").stdout
    (pycron.folder / "db").write_text("new-one")
    assert pycron("trigger", "a", "--wait", status=1).stdout.startswith("is ***.")
    pycron("stop")
    assert pycron.read("got") == "new-one" and "is ***." in pycron.read("alerts")
    files = [path for path in pycron.state.rglob("*") if path.is_file()]
    files += [pycron.folder / name for name in ("stdout", "alerts")]
    assert not any(b"horse" in path.read_bytes() for path in files)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_secret_stays_masked_when_its_keeper_dies(pycron, is_deleted):
    script = 'echo $$ > pid; until [ -e go ]; do sleep 0.05; echo "$DB"; done'
    pycron.run(with_secret(pycron, script, "on_start = true"))
    pid = pycron.pid_in("pid")
    if is_deleted:
        (pycron.folder / "db").unlink()
    os.kill(parent_of(pid), signal.SIGKILL)
    pycron.wait_for("scheduler", what="keeper_lost")
    before = pycron("logs", "a").stdout
    until(lambda: pycron("logs", "a").stdout != before)
    (pycron.folder / "go").touch()
    assert set(pycron("logs", "a").stdout.split()) == {"***"}


def test_a_secret_is_not_passed_on_and_a_missing_one_is_named(pycron):
    follower = '[jobs.b]\nafter_success = "a"\ncommand = "true"'
    pycron.run(with_secret(pycron, 'echo "A=x$DB" > $PYCRON_OUTPUT', follower))
    assert "holds one of its secrets" in pycron("trigger", "a", "--wait", status=1).stderr
    (pycron.folder / "db").unlink()
    assert "cannot read the secret" in pycron("trigger", "a", "--wait", status=1).stderr
