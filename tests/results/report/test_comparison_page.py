import re
import shutil
from pathlib import Path

import pytest

import dgm
from dgm.comparison.page import Site, write_report
from dgm.results.report.view import viewing
from tests.comparison.walks import step, walk

ARM = "<i>50% / #1?"


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    arms = {ARM: {"mutate": step(100)}, "raises": {"mutate": lambda files, rng: 1 / 0}}
    out = tmp_path_factory.mktemp("study") / "c"
    found = dgm.compare(walk(), arms=arms, seeds=1, attempts=1, target=1000, jobs=1, out=out)
    shutil.rmtree(out / "arms/raises/seed-0")
    return found


def follow_the_link(browser):
    assert browser.texts("#runs a") == ["seed 0"]
    browser.one("#runs a").click()
    browser.wait_for("#details h2", "Attempt 1 ")


def test_the_saved_page_fits_a_phone_and_leads_into_its_runs(browser, comparison, tmp_path):
    write_report(comparison, tmp_path / "a #1.html")
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        browser.get((tmp_path / "a #1.html").as_uri())
        assert browser.one("html").get_property("scrollWidth") <= 360
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    (text,) = browser.texts("main")
    assert "raises is broken: every attempt failed" in text
    assert ARM in text
    assert "not reached" in text
    assert not re.search(r"\binf\b|\bnan\b|<NA>|\de\+\d", text, re.IGNORECASE)
    follow_the_link(browser)


def test_the_served_page_leads_into_its_runs(browser, comparison):
    site = Site(comparison.path)
    with viewing(site, 0) as url:
        browser.get(url)
        follow_the_link(browser)
        browser.get("data:,")
    assert [site(path) for path in ("/runs/1/0/", "/runs/2/0/", "/runs/0/1/")] == [None] * 3


def test_a_comparison_of_the_first_release_has_a_page():
    page = Site(Path(__file__).parents[2] / "frozen/format-1/comparison")("/")
    assert "Best score against time" in page
    assert "Only their outcomes are kept" in page
