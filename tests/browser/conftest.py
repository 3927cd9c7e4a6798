import os
import shutil

import pytest
from filelock import FileLock

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
QUIET += ["--disable-quic", "--no-first-run"]
PROGRAMS = ["chromium-headless-shell", "chromium", "google-chrome"]  # The quickest first.


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    found = list(filter(None, map(shutil.which, PROGRAMS)))
    if not found:
        pytest.skip("needs Chromium on the PATH")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Root cannot have the sandbox.
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(
            executable_path=found[0], args=QUIET, chromium_sandbox=not is_root
        )
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A page the size of a projector's."""
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    """The whole website, built once by whichever of pytest's processes first asks for it."""
    pytest.importorskip("myst_nb", reason="needs the site extra")
    from tools import build_site

    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with FileLock(shared / "site.lock"):
        if not (shared / "site").exists():
            assert build_site.build(shared / "site") == 0
    return shared / "site"
