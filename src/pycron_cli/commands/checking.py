"""`pycron check`."""

import logging
import os
import sys
import time
from contextlib import suppress
from typing import Annotated

from typer import Argument, Exit, Option

from pycron_cli.commands.errors import FAILED, USAGE
from pycron_cli.commands.location import Location
from pycron_cli.commands.options import Json
from pycron_cli.importers.rivals import warn_of_rivals
from pycron_cli.jobfile.advice import advise
from pycron_cli.jobfile.load import Reading, read
from pycron_cli.model.config import Cluster, Source
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.text import plural, with_variables
from pycron_cli.render.terminal import print_json, say, short_path, show_diagnostics
from pycron_cli.schedule.errors import InvalidValueError


def check_command(
    location: Location,
    files: Annotated[
        list[str] | None, Argument(metavar="[FILE]...", help="Jobfiles or crontabs.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on warnings too.")] = False,
    portable: Annotated[
        bool, Option("--portable", help="Leave out what depends on this machine, as for CI.")
    ] = False,
    json: Json = False,
) -> None:
    """Report every error and warning in jobfiles.

    Each comes with its line, its cause and a fix. It warns if cron or a systemd timer still runs
    the same command. For a cluster, it also tries each etcd endpoint.

    Example: pycron check --strict jobs.toml
    """
    if portable:
        os.environ["TZ"] = "UTC"  # for the jobs that name no zone
    sources = [location.at(file).source for file in files or [""]]
    if status := max([_check(source, strict, portable, json) for source in sources]):
        raise Exit(status)


def _check(source: Source, strict: bool, portable: bool, json: bool) -> int:
    try:
        reading = _examined(source, portable)
        found, jobs = reading.diagnostics, len(reading.config.jobs)
    except JobfileError as error:
        found, jobs = error.diagnostics, 0
    errors = sum(each.severity == "error" for each in found)
    warnings = len(found) - errors
    status = USAGE if errors else FAILED if strict and warnings else 0
    if json:
        print_json(found)
    else:
        show_diagnostics(found, sys.stdout)
        counts = [plural(n, noun) for n, noun in ((errors, "error"), (warnings, "warning")) if n]
        tally = ", ".join(counts if errors else [plural(jobs, "job"), *(counts or ["no problems"])])
        verdict = ("✗", "red") if status else ("✓", "green")
        say("\n" if found else "", verdict, f" {short_path(source.path)}: {tally}")
    return status


def _examined(source: Source, portable: bool) -> Reading:
    reading = read(source, to_run=not portable, portable=portable)
    advise(reading, time.time(), portable=portable)
    if not portable:
        warn_of_rivals(reading)
        _try_apprise(reading)
        if reading.config.cluster:
            _try_etcd(reading, reading.config.cluster)
    return reading


def _try_apprise(reading: Reading) -> None:
    """Apprise is slow to load, so only this command asks it."""
    for name, notifier in reading.config.notifiers.items():
        if notifier.kind == "apprise":
            with suppress(ImportError, InvalidValueError):  # these have their warnings
                url = with_variables(str(notifier.target), os.environ)
                from apprise import Apprise

                logging.disable()  # its log would quote the URL
                if not Apprise().add(url):
                    fix = "see Apprise's own list of services for the form"
                    key = ("notifiers", name, "apprise")
                    reading.documents[0].error(key, "Apprise refuses this URL", fix)


def _try_etcd(reading: Reading, cluster: Cluster) -> None:
    """An endpoint that is down may be back in a moment. One that refuses us will not relent."""
    from concurrent.futures import ThreadPoolExecutor

    from pycron_cli.cluster.errors import EtcdError
    from pycron_cli.cluster.gateway import filled_in, probe
    from pycron_cli.cluster.session import MOST_SKEW

    main = reading.documents[0]
    try:
        cluster = filled_in(cluster, reading.config.folder)
    except EtcdError as error:
        return main.warning(("cluster", error.key or "etcd"), str(error))
    with ThreadPoolExecutor() as threads:
        probes = [threads.submit(probe, cluster, url) for url in cluster.etcd]
    for each in probes:
        try:
            if abs(skew := each.result()) > MOST_SKEW:
                cause = f"this machine's clock is about {abs(skew):.0f}s from etcd's"
                main.warning(("cluster",), cause, "keep both set by NTP")
        except EtcdError as error:
            report = main.error if error.key else main.warning
            report(("cluster", error.key or "etcd"), str(error))
    return None
