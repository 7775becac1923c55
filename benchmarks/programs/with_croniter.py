"""What `pycron next --cron EXPR --tz ZONE --from TIME -n N --json` prints."""

import json
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

from croniter import croniter

expression, zone, start, count = sys.argv[1:]
slots = croniter(expression, datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)))
for _ in range(int(count)):
    print(json.dumps({"job": None, "time": slots.get_next(datetime).isoformat()}, separators=",:"))
