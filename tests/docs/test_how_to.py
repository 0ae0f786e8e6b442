"""The further how-to guides give the results that they describe."""

import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import dgm
from dgm.problems.improve.document import parse_document
from dgm.problems.improve.settings import settings_of
from dgm.results.plots.kinds import KINDS
from dgm.results.tables import TABLES
from tests.docs.pages import DOCS, blocks, follow
from tests.support import ADD_ONE, write_problem

IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in {"NAME": "Reader", "EMAIL": "reader@example.invalid"}.items()
}
BETTER_ROOT = """```python
# EVOLVE-BLOCK-START
def root_of_two():
    return 2**0.5
# EVOLVE-BLOCK-END
```"""


def git(*words):
    return subprocess.check_output(["git", *words], text=True)


def test_studying_a_run_leaves_its_figures_and_its_report():
    try:
        follow("how-to/study-a-run.md")
    finally:
        plt.close("all")
    assert all(map(os.path.exists, ("steps.pdf", "answers.png", "report.html")))


def test_the_reference_names_every_member_column_and_plot():
    page = (DOCS / "reference/analysis.md").read_text()
    for member in (name for name in dir(dgm.Run) if not name.startswith("_")):
        assert re.search(rf"`(run\.)?{member}[(`]", page), member
    for name, table in TABLES.items():
        row = re.search(rf"^\| \[?`{name}\(\)`.*\|(.*)\|$", page, re.MULTILINE)
        assert set(re.findall(r"`(\w+)`", row[1])) == set(table.columns) - {"id"}
    assert all(f"`{kind}`" in page.partition("## Plots")[2] for kind in KINDS)


def test_steering_adds_a_variant_and_later_runs_start_from_it():
    follow("how-to/steer.md")
    first, check, second = (dgm.open_run(f"curve/{name}") for name in ("first", "check", "second"))
    assert list(first.attempts().origin).count("added") == 1
    assert first.status()["attempts"] == 4
    assert check.best.score == first.best.score
    assert list(second.attempts().origin).count("seed") == 2


def test_ablation_has_the_columns_that_it_names():
    found = follow("how-to/ablation.md").names["found"]
    page = (DOCS / "how-to/ablation.md").read_text()
    assert all(f"`{column}`" in page for column in found.table().columns)
    assert "+WEIGHTS" in Path("curve/smallest.patch").read_text()


def test_each_export_holds_what_the_guide_says():
    follow("how-to/export.md", **IDENTITY)
    os.chdir("curve")
    best = dgm.open_run().best
    copies = {Path(folder, "solution.py").read_text() for folder in ("state", "winner", "lineage")}
    assert best.id > 0
    assert copies == {best.files["solution.py"], git("show", "dgm/winner:state/solution.py")}
    page = (DOCS / "how-to/export.md").read_text()
    assert all(f"`{table.stem}`" in page for table in Path("tables").iterdir())


def test_the_recipes_reach_tensorboard_and_mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")  # Its database takes long to set up.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    names = follow("how-to/tracking.md").names
    run, client = names["run"], names["mlflow"].MlflowClient()
    bests = run.attempts().score.cummax().tolist()
    logged = client.get_metric_history(names["logged"].info.run_id, "best")
    assert [(metric.step, metric.value) for metric in logged] == list(enumerate(bests))
    assert len(list(Path("mlruns").glob("*/*/metrics/best"))) == 2
    drawn = scalars(next(Path("boards/first").iterdir()).read_bytes())
    assert [drawn["best", step] for step in range(21)] == pytest.approx(bests)
    assert drawn["final/gain", 20] == pytest.approx(run.best.score + 3)


def scalars(data):
    """By tag and step, from a file of events that are each framed by a length and two checksums."""
    from tensorboardX.proto.event_pb2 import Event

    found = {}
    while data:
        (size,) = struct.unpack_from("<Q", data)
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        found |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    return found


def test_the_example_with_a_front_offers_many_trade_offs():
    front = follow("how-to/objectives.md").names["front"]
    assert front.entries.is_monotonic_increasing
    assert front.error.nunique() > 4
    assert all(map(os.path.exists, ("front.png", "front.csv", "chosen/knots.json")))


def test_the_slurm_script_starts_a_run_and_then_resumes_it(monkeypatch):
    """Without Slurm, so its signals are not tried here."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    write_problem("p", mutator={"command": ADD_ONE})
    for _ in range(2):
        subprocess.run(["bash", DOCS / "how-to/slurm.sh", "p", "runs/a", "-n", "1"], check=True)
    assert dgm.open_run("runs/a").best.score == 1


def test_the_swarm_publishes_the_proposal_and_not_the_scorer():
    follow("how-to/swarm.md", **IDENTITY)
    assert "0.17]" in git("-C", "origin.git", "show", "main:state/solution.py")
    assert "scoring" not in git("-C", "origin.git", "log", "--all", "--name-only", "--format=")


def test_an_openevolve_task_is_improved_by_a_scripted_model(serve):
    model = {"MODEL": "scripted", "OPENAI_BASE_URL": serve(BETTER_ROOT).url}
    follow("how-to/from-openevolve.md", **model)
    assert "2**0.5" in Path("my-task/winner/initial_program.py").read_text()


def test_a_shinkaevolve_task_is_improved_by_a_scripted_model(serve):
    model = {"MODEL": "scripted", "OPENAI_BASE_URL": serve(BETTER_ROOT).url}
    follow("how-to/from-shinkaevolve.md", **model)
    assert "2**0.5" in Path("my-task/winner/initial.py").read_text()


def test_a_derby_problem_gets_its_winner():
    follow("how-to/from-darwin-derby.md")
    assert "x += 1" in Path("my-problem/state/solution.py").read_text()


def test_an_autoimprove_project_gets_a_branch_and_keeps_its_files():
    follow("how-to/from-autoimprove.md", **IDENTITY)
    assert git("-C", "my-project", "show", "shorter:notes.txt") in ("two\nthree\n", "three\n")
    assert Path("my-project/notes.txt").read_text() == "one\ntwo\nthree\n"


def test_the_sample_improve_md_is_read():
    whole, sandbox = blocks("reference/improve-md.md", "markdown")
    text = whole.replace("## Instructions", f"{sandbox}\n## Instructions")
    settings = settings_of(parse_document(text, Path("improve.md")), "sample")
    assert (settings.stop.time, settings.sandbox.network) == (14400, True)
