"""Wheels, and environments of their own to install them in."""

import subprocess
import sys
import sysconfig

from tests.support.harness import Pycron


def build_wheel(source, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target=wheel", "--directory", folder]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


class Installed(Pycron):
    """In an environment that is empty at first."""

    def __init__(self, folder):
        super().__init__(folder / "work", program=folder / "env/bin/pycron")
        self.python = folder / "env/bin/python"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
        (self.site,) = folder.glob("env/lib/*/site-packages")
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def borrow_dependencies(self):
        (self.site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def install(self, *arguments):
        pip = [sys.executable, "-m", "pip", "--python", self.python, "--disable-pip-version-check"]
        options = ["--no-compile", "--force-reinstall"]
        subprocess.run([*pip, "install", *options, *arguments], check=True, capture_output=True)
