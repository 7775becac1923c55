import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import needs
from tests.support.harness import Pycron
from tests.web.site import JOBS, Site

expect.set_options(timeout=30_000)

# So that a test does not sit out a page's two seconds between updates.
HURRY = "const wait = setTimeout; setTimeout = (then, ms) => wait(then, ms === 2000 ? 400 : ms)"


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """With controls, and a scheduler whose first runs have ended."""
    pycron = Pycron(tmp_path_factory.mktemp("site"))
    try:
        pycron.run(JOBS, "--quiet")
        with Site(pycron, "--allow-control") as started:
            pycron.wait_for("finish", 2, job="noisy")
            pycron.wait_for("finish", job="second")
            yield started
    finally:
        pycron.close()


@pytest.fixture(scope="package")
def browser():
    chromium = needs.program("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """It fails the test on a script's error, an alert, or a breach of the security policy."""
    page, faults = browser.new_page(timezone_id="Europe/Berlin"), []
    page.add_init_script(HURRY)
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert not faults
