import functools

import pytest
from playwright.sync_api import sync_playwright

from browsing import CHROMIUM, LAPTOP, PHONE, Chromium, Reader
from firefox import FIREFOX, Firefox


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    """This returns a device's tab. Playwright holds an event loop, which other modules' tests must not find running."""
    is_firefox = request.param == "firefox"
    if not (FIREFOX if is_firefox else CHROMIUM):
        pytest.skip(f"no {request.param} on PATH")
    with sync_playwright() as playwright:
        program = Firefox(playwright, tmp_path_factory.mktemp("firefox")) if is_firefox else Chromium(playwright)
        yield functools.cache(lambda is_phone: Reader(program, PHONE if is_phone else LAPTOP))


@pytest.fixture
def opened(tab, reported):
    """This opens a report. Whatever a test does there, the page requests nothing, runs no word and has no error."""
    readers = []

    def open_report(device=LAPTOP, url=None):
        readers.append(tab(device is PHONE).open(url or reported.page.as_uri()))
        return readers[-1]

    yield open_report
    for reader in readers:
        assert reader.take_problems() == []
