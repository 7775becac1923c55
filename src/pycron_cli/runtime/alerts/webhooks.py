"""A message as each chat service wants it: within its limit, and as text that it will not obey."""

import re
from base64 import b64encode
from urllib.parse import urlsplit

import msgspec

from pycron_cli.model.config import WebhookFormat
from pycron_cli.runtime.alerts.http import Post
from pycron_cli.runtime.alerts.message import Message

# Each is matched against the host and path. Mattermost is known by its path, as anyone may host it.
_ADDRESSES: dict[WebhookFormat, str] = {
    "slack": r"hooks\.slack(-gov)?\.com/.*|(\w+\.)?discord(app)?\.com/api/.*/slack",
    "discord": r"(\w+\.)?discord(app)?\.com/api/.*",
    "google_chat": r"chat\.googleapis\.com/.*",
    "teams": r"[^/]+\.(webhook\.office\.com|logic\.azure\.(com|us)|api\.powerplatform\.com)/.*",
    "mattermost": r".*/hooks/[a-z0-9]{26}",
    "ntfy": r"ntfy\.[^/]+/.+",
}
# In bytes, which are never fewer than the characters that most of them count.
_LIMITS = {
    "slack": 4000,
    "discord": 2000,
    "google_chat": 4096,
    "teams": 4000,  # its limit is 28 KB for the whole card, and JSON's escapes add to the text
    "mattermost": 4000,
    "ntfy": 4000,
}
# What would end a code block, or mention someone even inside one.
_LIVE = re.compile(r"`(?=`)|<(?=[!@#/]|\w+[/:>])|@(?=everyone|here|channel|all)", re.IGNORECASE)


def format_of(url: str) -> WebhookFormat:
    try:
        parts = urlsplit(url)
    except ValueError:
        return "json"
    address = f"{parts.hostname}{parts.path.rstrip('/')}"
    return next((name for name, each in _ADDRESSES.items() if re.fullmatch(each, address)), "json")


def inert(text: str) -> str:
    """A zero-width space breaks each thing that a service would act on."""
    return _LIVE.sub("\\g<0>\u200b", text)


def post_for(form: WebhookFormat, message: Message) -> Post:
    if form == "json":
        return Post(message.as_json())
    room = _LIMITS[form]
    while len((text := _wrapped(form, message.as_text(room))).encode()) > _LIMITS[form]:
        room = room * 9 // 10
    match form:
        case "ntfy":
            return _ntfy(message, text)
        case "slack":
            body: object = {"text": text, "mrkdwn": False, "unfurl_links": False}
        case "discord":
            body = {"content": text, "allowed_mentions": {"parse": []}}
        case "teams":
            body = _adaptive_card(text)
        case _:
            body = {"text": text}
    return Post(msgspec.json.encode(body))


def _wrapped(form: WebhookFormat, text: str) -> str:
    if form == "slack":
        return inert(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
    return text if form == "ntfy" else inert(text) if form == "teams" else _code_block(text)


def _code_block(text: str) -> str:
    return f"```\n{inert(text)}\n```"


def _ntfy(message: Message, text: str) -> Post:
    title = b64encode(message.summary[:200].encode()).decode()
    headers = {
        "Content-Type": "text/plain; charset=utf-8",
        "Title": f"=?UTF-8?B?{title}?=",
        "Priority": "high" if message.is_bad_news else "default",
    }
    return Post(text.encode(), headers)


def _adaptive_card(text: str) -> object:
    """A TextBlock would read Markdown, and a TextRun does not."""
    summary, _, rest = text.partition("\n\n")
    runs = [{"text": summary, "weight": "Bolder"}, {"text": rest, "fontType": "Monospace"}]
    card = {
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun"} | run]} for run in runs],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}
