"""The short-lived program that reads a jobfile for a scheduler, and compiles it to stdout.

Its argument is the source. With none, it reads again the compiled jobfile that is on stdin.
A scheduler of an earlier version runs it too, so its name and its arguments must stay as they are.
"""

import gc
import sys

import msgspec

from pycron_cli.jobfile.load import read, read_again
from pycron_cli.model.config import Source
from pycron_cli.model.diagnostics import JobfileError
from pycron_cli.runtime.reload.compiled import CompiledJobfile, write_compiled, write_errors

if __name__ == "__main__":
    gc.disable()
    try:
        if len(sys.argv) > 1:
            reading = read(msgspec.json.decode(sys.argv[1], type=Source), to_run=True)
        else:
            loaded = CompiledJobfile(0)
            reading = read_again(loaded.config, loaded.texts())
        write_compiled(1, reading.sound(), reading.texts)
    except JobfileError as error:
        write_errors(1, error)
