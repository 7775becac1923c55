"""APScheduler 3 running shell commands, with a thread for each so that none waits for a pool."""

import json
import subprocess
import sys
from datetime import UTC

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.blocking import BlockingScheduler

with open(sys.argv[1]) as file:
    jobs = json.load(file)
scheduler = BlockingScheduler(
    executors={"default": ThreadPoolExecutor(500)},
    job_defaults={"misfire_grace_time": 60},
    timezone=UTC,
)
for fields, command in jobs:
    when = dict(zip(("second", "minute", "hour", "day", "month"), fields, strict=True))
    scheduler.add_job(subprocess.run, "cron", args=[command], kwargs={"shell": True}, **when)
scheduler.start()
