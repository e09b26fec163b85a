"""Chromium fixtures for testing HTML pages."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("google-chrome")
    if executable is None:
        pytest.fail("the pages are tested in Chromium, which is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_page(browser):
    """A function that opens an HTML file in the browser and returns the page.

    Teardown fails if the page logged an error or requested an external resource.
    """
    context = browser.new_context(viewport={"width": 1400, "height": 900}, offline=True)
    page, errors = context.new_page(), []

    def record_request(request):
        if request.resource_type != "document" and not request.url.startswith(("data:", "blob:")):
            errors.append(request.url)

    def open_file(path):
        page.goto(path.as_uri())
        return page

    page.on("request", record_request)
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield open_file
    context.close()
    assert errors == []
