"""What a job's process gets, and how it ends."""

import json
import os
import pwd
import resource
import signal
import subprocess
import sys
from itertools import product

import pytest

from tests.support import needs
from tests.support.harness import alive, until, worst_delay
from tests.support.times import at


def run_all(pycron, jobs, **options):
    """The finish record and the output of each job, all run at one scheduler's start."""
    tables = {f"j{number}": keys for number, keys in enumerate(jobs)}
    pycron.write("".join(f"[jobs.{name}]\non_start = true\n{tables[name]}\n" for name in tables))
    pycron("run", "--once", **options)
    finishes = [pycron.records("finish", job=name)[-1] for name in tables]
    return [(finish, pycron.output_of(finish)) for finish in finishes]


def run_once(pycron, keys, **options):
    return run_all(pycron, [keys], **options)[0]


def test_a_job_runs_at_its_slots_and_never_before(anywhere):
    anywhere.run(
        '[jobs.a]\nevery = "200ms"\n'
        'command = "echo $PYCRON_JOB $PYCRON_RUN $PYCRON_SCHEDULED $PYCRON_ATTEMPT"'
    )
    finish = anywhere.wait_for("finish", 4)
    assert (
        anywhere("logs", "a", "--run", finish["run"]).stdout
        == f"a {finish['run']} {finish['scheduled']} 1\n"
    )
    assert all(at(each["started"]) >= at(each["scheduled"]) for each in anywhere.records("finish"))
    assert set(finish) == {
        "v", "ts", "event", "job", "run", "attempt", "trigger", "scheduled", "node", "started",
        "delay", "duration", "outcome", "exit_code", "signal", "cpu", "output_bytes", "truncated",
        "will_retry", "peak_memory",
    }  # fmt: skip
    assert anywhere.state.stat().st_mode & 0o777 == 0o700


TELLTALES = [
    'echo "$0" $# $? "$-"; cat; nosuchprogram',
    "echo one\nif then",
    "echo (",
    "kill -USR1 $$",
    "sh -c 'kill -9 $$'",
    "# only a comment",
    "echo out; echo err > /dev/stderr; echo 100% >&2; exit 3",
    "env | grep -v -e ^PYCRON_ -e ^_= -e ^SHLVL | sort; ls /dev/fd/; umask; ulimit -n",
]


def test_a_job_cannot_tell_that_it_was_gated(anywhere):
    anywhere.env |= {"odd.name": "a b", "PWD": str(anywhere.folder), "USER": "u", "LOGNAME": "u"}
    anywhere.env.setdefault("HOME", "/")

    def limit():
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        )

    setting = {"umask": 0o027, "preexec_fn": limit}
    cases = list(product(["/bin/sh", "/bin/bash"], TELLTALES))
    jobs = [f'shell = "{shell}"\ncommand = {json.dumps(command)}' for shell, command in cases]
    results = run_all(anywhere, jobs, **setting)
    for (shell, command), (finish, output) in zip(cases, results, strict=True):
        plain = subprocess.run(
            [shell, "-c", command], cwd=anywhere.folder, env=anywhere.env, text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **setting,
        )  # fmt: skip
        code = -getattr(signal, finish["signal"]) if finish["signal"] else finish["exit_code"]
        assert (code, output) == (plain.returncode, plain.stdout), (shell, command)


@pytest.mark.skipif(sys.platform != "linux", reason="only /proc tells what Python was given")
@pytest.mark.parametrize("given", [None, "C", "C.UTF-8"])
def test_pythons_own_choice_of_locale_does_not_reach_a_job(pycron, given):
    pycron.env = {k: v for k, v in pycron.env.items() if not k.startswith(("LANG", "LC_"))}
    pycron.env |= {"LC_CTYPE": given} if given else {}
    pycron.write('[jobs.a]\ncommand = "echo ${LC_CTYPE-None} é"')
    for command in ("start", "restart"):
        pycron(command)
        assert pycron("trigger", "a", "--wait").stdout == f"{given} é\n"


def test_a_daemons_job_has_its_own_session_default_signals_and_the_callers_umask(anywhere):
    (anywhere.folder / "probe.py").write_text(
        "import os, resource, signal as s\n"
        "numbers = (s.SIGHUP, s.SIGQUIT, s.SIGTSTP, s.SIGTTOU, s.SIGTERM)\n"
        "print(os.getsid(0) == os.getpid(), {int(s.getsignal(n)) for n in numbers},\n"
        "      s.pthread_sigmask(s.SIG_BLOCK, ()), oct(os.umask(0)), "
        "resource.getrlimit(resource.RLIMIT_CORE))"
    )
    anywhere.write(f'[jobs.a]\ncommand = ["{sys.executable}", "probe.py"]')
    anywhere("start", umask=0o037, prefix=["sh", "-c", "trap '' HUP QUIT; exec \"$@\"", "sh"])
    core = resource.getrlimit(resource.RLIMIT_CORE)
    assert anywhere("trigger", "a", "--wait").stdout == f"True {{0}} set() 0o37 {core}\n"


def test_a_descriptor_that_the_scheduler_inherited_does_not_reach_a_job(anywhere):
    prefix = ["sh", "-c", 'exec "$@" 9</dev/null', "sh"]
    listed = run_once(anywhere, 'command = "ls /dev/fd/"', prefix=prefix)[1].split()
    assert "2" in listed and "9" not in listed


def test_environment_order_stdin_folder_and_nice(pycron):
    pycron.env |= {"A": "scheduler", "B": "scheduler", "C": "scheduler"}
    (pycron.folder / "sub").mkdir()
    (pycron.folder / ".env").write_bytes(b"\xef\xbb\xbfB=file$A\r\nexport C='file'\r\n")
    keys = f"""
        command = "echo $A $B $C ${{PWD##*/}}; wc -c; ps -o nice= -p $$"
        env_file = ".env"
        env.C = "$job"
        cwd = "sub"
        nice = 3
        stdin = "{"x" * 200_000}"
    """
    niceness = str(min(os.nice(0) + 3, 19))
    assert run_once(pycron, keys)[1].split() == [
        "scheduler",
        "file$A",
        "$job",
        "sub",
        "200000",
        niceness,
    ]


def test_another_user_gets_their_groups_and_a_minimal_environment(pycron):
    needs.root()
    pycron.env["SECRET"] = "root's"
    nobody = pwd.getpwnam("nobody")
    keys = (
        'user = "nobody"\ncwd = "/"\n'
        'command = "id -u; id -G; echo $HOME $LOGNAME $USER $SECRET > /dev/stderr"'
    )
    groups = map(str, os.getgrouplist("nobody", nobody.pw_gid))
    assert run_once(pycron, keys)[1].split() == [
        str(nobody.pw_uid),
        *groups,
        nobody.pw_dir,
        "nobody",
        "nobody",
    ]


UNSTARTABLE = [
    ('command = ["hunter2"]', "program was not found"),
    ('command = ["./jobs.toml"]', "not executable"),
    ('command = ["./script"]', "Windows line endings"),
    ('command = "true"\nshell = "/no/such"', "shell was not found"),
    ('command = "true"\ncwd = "/no/such"', "/no/such"),
    ('command = "true"\nuser = "nosuchuser"', "no user nosuchuser"),
    ('command = "true"\nenv_file = "script"', "script:3 is not NAME=value"),
]


def test_what_cannot_start_is_an_error_record(anywhere):
    (anywhere.folder / "script").write_bytes(b"#!/bin/sh\r\n\r\necho hunter2\r\n")
    (anywhere.folder / "script").chmod(0o755)
    results = run_all(anywhere, [f"{keys}\nretries = 2" for keys, _ in UNSTARTABLE])
    for (keys, words), (finish, _) in zip(UNSTARTABLE, results, strict=True):
        assert (finish["outcome"], finish["will_retry"]) == ("error", False), keys
        assert words in finish["error"] and "hunter2" not in finish["error"]


def test_a_job_that_ignores_term_and_its_children_are_gone_after_the_timeout(anywhere):
    escapee = f"{sys.executable} -c 'import os, time; os.setsid(); time.sleep(99)'"
    command = f"trap '' TERM; sleep 99 & echo $!; {escapee} & echo $!; echo $$; wait"
    finish, output = run_once(
        anywhere, f'command = "{command}"\ntimeout = "1s"\nkill_after = "300ms"'
    )
    assert (finish["outcome"], finish["signal"]) == ("timeout", "SIGKILL")
    assert finish["duration"] >= 1.3
    assert [alive(pid) for pid in output.split()] == [False] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a process's variables")
def test_a_timeout_finds_an_orphan_in_another_session(pycron):
    command = "(trap '' TERM; setsid sleep 99 & echo $!); sleep 99"
    finish, output = run_once(
        pycron, f'command = "{command}"\ntimeout = "500ms"\nkill_after = "200ms"'
    )
    assert finish["outcome"] == "timeout" and not alive(int(output))


def test_a_background_child_neither_holds_the_run_open_nor_blocks_afterwards(anywhere):
    child = "until [ -e go ]; do sleep 0.05; done; head -c 3000000 /dev/zero; echo yes > done"
    finish, _ = run_once(anywhere, f'command = "({child}) &"')
    assert finish["outcome"] == "success"
    (anywhere.folder / "go").touch()
    assert until(lambda: anywhere.read("done")) == "yes\n"


def resident_kb(pid):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)]))


@pytest.mark.parametrize("flags", [["--quiet"], []])
def test_50_mb_of_binary_output_leaves_memory_flat(pycron, flags):
    command = "printf first; head -c 50000000 /dev/urandom; printf last"
    scheduler = pycron.run(
        f'[jobs.a]\ncommand = "{command}"\nmax_output = "1MB"', *flags, stdout=subprocess.DEVNULL
    )
    sizes = [resident_kb(scheduler.pid)]
    pycron("trigger", "a")
    until(lambda: sizes.append(resident_kb(scheduler.pid)) or pycron.records("finish"), 120)
    assert max(sizes) - sizes[0] < 10_000
    (finish,) = pycron.records("finish")
    assert (finish["output_bytes"], finish["truncated"]) == (50_000_009, True)
    kept = pycron("logs", "a", "--raw", text=False).stdout
    gap = b"\n[pycron: 49,000,009 bytes left out]\n"
    assert (
        kept[:5] + kept[-4:] == b"firstlast"
        and kept.index(gap) == 500_000 == len(kept) - len(gap) - 500_000
    )


def test_no_command_variable_or_output_reaches_the_run_log(pycron):
    pycron.run("""
        [defaults]
        env.TOKEN = "hunter2"
        [jobs.a]
        command = "echo $TOKEN hunter2; exit 1"
        [jobs.b]
        command = ["hunter2", "hunter2"]
    """)
    pycron("trigger", "a", "--wait", "--env", "MORE=hunter2", status=1)
    pycron("trigger", "b", "--wait", status=1)
    pycron.write('[jobs.a]\ncommand = hunter2\nenv.A = ["hunter2"]\nping = "hunter2"')
    pycron("reload", status=2)
    pycron.wait_for("scheduler", what="reload_failed")
    assert "hunter2" not in pycron.read("state/runs.jsonl")


def test_a_stop_waits_for_jobs_and_a_second_signal_ends_them(anywhere):
    scheduler = anywhere.run("""
        [jobs.brief]
        on_start = true
        command = "until [ -e go ]; do sleep 0.05; done"
        [jobs.long]
        on_start = true
        command = "sleep 99"
    """)
    scheduler.send_signal(signal.SIGINT)
    assert anywhere.wait_for("scheduler", what="stopping")["running"] == ["brief", "long"]
    anywhere("trigger", "brief", status=1)
    (anywhere.folder / "go").touch()
    assert anywhere.wait_for("finish")["outcome"] == "success"
    scheduler.terminate()
    assert scheduler.wait(30) == 0
    assert anywhere.records("finish", job="long")[0]["outcome"] == "timeout"
    assert "once these have ended: brief, long" in anywhere.read("stdout")


def test_shutdown_timeout(pycron):
    pycron.run(
        '[settings]\nshutdown_timeout = "200ms"\n[jobs.a]\non_start = true\ncommand = "sleep 99"'
    )
    assert "Waiting for a" in pycron("stop").stdout
    assert pycron.records("finish")[0]["outcome"] == "timeout"


def test_a_start_that_hangs_delays_no_other_job(pycron):
    os.mkfifo(pycron.folder / "hangs")
    stuck = "".join(
        f'[jobs.stuck{n}]\non_start = true\ncommand = "true"\nenv_file = "hangs"\n'
        for n in range(3)
    )
    scheduler = pycron.run(stuck + '[jobs.fine]\nevery = "100ms"\ncommand = "true"')
    pycron.wait_for("finish", 15, job="fine")
    assert worst_delay(pycron.records("finish")) < 1 and len(pycron.records("start")) >= 18
    assert sum(each["count"] for each in pycron.records("skip", job="fine")) < 10
    assert {each["job"] for each in pycron.records("finish")} == {"fine"}
    pycron("stop", "--now")
    assert scheduler.wait(30) == 0
