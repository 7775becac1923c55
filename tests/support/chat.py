"""Stand-ins for chat services. Each keeps its service's documented rules, and returns the text."""

import re
from email.header import decode_header


def outside_code_blocks(text):
    return "".join(text.split("```")[::2])


def slack(body, _):
    assert len(body["text"]) <= 4000 and body["mrkdwn"] is False and not body.get("link_names")
    assert not re.search("[<>]|&(?!amp;|lt;|gt;)", body["text"])
    return body["text"]


def discord(body, _):
    assert 0 < len(body["content"].encode("utf-16-le")) // 2 <= 2000
    assert body["allowed_mentions"] == {"parse": []} and not outside_code_blocks(body["content"])
    return body["content"]


def google_chat(body, _):
    assert body.keys() <= {"text", "cardsV2", "thread"} and len(body["text"]) <= 4096
    assert "<users/" not in body["text"] and not outside_code_blocks(body["text"])
    return body["text"]


def teams(body, headers):
    (attachment,) = body["attachments"]
    assert int(headers["Content-Length"]) <= 28_000 and body["type"] == "message"
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    card = attachment["content"]
    assert card["type"] == "AdaptiveCard" and card["version"] >= "1.2"
    runs = [run for block in card["body"] for run in block["inlines"]]  # a TextBlock has Markdown
    assert {run["type"] for run in runs} == {"TextRun"}
    return "\n".join(run["text"] for run in runs)


def mattermost(body, _):
    assert len(body["text"]) <= 16383 and not re.search("<[!@]", body["text"])
    assert not outside_code_blocks(body["text"])
    return body["text"]


def ntfy(body, headers):
    assert len(body.encode()) <= 4096  # or it becomes an attachment
    assert headers["Title"].isascii() and not headers["Markdown"]
    assert decode_header(headers["Title"])[0][0].decode() in body
    return body


SERVICES = {each.__name__: each for each in (slack, discord, google_chat, teams, mattermost, ntfy)}
