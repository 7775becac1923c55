"""The keeper's own program. Its arguments are the state folder, its id, and its socket."""

import gc
import os
import socket
import sys

from pycron_cli.processes.keeper import Keeper
from pycron_cli.store.folder import StateFolder
from pycron_cli.system.locale import undo_locale_coercion

if __name__ == "__main__":
    undo_locale_coercion()
    gc.freeze()
    sys.setswitchinterval(0.001)
    Keeper(StateFolder(sys.argv[1]), sys.argv[2]).run(socket.socket(fileno=int(sys.argv[3])))
    os._exit(0)  # without teardown, which would wait for a thread that a dead mount has stuck
