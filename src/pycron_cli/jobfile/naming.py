"""A scheduler's name, which every command needs before it can find the state folder."""

import os
import re
from contextlib import suppress

from pycron_cli.jobfile.files import read_text
from pycron_cli.model.config import Source
from pycron_cli.model.diagnostics import JobfileError

_NAME_KEY = re.compile(r"""(?<![\w-])name["' \t]*=""")


def declared_name(source: Source) -> str | None:
    """`[settings] name`. A jobfile that cannot have one is not parsed."""
    if not (source.is_toml and os.path.isfile(source.path)):
        return None
    with suppress(JobfileError):
        text = read_text(source.path)
        if "settings" in (lower := text.lower()) and _NAME_KEY.search(lower):
            from pycron_cli.jobfile.load import read

            return read(source).config.settings.name
    return None
