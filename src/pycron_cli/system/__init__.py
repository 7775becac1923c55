"""The operating system: processes, signals, timers and files, by what each platform offers."""

import os

# PYCRON_PORTABLE=1 keeps to what any POSIX system has, so that Linux can test what macOS runs.
PORTABLE = bool(os.environ.get("PYCRON_PORTABLE"))
