"""systemd's ways of writing words, truth values, spans and environment files."""

import re

from pycron_cli.schedule.errors import InvalidValueError

_WORD = re.compile(r"""(?:[^\s"'\\]++|\\.?|"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')++|(\S)""")
_PIECE = re.compile(r""""((?:[^"\\]++|\\.)*+)"|'((?:[^'\\]++|\\.)*+)'|((?:[^"'\\]++|\\.?)++)""")
_ESCAPE = re.compile(
    rb"\\(?:x([0-9a-fA-F]{2})|([0-3][0-7]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|(.))"
)
_LETTERS = dict(zip(b"abfnrtvs\\\"'", b"\a\b\f\n\r\t\v \\\"'", strict=True))
_SPAN_PART = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*([A-Za-zµ]*)\s*")
_SECONDS = {
    name: seconds
    for names, seconds in {
        "us usec µs": 1e-6, "ms msec": 1e-3, " s sec second seconds": 1,
        "m min minute minutes": 60, "h hr hour hours": 3600, "d day days": 86400,
        "w week weeks": 604800, "M month months": 2629800, "y year years": 31557600,
    }.items()
    for name in names.split(" ")
}  # fmt: skip
_ENV_LINE = re.compile(
    r"""\s+|[#;].*|(?P<name>[^=\n]++)=[ \t]*+"""
    r"""(?P<quoted>(?:(?:'[^']*+'|"(?:[^"\\]++|\\[\s\S])*+")[ \t]*+)*+)"""
    r"""(?P<bare>(?:[^\\\n]++|\\[\s\S])*+)|.+"""
)
_ENV_QUOTED = re.compile(r"""'([^']*+)'|"((?:[^"\\]++|\\[\s\S])*+)\"""")
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def raw_words(text: str) -> list[str]:
    """Still with their quotes and backslashes."""
    found = list(_WORD.finditer(text))
    if any(match[1] for match in found):
        raise InvalidValueError("a quote is not closed", "close it")
    return [match[0] for match in found]


def words(text: str) -> list[str]:
    return list(map(unquoted, raw_words(text)))


def unquoted(word: str) -> str:
    return unescaped("".join("".join(piece) for piece in _PIECE.findall(word)))


def unescaped(text: str) -> str:
    """As in C. An escape that systemd does not know keeps its backslash."""

    def meaning(match: re.Match[bytes]) -> bytes:
        if match[5]:
            return bytes([_LETTERS[match[5][0]]]) if match[5][0] in _LETTERS else match[0]
        if match[1] or match[2]:
            return bytes([int(match[1], 16) if match[1] else int(match[2], 8)])
        return chr(int(match[3] or match[4], 16)).encode()

    try:
        return _ESCAPE.sub(meaning, text.encode()).decode()
    except UnicodeError:
        raise InvalidValueError("an escape does not give UTF-8 text") from None


def is_true(text: str) -> bool:
    return text.lower() in ("1", "yes", "y", "true", "t", "on")


def is_false(text: str) -> bool:
    return text.lower() in ("0", "no", "n", "false", "f", "off")


def span(text: str) -> float | None:
    """In seconds. None stands for infinity."""
    if text == "infinity":
        return None
    parts = _SPAN_PART.findall(text[:100])
    if not parts or _SPAN_PART.sub("", text) or any(unit not in _SECONDS for _, unit in parts):
        raise InvalidValueError(f'"{text[:40]}" is not a time span', 'write one such as "5min"')
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def environment_file(text: str) -> dict[str, str]:
    """Unlike in a dotenv file, `;` starts a comment, and `#` after a value does not."""
    variables = {}
    for match in _ENV_LINE.finditer(text):
        if VARIABLE_NAME.fullmatch(name := (match["name"] or "").strip()):
            quoted = (
                single + re.sub(r'\\(?:\n|(["\\`$]))', r"\1", double)
                for single, double in _ENV_QUOTED.findall(match["quoted"])
            )
            variables[name] = "".join(quoted) + re.sub(
                r"\\(?:\n|(.))", r"\1", match["bare"].rstrip()
            )
    return variables
