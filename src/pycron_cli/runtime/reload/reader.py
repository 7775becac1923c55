"""The short-lived program that reads a jobfile for a scheduler, and compiles it to stdout.

A scheduler of an earlier version runs it too, so its name and its argument must stay as they are.
"""

import gc
import sys

import msgspec

from pycron_cli.jobfile.load import load
from pycron_cli.model.config import Source
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.runtime.reload.compiled import write_compiled

if __name__ == "__main__":
    gc.disable()
    try:
        write_compiled(1, load(msgspec.json.decode(sys.argv[1], type=Source), to_run=True))
    except JobfileError as error:
        write_compiled(1, error)
