"""Names for crontab jobs. Each comes from its own line alone, so other lines cannot change it."""

import re
from binascii import crc32
from itertools import islice

_NOT_THE_JOB = re.compile(r"(cd|test|sleep|source|export|\.|\[\[?|if|fi)(\s|$)")
_WRAPPERS = frozenset(
    """bash chronic command dash env exec flock ionice nice node nohup perl php python python3 ruby
    sh sudo then time timeout zsh""".split()
)
_MOST_WORDS, _LONGEST = 3, 40


def job_name(command: str, identity: str) -> str:
    """Such as `manage-clearsessions-9f3c`: words for people, and a hash to tell twins apart."""
    return f"{words_for(command)}-{line_hash(identity)}"


def line_hash(identity: str) -> str:
    return f"{crc32(identity.encode()) & 0xFFFF:04x}"


def words_for(command: str) -> str:
    """Jobs that run straight from a crontab keep their history by this, so it must not change."""
    steps = [step.strip("({ \t") for step in re.split(r"&&|\|\||[;|]", command[:2000])]
    named = (_slug(step) for step in steps if not _NOT_THE_JOB.match(step))
    return next(filter(None, named), "job")


def _slug(step: str) -> str:
    words = (word.strip("'\"(){}") for word in re.split("[<>#]", step)[0].split())
    stems = (
        re.sub(r"\.\w{1,4}$", "", word.rstrip("/").rpartition("/")[2])
        for word in words
        if "=" not in word and not word.endswith(".lock")
    )
    telling = (stem for stem in stems if re.match(r"[^\W\d]", stem) and stem not in _WRAPPERS)
    slug = re.sub(r"[\W_]+", "-", "-".join(islice(telling, _MOST_WORDS))).lower()
    return slug[:_LONGEST].strip("-")
