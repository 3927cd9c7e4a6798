import os
import shutil

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
QUIET += ["--disable-quic", "--no-first-run"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    found = [path for name in ("chromium", "google-chrome") if (path := shutil.which(name))]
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
