import tempfile
import threading
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.harness import Pycron  # noqa: E402
from tests.support.receiver import Receiver  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to one worker, so that it is made once."""
    for item in items:
        if costly := [name for name in ("browser", "site", "wheels") if name in item.fixturenames]:
            item.add_marker(pytest.mark.xdist_group(costly[0]))


@pytest.fixture
def pycron(tmp_path):
    instance = Pycron(tmp_path)
    yield instance
    instance.close()


@pytest.fixture
def in_the_open():
    """Outside pytest's own folders, which other users cannot enter."""
    with tempfile.TemporaryDirectory() as folder:
        instance = Pycron(Path(folder))
        yield instance
        instance.close()


@pytest.fixture(params=["native", "portable"])
def anywhere(request, pycron):
    """Once on this system's own code, and once on the code that macOS runs."""
    if request.param == "portable":
        pycron.env["PYCRON_PORTABLE"] = "1"
    return pycron


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
