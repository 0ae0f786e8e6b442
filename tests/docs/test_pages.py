"""What holds for every page of the docs."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from dgm.cli import app
from tests.docs.pages import DOCS, PAGES, ROOT, follow, read

BESIDE_THE_SITE = ["../README.md", "../CONTRIBUTING.md"]
WITH_THEIR_OWN_TEST = {
    page
    for test in ROOT.glob("tests/**/test_*.py")
    for page in re.findall(r'follow\(\s*"(.+?)"', test.read_text())
}


@pytest.mark.parametrize("page", [page for page in PAGES if page not in WITH_THEIR_OWN_TEST])
def test_a_reader_can_follow_it(page):
    follow(page)


@pytest.mark.parametrize("page", PAGES + BESIDE_THE_SITE)
def test_its_commands_and_their_flags_exist_even_where_they_are_not_run(page):
    known = typer.main.get_command(app).commands
    scripts = "".join(block.text for block in read(page) if block.language == "sh")
    for line in re.findall(r"^dgm (\w.*)", scripts.replace("\\\n", ""), re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        flags = {flag for option in known[name].params for flag in option.opts} | {"--help"}
        assert {word.split("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= flags


def test_the_site_builds_and_its_links_lead_somewhere():
    build = [sys.executable, "-m", "mkdocs", "build", "--site-dir", Path("site").resolve()]
    subprocess.run(build, cwd=ROOT, check=True)
    assert all(Path("site", page).with_suffix(".html").exists() for page in PAGES)


@pytest.mark.parametrize("page", BESIDE_THE_SITE)
def test_links_from_beside_the_site_lead_somewhere(page):
    text = (DOCS / page).read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", text):
        assert (ROOT / path).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_pages_that_are_made_from_the_code_are_up_to_date():
    for page, make in runpy.run_path(str(DOCS / "make_reference.py"))["PAGES"].items():
        assert (DOCS / page).read_text() == make()
