"""The short-lived program that reads a jobfile for a reload, and writes its parcel to stdout."""

import gc
import sys

import msgspec

from pycron_cli.jobfile.load import load
from pycron_cli.model.config import Source
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.runtime.parcel import pack

if __name__ == "__main__":
    gc.disable()
    try:
        pack(1, load(msgspec.json.decode(sys.argv[1], type=Source), to_run=True))
    except JobfileError as error:
        pack(1, error)
