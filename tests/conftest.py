import shutil
import subprocess
import sys

import pytest

from harness.model.samples import Samples
from r_bridge import session


@pytest.fixture(scope="session")
def r():
    """The managed R. A test that needs it fails, and is not skipped, when it cannot be had."""
    return session()


@pytest.fixture(scope="session")
def samples(r):
    return Samples(r)


@pytest.fixture(scope="session")
def robconform():
    def run(*arguments, cwd=None):
        command = [sys.executable, "-m", "harness", *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)

    return run


@pytest.fixture(scope="module")
def open_page():
    """Opens a file in headless Chromium. Gives the page, and a list that gathers errors, dialogs and requests."""
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert chromium, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def opened(path, width=1100):
            page, trouble = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda what: trouble.append(what))
            page.on("request", lambda r: r.url.startswith((path.as_uri(), "data:")) or trouble.append(r.url))
            page.goto(path.as_uri())
            page.wait_for_selector("html.ready")
            return page, trouble

        yield opened
        browser.close()
