"""The docs say what the code does."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import yaml

from dgm.settings import Settings
from tests.support import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )


def test_the_reference_is_up_to_date():
    made = runpy.run_path(str(ROOT / "docs/make_reference.py"))["page"]()
    assert (ROOT / "docs/reference.md").read_text() == made


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, _, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(#([^)]+))?\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "text", blocks("docs/problems.md", "yaml") + blocks("docs/models.md", "yaml")
)
def test_sample_settings_are_valid(text):
    given = yaml.safe_load(text)
    parsed = Settings.parse({"name": "sample", "score": {"direction": "minimize"}, **given})
    assert parsed.model_fields_set >= given.keys()


def test_the_guide_to_writing_a_problem_works(tmp_path, monkeypatch):
    guide = (ROOT / "docs/problems.md").read_text()
    scorer, in_process = blocks("docs/problems.md", "python")
    for line in guide.split("\n\n")[2].splitlines():
        program, *words = shlex.split(line)
        if program == "cd":
            monkeypatch.chdir(*words)
            Path("scoring/score.py").write_text(scorer)
            Path("problem.yaml").write_text(blocks("docs/problems.md", "yaml")[0])
        else:
            cli(*words)
    assert (tmp_path / "curve/winner/solution.py").exists()
    exec(in_process, names := {})
    assert names["run"].best.score < 0.1
