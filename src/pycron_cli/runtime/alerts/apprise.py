"""Sends one Apprise notification. It is a program of its own, as Apprise is large and can hang."""

import json
import sys

if __name__ == "__main__":
    from apprise import Apprise, NotifyFormat, NotifyType

    url, tone, title, body = json.load(sys.stdin.buffer)
    sent = Apprise(url).notify(
        body, title, notify_type=NotifyType(tone), body_format=NotifyFormat.TEXT
    )
    sys.exit(0 if sent else 1)
