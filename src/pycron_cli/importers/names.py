"""Names for imported jobs, which say what the job does and not what guards or wraps it."""

import re

from pycron_cli.jobfile.crontab.names import line_hash, words_for

_PROGRAM = r"(?<![\w./-])(?:/[\w/]*/)?"
_OPTIONS = r"(?:\s+-[^c\s]\S*(?:\s+[0-9.]+(?=\s))?)*"
_ASIDES = re.compile(
    "|".join(
        (
            rf"{_PROGRAM}(?:flock|setlock|lockf|chroot){_OPTIONS}\s+\S+",  # and its file
            rf"{_PROGRAM}(?:sudo|runuser|doas)(?:\s+-[^u\s]\S*)*\s+-u\s*\S+",  # and its user
            rf"{_PROGRAM}su(?:\s+-s\s+\S+|\s+-l?(?=\s))*\s+\w\S*(?:\s+-s\s+\S+)?",
            rf"{_PROGRAM}(?:run-one|cronic|setsid|stdbuf|xvfb-run|systemd-cat)\b",
            r"(?<!\S)(?:-l?c|else|do)\s+[\"']?",
        )
    )
)
_PRELUDE = re.compile(
    r"(^|[;&|])[\s({!]*+(?:/[\w/]*/)?"
    r"(?:command -v|which|type|hash|test|\[|cd|sleep|umask|ulimit|set|mkdir|pgrep|pidof|mountpoint"
    r"|on_ac_power|exit|perl -e)(?![\w.-])[^;&|]*"
)


def imported_name(command: str, identity: str) -> str:
    """The same as the line has when it is run from its crontab, wherever that one is telling."""
    bare = _PRELUDE.sub(r"\1", _ASIDES.sub(_cut, command[:2000]))
    words = words_for(bare)
    return f"{words_for(command) if words == 'job' else words}-{line_hash(identity)}"


def _cut(aside: re.Match[str]) -> str:
    """What follows is a command of its own, unless this was a plain option of another program."""
    is_option = aside[0].startswith("-") and aside[0][-1] not in "\"'"
    return aside[0] if is_option else ";"


def plain_name(text: str) -> str:
    """A unit's or script's own name, in the characters that a job's may have."""
    return re.sub(r"[^\w-]+", "-", text).strip("-").encode()[:150].decode(errors="ignore") or "job"
