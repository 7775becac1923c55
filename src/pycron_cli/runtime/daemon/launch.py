"""Becoming the scheduler: an exec into a lean program that holds neither typer nor rich."""

import os
import signal
import sys
from collections.abc import Mapping
from typing import Literal, NoReturn

import msgspec

from pycron_cli.model.config import Config, Source
from pycron_cli.runtime.reload.compiled import write_compiled
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.files import open_private, scratch_file
from pycron_cli.system.programs import own_program

READY = b"ready\n"
_LARGEST_DAEMON_LOG = 1_000_000


class Plan(msgspec.Struct, frozen=True, omit_defaults=True):
    """How to run a scheduler.

    A restart or revival passes it from one version to the next, and is all that the earlier one
    does. So the program's name stays as it is, and a new field needs a default.
    """

    source: Source
    folder: str
    mode: Literal["text", "json", "notices"] = "text"
    quiet: bool = False
    once: bool = False
    jobfile: int = -1  # the compiled jobfile that was last loaded
    reread: bool = False  # use that only if the file on disk cannot be read
    report_to: int | None = None  # where whoever started us waits for READY, or an error
    lock: int | None = None  # already held, in a restart

    @property
    def is_daemon(self) -> bool:
        return self.mode == "notices"

    def argv(self, python: str = sys.executable) -> list[str]:
        """The jobfile's path is there for whoever reads `ps`."""
        plan = msgspec.json.encode(self).decode()
        return own_program("runtime", self.source.path, plan, python=python)


def become_scheduler(
    plan: Plan, environment: Mapping[str, str], python: str = sys.executable
) -> NoReturn:
    for descriptor in (plan.jobfile, plan.report_to, plan.lock):
        if descriptor is not None:
            os.set_inheritable(descriptor, True)
    # These wait for the new program's handlers.
    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT, signal.SIGHUP))
    os.execve(python, plan.argv(python), environment)


def run_here(config: Config, texts: Mapping[str, str], plan: Plan) -> NoReturn:
    write_compiled(jobfile := scratch_file(), config, texts)
    become_scheduler(msgspec.structs.replace(plan, jobfile=jobfile), os.environ)


def start_daemon(config: Config, texts: Mapping[str, str], folder: StateFolder) -> str | None:
    """Returns once the daemon is scheduling, or else with its error."""
    folder.create()
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            _daemonize(folder, writer)
            run_here(config, texts, Plan(config.source, folder.path, "notices", report_to=writer))
        except Exception as error:
            os.write(writer, f"cannot start the daemon: {error}".encode())
        finally:
            os._exit(1)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader, "rb") as pipe:
        answer = pipe.read()
    if answer == READY:
        return None
    return (
        answer.decode(errors="replace") or f"the daemon died as it started; see {folder.daemon_log}"
    )


def _daemonize(folder: StateFolder, keep: int) -> None:
    from daemon import DaemonContext

    umask = os.umask(0)
    os.umask(umask)
    with open(folder.daemon_log, "ab", opener=open_private) as log:
        if log.tell() > _LARGEST_DAEMON_LOG:
            log.truncate(0)
        # Each of its defaults that is overridden here would leak into the jobs.
        DaemonContext(
            detach_process=True, umask=umask, prevent_core=False, signal_map={},
            files_preserve=[keep], stdout=log, stderr=log,
        ).open()  # fmt: skip
