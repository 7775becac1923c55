"""Sends one Apprise notification. It is a program of its own, as Apprise is large and can hang."""

import json
import sys

if __name__ == "__main__":
    from apprise import Apprise, NotifyFormat, NotifyType

    url, kind, title, body = json.load(sys.stdin.buffer)
    tone = NotifyType.SUCCESS if kind in ("success", "recovery") else NotifyType.FAILURE
    tone = NotifyType.INFO if kind == "output" else tone
    sent = Apprise(url).notify(body, title, notify_type=tone, body_format=NotifyFormat.TEXT)
    sys.exit(0 if sent else 1)
