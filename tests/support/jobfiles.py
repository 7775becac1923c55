from textwrap import dedent

from pycron_cli.jobfile.load import read
from pycron_cli.model.config import Source


def reading(text, path="/jobs/jobs.toml", system=False):
    return read(Source(path, system), drafts={path: dedent(text).removeprefix("\n")})


def config_of(text, **options):
    return reading(text, **options).sound()
