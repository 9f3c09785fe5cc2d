"""A real browser for the tests of the web page."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 30_000
PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox", "firefox-esr")}


@pytest.fixture(scope="module")
def browser(pytestconfig):
    """For one module, since Playwright's event loop would get in the way of other tests' loops."""
    name = pytestconfig.getoption("browser")
    executable = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if not executable:
        pytest.skip(f"{name} is not on PATH")
    channel = "moz-firefox" if name == "firefox" else None  # a stock build, not Playwright's own
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright[name].launch(executable_path=executable, channel=channel)


@pytest.fixture
def page(browser, service):
    """Fails the test on a script error, or on a request that leaves this machine's services."""
    context = browser.new_context(base_url=service.url, viewport={"width": 1280, "height": 900})
    page = context.new_page()
    faults = []

    def note_console(entry):
        if entry.type == "error" and not entry.text.startswith("Failed to load resource"):
            faults.append(entry.text)

    def note_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:")):
            faults.append(request.url)

    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", note_console)
    page.on("request", note_request)
    yield page
    context.close()
    assert not faults
