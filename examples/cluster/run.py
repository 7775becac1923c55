"""Start etcd and three pycron nodes on loopback. Ctrl-C stops them and deletes their files.

Run it with the Python that pycron is installed in. Kill a node by its pid, and watch the others
take over its slots.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path


def free_url():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


def start(stack, command, **options):
    # In its own session, so that Ctrl-C reaches only this script, which stops etcd last.
    process = stack.enter_context(subprocess.Popen(command, start_new_session=True, **options))
    stack.callback(process.terminate)
    return process


def relay(name, node):
    with suppress(ValueError, BrokenPipeError):
        for line in node.stdout:
            sys.stdout.write(f"{name} {line}")
            sys.stdout.flush()


def main():
    if not shutil.which("etcd"):
        sys.exit("This needs etcd: apt install etcd-server, or brew install etcd")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    jobfile, url, peer = Path(__file__).with_name("jobs.toml"), free_url(), free_url()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="pycron-"))
        etcd = [
            "etcd", f"--data-dir={folder}/etcd", "--auto-compaction-retention=10m",
            f"--listen-client-urls={url}", f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]  # fmt: skip
        server = start(stack, etcd, stderr=subprocess.DEVNULL)
        for name in ("node-1", "node-2", "node-3"):
            command = [sys.executable, "-m", "pycron_cli", "run", jobfile]
            env = os.environ | {"ETCD_URL": url, "PYCRON_NODE": name}
            env["PYCRON_STATE_DIR"] = f"{folder}/{name}"
            node = start(stack, command, env=env, stdout=subprocess.PIPE, text=True)
            print(f"{name} is pid {node.pid}", flush=True)
            threading.Thread(target=relay, args=(name, node), daemon=True).start()
        server.wait()


if __name__ == "__main__":
    main()
