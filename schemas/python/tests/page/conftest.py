import shutil
from collections.abc import Iterator
from typing import Any

import pytest
from driver import PATIENCE, Driver
from playwright.sync_api import Browser, Page, expect, sync_playwright
from served import Served

expect.set_options(timeout=PATIENCE * 1000)


# Playwright keeps an event loop running, which other tests must not find.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "the page's tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails the test if a script throws, breaks the policy, or asks another origin."""
    faults: list[str] = []
    origins: set[str] = set()
    with browser.new_context(ignore_https_errors=True, locale="en-US") as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: origins.add(request.url.split("/")[2]))
        page.on(
            "console",
            lambda line: faults.extend([line.text] if "Security Policy" in line.text else []),
        )
        yield page
        assert not faults
        assert origins == {page.url.split("/")[2]}


@pytest.fixture
def driver(cluster: Any, served: Served, task: str) -> Iterator[Driver]:
    """It leaves no round open."""
    driver = Driver(cluster.operator_link(), served.ca, task)
    yield driver
    if left := driver.state().get("open"):
        driver.ask("POST", "commands", json={"round": left["round"], "abort": {}})
