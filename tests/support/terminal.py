import subprocess
import tempfile

from tests.support import needs
from tests.support.harness import until


class Terminal:
    """A command in a tmux server of its own."""

    def __init__(self, pycron, command, columns=100):
        self._folder = tempfile.TemporaryDirectory()
        self._tmux = [
            needs.program("tmux", "tmux"),
            "-u",
            "-f",
            "/dev/null",
            "-S",
            f"{self._folder.name}/s",
        ]
        env = pycron.env | {
            "PYCRON_STATE_DIR": str(pycron.state),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
        }
        start = ["new-session", "-d", "-x", str(columns), "-y", "40", command]
        subprocess.run([*self._tmux, *start], cwd=pycron.folder, env=env, check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        subprocess.run([*self._tmux, "kill-server"], capture_output=True)
        self._folder.cleanup()

    def type(self, *keys):
        subprocess.run([*self._tmux, "send-keys", "--", *keys], check=True)

    def screen(self):
        return subprocess.check_output([*self._tmux, "capture-pane", "-p"], encoding="utf-8")

    def wait_for(self, text):
        try:
            return until(lambda: text in (screen := self.screen()) and screen)
        except AssertionError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.screen()}") from None
