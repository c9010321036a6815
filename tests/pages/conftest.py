import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from pages_rig import Rig
from playwright.sync_api import Browser, Page, expect, sync_playwright

PATIENCE_MILLISECONDS = 120_000


@pytest.fixture
def rig(tmp_path: Path) -> Iterator[Rig]:
    rig = Rig(tmp_path)
    yield rig
    rig.stop()


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need `chromium` on the PATH"
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def errors() -> list[str]:
    """What the page complains of. A test removes what it expects."""
    return []


@pytest.fixture
def requests() -> list[str]:
    """The address of all that the page asks for."""
    return []


@pytest.fixture
def page(browser: Browser, errors: list[str], requests: list[str], rig: Rig) -> Iterator[Page]:
    """It takes `rig` so as to close first, before a dashboard that it polls has gone."""
    page = browser.new_page()
    page.set_default_timeout(PATIENCE_MILLISECONDS)
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    page.close()
    assert errors == []
