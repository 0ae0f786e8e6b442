"""Comparisons on problem folders, through real sandboxes."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

import dgm
from dgm.cli import app
from dgm.comparison.request import read_study
from tests.models.scripted import ScriptedServer
from tests.support import ADD_ONE, cli, strict_json, write_files, write_problem

STUDY = """\
problem: ../p
strategies: [greedy]
arms:
  double:
    strategy: greedy
    mutator: {command: "echo $(( $(cat state/x.txt) + 2 )) > state/x.txt"}
seeds: 1
attempts: 2
target: 3
"""


def test_a_study_file_runs_and_its_folder_is_enough_to_add_seeds():
    write_problem("p", mutator={"command": ADD_ONE}, stop={"time": "1ms", "target": 1})
    write_files("studies", {"pace.yaml": STUDY})
    first = dgm.compare("studies/pace.yaml")
    assert first.path.parent.name == ".dgm"
    assert first.table().best.to_dict() == {"greedy": 2, "double": 4}

    done = CliRunner().invoke(app, ["compare", str(first.path), "--seeds", "2", "--json"])
    assert done.exit_code == 0, done.output
    report = strict_json(done.stdout)
    assert [(row["runs"], row["reached"]) for row in report["table"]] == [(2, 0), (2, 2)]
    assert report["runs"][0]["seconds"] == first.runs().seconds[0]

    Path("p/scoring/score.py").write_text("def score(variant): return {'score': 1}")
    assert dgm.compare(first.path, baseline="double").table().a12["greedy"] == 0
    with pytest.raises(dgm.InputError, match="the scorer or the context has changed"):
        dgm.compare(first.path, seeds=3)


def test_in_the_frozen_arm_the_seeds_improver_makes_every_child():
    improver = (
        "read x < state/x.txt; echo $(( x + 1 )) > state/x.txt; sed -i 's/+ 1/+ 10/' state/go"
    )
    sections = {"mutator": {"self": "sh state/go"}, "gate": {"reproduce": False}}
    write_problem("p", files={"state/go": improver}, search={"strategy": "greedy"}, **sections)
    found = dgm.compare("p", ["greedy", "frozen"], seeds=1, attempts=2, out="c", keep_runs=False)
    assert found.table().best.to_dict() == {"greedy": 11, "frozen": 2}
    assert not any(Path("c").rglob("run.sqlite"))


def test_at_an_equal_cost_the_cheaper_model_makes_more_attempts():
    import openai  # noqa: F401 - once here, and not in each forked run

    def arm(price):
        return {"model": f"at-{price}", "mutator.price": {"input": price, "output": price}}

    with ScriptedServer(lambda _: f"```\n{len(server.requests)}\n```") as server:
        write_problem("p", mutator={"base_url": server.url})
        found = dgm.compare("p", arms={"dear": arm(200), "cheap": arm(100)}, seeds=1, cost=1.0)
        server.shutdown()
    assert all(0 < cost <= 1 for cost in found.runs().cost)
    dear, cheap = found.runs().tokens
    assert cheap >= 2 * dear
    bests = found.curves().groupby("arm").best.nunique().to_dict()
    assert bests == {"dear": 1 + dear / 1000, "cheap": 1 + cheap / 1000}


def test_a_comparison_is_not_kept_inside_the_seed():
    write_problem("p", mutator={"command": ADD_ONE})
    with pytest.raises(dgm.InputError, match="cannot be kept inside"):
        dgm.compare("p", attempts=1, out="p/state/c")
    assert not Path("p/state/c").exists()


def test_the_command_shows_failed_runs_and_says_how_to_carry_on():
    write_problem("p")
    flags = ["-a", "false", "-n", 2, "--max-crashes", 1, "--seeds", 1, "--out", "c"]
    done = cli("compare", "p", *flags, status=1)
    assert "greedy failed on seed 0: the mutator failed" in done.stdout
    assert "2 of 2 runs did not finish" in done.stderr
    assert "dgm compare c" in done.stderr


def test_a_study_reads_the_same_as_windows_saves_it():
    Path("plain.yaml").write_text(STUDY)
    typed = STUDY.replace("seeds", "Seeds").replace("[greedy]", "Greedy,").replace("\n", "\r\n")
    Path("windows.YML").write_bytes(typed.encode("utf-8-sig"))
    assert read_study(Path("windows.YML")) == read_study(Path("plain.yaml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 3", "did you mean 'seeds'"),
        ("seeds: 3\nseeds: 4", "line 2: seeds is given twice"),
        ("arms: [a, b]", "list names as strategies"),
        ("target: high", "target: should be a valid number"),
        ("settings: 3", "settings must be given by name"),
    ],
)
def test_a_mistake_in_a_study_names_the_file(text, message):
    Path("study.yaml").write_text(text)
    with pytest.raises(dgm.InputError, match=rf"study\.yaml.*{message}"):
        dgm.compare("study.yaml")
