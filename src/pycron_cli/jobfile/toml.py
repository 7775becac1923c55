"""TOML text to a `Document`: syntax errors with hints, and the line of every key."""

import re
from collections.abc import Iterator
from itertools import islice

import tomli

from pycron_cli.jobfile.document import Document, KeyPath
from pycron_cli.jobfile.files import MAX_JOBS, too_many_jobs

_MOST_SYNTAX_ERRORS = 20
_KEY_AS_TUPLE = re.compile(r"\('(.*)',?\)")
_LARGEST_REPARSED = 200_000

_STRING = (
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"{3,5}|\'\'\'.*?\'{3,5}|"(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+\''''
)
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|[\w-]+|[\[\]{{}}=,\n]", re.DOTALL)
_ASSIGNMENT = re.compile(r"\s*[\w.\"'-]+\s*[=:]")
_JOB = re.compile(
    r"^[ \t]*+(?:\[jobs\.[^.\]\n]++\]|[^#\n=]++=[ \t]*+\{[^\n]*?command *=|[\w.-]+\.command *=)",
    re.MULTILINE,
)
_HINTS = (
    (
        r"^\s*(@\w+|([\d*][\d*,/-]*\s+){2})",
        "this looks like a crontab: `pycron import` converts one",
    ),
    (r"^\s*```", "remove the line: it is Markdown"),
    ("[\u201c\u201d\u2018\u2019]", "replace the curly quotes with straight ones"),
    (
        "[\u00a0\u200b\u2009\u202f\u3000\ufeff]",
        "retype the line: it holds an invisible or unusual space",
    ),
    (r"(?i)=\s*(true|false|yes|no|on|off)\s*(#.*)?$", "write true or false, in lower case"),
    (r"""=\s*"[^"]*\\[^"\\nt]""", "put text with a backslash in 'single quotes', or double it"),
    (r"^\s*[\w-]+\s*:", "write key = value"),
    (r"""=\s*[^\s"'\[{]""", 'put text in quotes, as in timeout = "2h"'),
    (
        r"""=\s*(".*"[^\s,\]}#].*"|'.*'[^\s,\]}#].*')""",
        "put text that holds quotes in '''triple quotes'''",
    ),
    (r"""=\s*("[^"]*|'[^']*)$""", "close the quote"),
    (r"^\s*\[", 'a job starts with [jobs.NAME]; quote a name that is not ASCII: [jobs."café"]'),
)


def parse_toml(path: str, text: str) -> Document:
    if text.count("\n") > MAX_JOBS and next(islice(_JOB.finditer(text), MAX_JOBS, None), None):
        raise too_many_jobs(path)
    readable = text
    document: Document = Document(
        path, text, lambda: key_lines(readable) if document.tables else {}
    )
    for _ in range(_MOST_SYNTAX_ERRORS):
        try:
            document.tables = tomli.loads(readable)
            break
        except tomli.TOMLDecodeError as error:
            rest = _report_and_skip(document, readable, error)
        except (RecursionError, ValueError):
            document.at_line("error", None, "holds a value that is too long or too deeply nested")
            rest = None
        document.damaged = True
        if rest is None:
            break
        readable = rest
    return document


def _report_and_skip(document: Document, text: str, error: tomli.TOMLDecodeError) -> str | None:
    """The text without the bad line, if that line stands alone and so the rest can be checked."""
    lines = text.split("\n")
    index = error.lineno - 1
    while index and not lines[index].strip() and error.pos >= len(text.rstrip()):
        index -= 1
    line = lines[index]
    alone = len(text) <= _LARGEST_REPARSED and _ASSIGNMENT.match(line) and _parses(lines[:index])
    if alone or not document.damaged:
        words = _KEY_AS_TUPLE.sub(lambda key: '"' + key[1].replace("', '", ".") + '"', error.msg)
        cause = f"not valid TOML: {words[:1].lower()}{words[1:]}"
        document.at_line("error", index + 1, cause, _hint(error.msg, line[:1000]))
    return "\n".join([*lines[:index], "", *lines[index + 1 :]]) if alone else None


def _hint(message: str, line: str) -> str:
    if "twice" in message or "overwrite" in message or "Duplicate" in message:
        return "it is already defined above: remove or rename one"
    if "Unclosed" in message or "Unterminated" in message:
        return "close the bracket or quote, here or above, and put commas between items"
    return next((hint for pattern, hint in _HINTS if re.search(pattern, line)), "write key = value")


def _parses(lines: list[str]) -> bool:
    try:
        tomli.loads("\n".join(lines))
    except tomli.TOMLDecodeError:
        return False
    return True


def key_lines(text: str) -> dict[KeyPath, int]:
    """The first line on which each key of valid TOML appears. No TOML parser reports these."""
    found: dict[KeyPath, int] = {}
    for key, line in _walk(text):
        if key:
            found.setdefault(key, line)
    return found


def statements(text: str) -> Iterator[tuple[KeyPath, range]]:
    """Each header and assignment of valid TOML: the last key that it names, and its lines."""
    first, last_key = 0, None
    for key, line in _walk(text + "\n", inside_values=False):
        if key:
            first, last_key = line, key
        elif last_key:
            yield last_key, range(first, line + 1)
            last_key = None


def _walk(text: str, inside_values: bool = True) -> Iterator[tuple[KeyPath | None, int]]:
    """Each key, in full, with its line; and None at the end of each statement."""
    line = 1
    table: KeyPath = ()
    key: KeyPath = ()
    opened: list[tuple[str, KeyPath]] = []  # the brackets of values, and whose value each is
    in_value = False
    for token in _TOKEN.findall(text):
        if token == "=":
            in_value = True
        elif token in ("[", "{"):
            opened += [(token, key)] if in_value else []
            key, in_value = key if in_value else (), in_value and token == "["
        elif token in ("]", "}") and opened:
            key, in_value = opened.pop()[1], True
        elif token == "]":
            table = key
        elif token == "," and opened:
            key, in_value = opened[-1][1], opened[-1][0] == "["
        elif token == "\n" and not opened:
            key, in_value = table, False
            yield None, line
        elif not in_value and token[0] not in "#\n":
            key += (next(iter(tomli.loads(f"{token}=0"))) if token[0] in "\"'" else token,)
            if inside_values or not opened:
                yield key, line
        line += token.count("\n")
