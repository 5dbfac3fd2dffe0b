"""A real Chromium. Tests ask for the `page` fixture.

Playwright's objects belong to one event loop and each test has its own, so the worker keeps one
Chromium process and every test connects to it.
"""

import os
import re
import shutil
import signal
import subprocess
import time

import pytest
from playwright.async_api import async_playwright, expect

expect.set_options(timeout=20_000)

_FLAGS = (
    "--headless",
    "--remote-debugging-port=0",
    # Containers seldom allow the sandbox, and the browser opens only the tests' own pages.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    """The address of this worker's Chromium."""
    program = shutil.which("chromium")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    profile = f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"
    log = tmp_path_factory.mktemp("chromium-log") / "stderr"
    with log.open("w") as stderr:
        process = subprocess.Popen(
            [program, *_FLAGS, profile, "about:blank"], stderr=stderr, start_new_session=True
        )
    try:
        yield _address(process, log)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _address(process, log):
    while not (found := re.search(r"DevTools listening on (\S+)\n", log.read_text())):
        assert process.poll() is None, log.read_text()
        time.sleep(0.05)
    return found[1]


@pytest.fixture
async def page(browser):
    """A tab with no cookies. A script error or a breach of the page's policy fails the test."""
    faults = []

    def logged(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    async with async_playwright() as playwright:
        chromium = await playwright.chromium.connect_over_cdp(browser)
        context = await chromium.new_context(viewport={"width": 1280, "height": 800})
        context.set_default_timeout(20_000)
        context.on("weberror", lambda fault: faults.append(str(fault.error)))
        context.on("console", logged)
        yield await context.new_page()
        await context.close()
    assert faults == []
