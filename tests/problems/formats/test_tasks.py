"""The scores here are those that OpenEvolve 0.4 and ShinkaEvolve 0.0.7 give for the same tasks."""

import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgm
from archive.tree import File
from dgm.problems import load_problem
from dgm.results.run import history_of
from tests.problems.formats.projects import in_turn, snapshot
from tests.support import evaluate, rows, write_files
from viability.checks import change_outside_blocks

PROGRAM = """
# EVOLVE-BLOCK-START
X = 0.6
# EVOLVE-BLOCK-END
def answer():
    return X
"""
CASCADE = """
from openevolve.evaluation_result import EvaluationResult
from helper import load

def evaluate(path):
    return {"a": load(path), "b": 0.1, "size": 40, "valid": True, "note": "text"}

def evaluate_stage1(path):
    return {"a": load(path)}

def evaluate_stage2(path):
    return EvaluationResult({"b": 1.0, "flag": False}, {"stderr": b"case 7 failed"})

def evaluate_stage3(path):
    return {"b": 0.25, "c": 2, "size": 40}
"""
HELPER = "import runpy\ndef load(path): return runpy.run_path(path)['answer']()"
FEATURES = "database: {feature_dimensions: [size]}\n"
BY_NAME = """
import importlib, os
def evaluate(path):
    program = importlib.import_module(os.path.basename(path)[:-3])
    return {"combined_score": program.answer(), "other": 9}
"""
OPENEVOLVE_SCORES = [
    (CASCADE, 0.4, FEATURES, 0.4, 1),
    (CASCADE, 0.6, FEATURES, (0.6 + 0.25 + 2) / 3, 3),
    (CASCADE, 0.6, FEATURES + "evaluator: {cascade_thresholds: [0.5, 0.9]}", 0.8, 2),
    (CASCADE, 0.6, FEATURES + "evaluator: {cascade_thresholds: [0.5]}", 0.8, 2),
    (CASCADE, 0.6, FEATURES + "evaluator: {cascade_evaluation: false}", 0.35, 1),
    (CASCADE, 0.6, None, (0.6 + 0.25 + 2 + 40) / 4, 3),
    (BY_NAME, 0.6, None, 0.6, 1),
]
SHINKA = """
import argparse, json, os, runpy
parser = argparse.ArgumentParser()
parser.add_argument("--program_path")
parser.add_argument("--results_dir")
given = parser.parse_args()
x = runpy.run_path(given.program_path)["answer"]()
metrics = {"combined_score": 2 * x, "public": {"x": x}, "private": {"held": "canary"}}
metrics["text_feedback"] = "aim higher"
print(metrics)
os.makedirs(given.results_dir, exist_ok=True)
json.dump(metrics, open(given.results_dir + "/metrics.json", "w"))
json.dump({"correct": x <= 1, "error": "too high"}, open(given.results_dir + "/correct.json", "w"))
"""


def write_openevolve(folder, evaluator=CASCADE, x=0.6, config=None):
    program = PROGRAM.replace("0.6", str(x))
    files = {"initial_program.py": program, "evaluator.py": evaluator, "helper.py": HELPER}
    return write_files(folder, files | ({"config.yaml": config} if config else {}))


@pytest.mark.parametrize(("evaluator", "x", "config", "score", "stage"), OPENEVOLVE_SCORES)
def test_an_openevolve_task_gets_that_tools_score(tmp_path, evaluator, x, config, score, stage):
    outcome = evaluate(write_openevolve(tmp_path, evaluator, x, config)).outcome
    assert outcome.score == (pytest.approx(score), stage)


def test_an_openevolve_task_runs_with_its_blocks_enforced_and_its_artifacts_as_feedback(tmp_path):
    config = (
        FEATURES + "max_iterations: 5\nprompt: {system_message: Raise X.}\nllm: {api_key: canary}"
    )
    folder = write_openevolve(tmp_path / "task", config=config)
    before = snapshot(folder)
    agent = in_turn(
        "sed -i 's/return X/return 9/' initial_program.py",
        "sed -i 's/X = .*/X = 1 \\/ 0/' initial_program.py",
        "echo >> helper.py",
        "sed -i s/0.6/0.9/ initial_program.py",
        f"cat $DGM_BRIEF {folder}/evaluator.py {folder}/config.yaml; true",
    )
    run = dgm.run(folder, agent=agent)
    history = rows(run)
    assert [row["stage"] for row in history] == [None, "scope", "score", "scope", None, None]
    assert "line 5: changed what is outside the EVOLVE-BLOCK" in history[1]["reason"]
    assert "initial_program.py, line 2" in history[2]["reason"]
    assert (run.best.id, list(run.best.files)) == (4, ["initial_program.py"])
    assert history_of(run).ledger.result(history[4]["tree"]).behavior == (40,)
    seen = history_of(run).ledger.mutation(5).log
    assert "Raise X." in seen
    assert "stderr: case 7 failed" in seen
    assert "canary" not in seen + str(run.status())
    assert "def evaluate" not in seen
    assert snapshot(folder) == before


def test_zero_with_an_error_is_a_failure_and_no_score(tmp_path):
    evaluator = "def evaluate(path): return {'combined_score': 0.0, 'error': 'no answer'}"
    assert "no answer" in evaluate(write_openevolve(tmp_path, evaluator)).outcome.reason


def test_settings_are_carried_over_and_one_line_names_the_rest(tmp_path, caplog):
    config = """
        random_seed: 7
        log_level: INFO
        llm:
          api_base: http://127.0.0.1:9/v1
          api_key: ${MY_KEY}
          temperature: 0
          models: [{name: small, weight: 0.8}, {name: large, weight: 0.2}, {name: off_, weight: 0}]
        database: {num_islands: 4}
        evaluator: {timeout: 9}
    """
    with caplog.at_level(logging.INFO, "dgm"):
        settings = load_problem(write_openevolve(tmp_path, config=config)).settings
    assert caplog.messages == [
        "Not carried over from config.yaml: log_level, database.num_islands."
    ]
    mutator = settings.mutator
    assert [(one.model, one.weight) for one in mutator.mix] == [("small", 0.8), ("large", 0.2)]
    assert (mutator.api_key_env, mutator.params) == ("MY_KEY", {"temperature": 0})
    assert (settings.search.seed, settings.score.timeout) == (7, 9)
    with pytest.raises(dgm.InputError, match=r"config\.yaml: evaluator\.timeout"):
        load_problem(write_openevolve(tmp_path, config="evaluator: {timeout: soon}"))


def test_a_shinka_task_runs_with_its_private_metrics_kept_private(tmp_path):
    start = "job_sys_msg = 'Raise X.'\nraise SystemExit"
    write_files(tmp_path, {"initial.py": PROGRAM, "evaluate.py": SHINKA, "run_evo.py": start})
    edits = [f"sed -i 's/X = .*/X = {x}/' initial.py" for x in ("2", "None", "0.9")]
    run = dgm.run(agent=in_turn(*edits, "cat $DGM_BRIEF"), attempts=4)
    history = rows(run)
    assert [row["score"] for row in history] == [1.2, None, None, 1.8, None]
    assert history[1]["reason"] == "it is incorrect: too high"
    assert "wrote no correct.json: TypeError" in history[2]["reason"]
    assert history[3]["metrics"] == {"x": 0.9, "combined_score": 1.8}
    brief = history_of(run).ledger.mutation(4).log
    assert "Raise X." in brief
    assert "aim higher" in brief
    assert "canary" not in brief
    assert "canary" in history_of(run).ledger.trials(history[3]["tree"])[0].log


def test_a_missing_package_is_named(tmp_path):
    write_files(tmp_path, {"initial.py": PROGRAM, "evaluate.py": "import shinka.core"})
    assert "shinka-evolve" in evaluate(tmp_path).outcome.reason


CODE = st.lists(st.text("abc =1", min_size=1).filter(str.strip), max_size=3)


@given(st.sampled_from(["# {}", "// {}", "  /* {} */", "<!-- {} -->", "-- {}"]), CODE, CODE, CODE)
def test_only_what_lies_between_markers_may_change(style, fixed, old, new):
    start, end = style.format("EVOLVE-BLOCK-START"), style.format("EVOLVE-BLOCK-END")
    file = lambda *lines: File("\n".join(lines).encode())
    parent = file(*fixed, start, *old, end, "middle", start, *old, end, *fixed)
    child = file(*fixed, start, *new, end, "middle", start, end, *fixed, "")
    assert change_outside_blocks("a", parent, File(child.data.replace(b"\n", b"\r\n"))) is None
    for cheat in (
        file(*fixed, start, *new, "middle", end, *fixed),
        file(*fixed, start, end, "middle", start, end, *fixed, "more"),
        file(*fixed, start, end, "middle", start, end, *fixed, start, *new, end),
        None,
    ):
        assert change_outside_blocks("a", parent, cheat)
