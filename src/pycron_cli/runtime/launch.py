"""Becoming the scheduler: an exec into a lean program that holds neither typer nor rich."""

import os
import signal
from collections.abc import Mapping
from typing import Literal, NoReturn

import msgspec

from pycron_cli.model.config import Config
from pycron_cli.runtime.identity import own_program
from pycron_cli.runtime.parcel import pack
from pycron_cli.runtime.system import scratch_file
from pycron_cli.store.folder import StateFolder, open_private

READY = b"ready\n"
_LARGEST_DAEMON_LOG = 1_000_000


class Plan(msgspec.Struct, frozen=True):
    """How to run. A restart passes it from one version to the next: only add optional fields."""

    folder: str
    mode: Literal["text", "json", "notices"] = "text"
    quiet: bool = False
    once: bool = False
    parcel: int = -1
    report_to: int | None = None  # where whoever started us waits for READY, or an error
    lock: int | None = None  # already held, in a restart
    pipes: tuple[int, ...] = ()  # held open through a restart


def become_scheduler(plan: Plan, jobfile: str, environment: Mapping[str, str]) -> NoReturn:
    for descriptor in (plan.parcel, plan.report_to, plan.lock, *plan.pipes):
        if descriptor is not None:
            os.set_inheritable(descriptor, True)
    # These wait for the new program's handlers.
    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT, signal.SIGHUP))
    argv = own_program("runtime", jobfile, msgspec.json.encode(plan).decode())
    os.execve(argv[0], argv, environment)


def run_here(config: Config, plan: Plan) -> NoReturn:
    parcel = scratch_file()
    pack(parcel, config)
    become_scheduler(msgspec.structs.replace(plan, parcel=parcel), config.source.path, os.environ)


def start_daemon(config: Config, folder: StateFolder) -> str | None:
    """Returns once the daemon is scheduling, or else with its error."""
    folder.create()
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            _daemonize(folder, writer)
            run_here(config, Plan(folder.path, "notices", report_to=writer))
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
