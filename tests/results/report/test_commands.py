import signal

import pytest
from typer.testing import CliRunner

import dgm
from dgm.cli import app
from tests.results.scripted import valley
from tests.support import cli, start

ARM = "<img src=x onerror=attacked=1>"


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    problem = {
        "files": {"x": "0"},
        "mutate": lambda files, rng: {"x": str(int(files["x"]) + rng.integers(-2, 3))},
        "score": lambda files: int(files["x"]),
    }
    out = tmp_path_factory.mktemp("study") / "comparison"
    arms = {ARM: "archive"}
    return dgm.compare(problem, ["greedy"], arms=arms, seeds=1, attempts=10, jobs=1, out=out)


def test_the_commands_read_the_newest_run_and_say_what_they_wrote(tmp_path):
    (tmp_path / ".dgm").mkdir()
    valley(tmp_path / ".dgm" / "run")
    for arguments, made in [
        (["export", "--id", "2", "--to", "out"], "out"),
        (["plot", "--kind", "progress"], "plots/progress.png"),
        (["report"], "report.html"),
    ]:
        done = cli(*arguments, cwd=tmp_path)
        assert done.stderr == ""
        assert done.stdout.endswith(f" {made}\n")
        assert (tmp_path / made).exists()
    assert "--force" in cli("export", "--to", "out", status=2, cwd=tmp_path).stderr
    assert (tmp_path / "out" / "x.txt").read_text() == "2\n"


def test_a_comparison_has_a_plot_and_a_report(browser, comparison, tmp_path):
    plot, report = (CliRunner().invoke(app, [c, str(comparison.path)]) for c in ("plot", "report"))
    assert (plot.exit_code, report.exit_code) == (0, 0)
    assert plot.stdout == "Wrote plots/comparison.png\n"
    browser.get((tmp_path / "report.html").as_uri())
    assert comparison.verdict in browser.one("main").text
    assert browser.texts("td").count(ARM) == 2
    assert browser.one("img").get_property("naturalWidth") > 0
    assert browser.requests() == {(tmp_path / "report.html").as_uri()}


def test_view_serves_until_it_is_interrupted(browser, comparison):
    with start("view", comparison.path) as view:
        try:
            browser.get(view.stdout.readline().split()[1])
            browser.wait_for("main", comparison.verdict)
            browser.get("data:,")
        finally:
            view.send_signal(signal.SIGINT)
        assert (view.wait(), view.stdout.read()) == (130, "")
