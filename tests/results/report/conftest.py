import pytest

from tests.results.report.browser import Browser, find_chromium
from tests.support import missing


@pytest.fixture(scope="session")
def chromium():
    if not all(find_chromium()):
        missing("Chromium and chromedriver are not both on the PATH")
    with Browser() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    """A test fails if its page logs an error, such as an exception or a breach of its policy."""
    chromium.requests()
    yield chromium
    chromium.get("data:,")
    chromium.emulate()
    assert chromium.get_log("browser") == []
