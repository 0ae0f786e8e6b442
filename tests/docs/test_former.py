"""The docs say what the code does."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from textwrap import indent

import pytest
import typer
import yaml

import dgm
from dgm.cli import app
from dgm.problems.improve.document import parse_document
from dgm.problems.improve.settings import settings_of
from dgm.settings.schema import Settings
from tests.support import ADD_ONE, cli, strict_json, write_problem

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )


def commands(page):
    """The words after `dgm` in each command of a page's code blocks."""
    text = (ROOT / page).read_text()
    lines = re.findall(r"^    (.*)", text, re.MULTILINE) + "".join(blocks(page, "sh")).splitlines()
    found = [line.replace("[RUN]", "").replace("[--port N]", "") for line in lines]
    return [shlex.split(line, comments=True)[1:] for line in found if line.startswith("dgm ")]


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


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
def test_commands_and_their_flags_exist(page):
    Path("my-problem").mkdir()
    known = typer.main.get_command(app).commands
    for name, *words in commands(page):
        with chdir("."):
            assert known[name].make_context(name, words).params


@pytest.mark.parametrize(
    "text",
    [
        text
        for page in ("problems", "models", "objectives", "from-darwin-derby")
        for text in blocks(f"docs/{page}.md", "yaml")
    ],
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


@pytest.fixture
def studied():
    """The README's own problem after 50 attempts, in a repository."""
    cli("init", "my-problem")
    with chdir("my-problem"):
        git = (
            "git init -q; git add -A; git -c user.name=a -c user.email=a@b.invalid commit -qm Seed"
        )
        subprocess.run(git, shell=True, check=True)
        yield dgm.run(attempts=50, workers=2, window=2)


def test_the_guides_to_studying_and_exporting_a_run_work(studied):
    for page in ("docs/analysis.md", "docs/run-store.md"):
        exec(*blocks(page, "python"), {})
    for name, *words in commands("docs/analysis.md") + commands("docs/export.md"):
        if name != "view":
            cli(name, *words)
    assert Path("state/solution.py").read_text() == studied.best.files["solution.py"]
    made = ("plots/lineage.png", "figures/progress.pdf", "tree.svg", "report.html", "lineage/.git")
    assert all(map(os.path.exists, made))


def test_the_guide_to_comparing_gets_the_verdict_that_it_quotes():
    exec(*blocks("docs/compare.md", "python"), names := {})
    assert f"\n> {names['found'].verdict}\n" in (ROOT / "docs/compare.md").read_text()


def test_the_guide_to_your_own_loop_works():
    exec(*blocks("docs/ask-and-tell.md", "python"), names := {})
    assert names["search"].run.best.score > -0.5


def test_the_guide_to_trials_works():
    in_process, scorer = blocks("docs/trials.md", "python")
    exec(in_process, names := {})
    assert names["run"].status()["improved"]
    cli("init", "curve")
    with chdir("curve"):
        Path("scoring/score.py").write_text(scorer)
        for name, *words in commands("docs/trials.md"):
            cli(name, *words)
        assert 30 < dgm.open_run().status()["trials"] <= 60


def test_the_guide_to_steering_and_reuse_works():
    write_problem(".", mutator={"command": ADD_ONE})
    dgm.run(attempts=1, out="first").export("winner", id=0)
    for name, *words in commands("docs/steering.md"):
        cli(name, *words)
    assert "first: finished, best" in Path("ended.txt").read_text()
    assert dgm.open_run("second").best.score == dgm.open_run("first").best.score + 10


def test_the_example_with_a_front_offers_many_trade_offs():
    for name, *words in commands("docs/objectives.md"):
        cli(name, *words, *["-n", 60] * (name == "try"))
    front = dgm.open_run("table").front()
    assert front.entries.is_monotonic_increasing
    assert front.error.nunique() > 4
    assert all(map(os.path.exists, ("front.png", "front.csv", "chosen/knots.json")))


def test_the_sample_study_runs():
    write_problem("my-problem", mutator={"command": ADD_ONE}, files={"other.sh": "#!/bin/sh\n"})
    Path("study.yaml").write_text(*blocks("docs/compare.md", "yaml"))
    table = strict_json(cli("compare", "study.yaml", "--seeds", 1, "-n", 1, "--json").stdout)[
        "table"
    ]
    assert {row["arm"]: row["best"] for row in table} == {
        "archive": 1,
        "greedy": 1,
        "small": 1,
        "other-agent": 0,
    }


def test_the_sample_strategy_passes_its_sample_tests():
    Path("test_mine.py").write_text("\n".join(blocks("docs/strategies.md", "python")))
    said = subprocess.check_output([sys.executable, "-m", "pytest", "-q"], text=True)
    assert int(re.search(r"(\d+) passed", said)[1]) > 5


def test_the_sample_improve_md_is_read():
    whole, sandbox = blocks("docs/from-autoimprove.md", "markdown")
    text = whole.replace("## Instructions", f"{sandbox}\n## Instructions")
    settings = settings_of(parse_document(text, Path("improve.md")), "sample")
    assert (settings.stop.time, settings.sandbox.network) == (14400, True)


def test_the_sample_use_of_the_gateway_works(serve):
    code = indent(*blocks("docs/models.md", "python"), "    ")
    server = serve("7", "MARK: 10", "MARK: 0")
    model = {"model": "scripted", "base_url": server.url}
    problem = write_problem("p", f"def score(variant):\n{code}    return marks", mutator=model)
    assert dgm.run(problem, attempts=0).best.score == 7.5
