"""What stands above every page: whether a scheduler runs, and what troubles it."""

import os
import shlex

from pycron_cli.jobfile.machine import machine_zone
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.model.text import one_line
from pycron_cli.reports.overview import jobfile_phrase
from pycron_cli.web.visit import Visit


def view(visit: Visit, allows_control: bool) -> object:
    found, scheduler = visit.overview, visit.overview.scheduler
    troubles, name, is_cluster = list(found.troubles), None, False
    try:
        config = visit.location.config()
        name, is_cluster = config.settings.name, bool(config.cluster)
    except JobfileError as error:
        troubles.append(jobfile_phrase(error))
    if scheduler and scheduler.file_changed:
        troubles.append("the file on disk is not the one loaded; `pycron reload` loads it")
    if scheduler:
        state = "stopping" if scheduler.stopping else "running"
    else:
        state = "frozen" if found.frozen else "stopped"
    return {
        "state": state,
        "name": name or os.path.basename(found.file),
        "start": f"pycron start {shlex.quote(found.file)}",
        "node": scheduler and scheduler.node,
        "cluster": is_cluster or bool(scheduler and scheduler.cluster),
        "troubles": list(dict.fromkeys(map(one_line, troubles))),
        "attention": sum(bool(job.concerns) for job in found.jobs) + len(found.undelivered),
        "control": allows_control,
        "zone": machine_zone().name,
        "now": visit.now,
    }
