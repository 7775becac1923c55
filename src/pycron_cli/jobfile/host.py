"""Facts about this host on which checking a job and running it must agree."""

import os
import pwd

from pycron_cli.model.job import Job

CRON_PATH = "/usr/bin:/bin"


def inherits_env(job: Job) -> bool:
    if job.inherit_env is not None or not job.user:
        return job.inherit_env is not False
    try:
        return pwd.getpwnam(job.user).pw_uid == os.geteuid()
    except KeyError:
        return False


def find_sendmail() -> str | None:
    from shutil import which  # its compression imports would weigh on the scheduler

    return which("sendmail") or which("sendmail", path="/usr/sbin:/usr/lib")
